package spool

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/task"
)

// Why a request is not appended, other than by a fault of the disk.
var (
	ErrFull   = errors.New("the spool has reached spool_bytes")
	ErrClosed = errors.New("the spool is closed")

	errStalled = errors.New("the disk does not respond")
)

// Limits bound a spool.
type Limits struct {
	Bytes int64 // on disk
	// Buffer is how much gathers for one sync. Further requests wait for the next.
	Buffer int64
}

// intake gathers requests for the writer.
type intake struct {
	limit    atomic.Int64
	reserved atomic.Int64 // promised, and not yet in Spool.bytes
	wake     chan struct{}
	groups   sync.Pool

	mu          sync.Mutex
	room        sync.Cond // for requests that gathering cannot take
	buffer      int64
	gathering   *group // nil when no request waits for the writer
	writing     *group // nil once its requests have their result
	clients     int    // that waited when the last group ended
	gatherUntil time.Time
	err         error // of the last write
	stalled     bool
	closed      bool
}

// group is the requests that share one write and one sync.
type group struct {
	records []byte
	buffer  *[]byte // of records, from recordBuffers
	signals int64
	full    bool         // a request waits for the next group
	tasks   []*task.Task // one for each request
	ended   atomic.Bool
	done    sync.WaitGroup
	err     error // set before done
	home    *sync.Pool
	owners  atomic.Int32 // the writer, and each request that has yet to read err
}

// recordBuffers serves all spools, so that idle routes keep none.
var recordBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (in *intake) init() {
	in.wake = make(chan struct{}, 1)
	in.room.L = &in.mu
	in.groups.New = func() any { return &group{home: &in.groups} }
}

func (in *intake) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.room.Broadcast()
}

// SetLimits may be called at any time. What the spool holds already stays.
func (s *Spool) SetLimits(l Limits) {
	s.intake.limit.Store(l.Bytes)
	s.intake.mu.Lock()
	defer s.intake.mu.Unlock()
	s.intake.buffer = l.Buffer
}

// Reserve sets aside room for a request of this Size, or returns ErrFull.
// Append or Cancel must follow.
func (s *Spool) Reserve(size int64) error {
	if s.intake.reserved.Add(size)+s.bytes.Load() > Room(s.intake.limit.Load()) {
		s.Cancel(size)
		return ErrFull
	}
	return nil
}

// Cancel gives back what Reserve set aside.
func (s *Spool) Cancel(size int64) { s.intake.reserved.Add(-size) }

// Append copies a request, which has at least one signal, into the room of this
// size that was reserved for it. Wait must be called once on the result.
func (s *Spool) Append(r *Request, size int64) Write {
	in := &s.intake
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.gathering != nil && int64(len(in.gathering.records))+size > in.buffer && !in.closed {
		in.gathering.full = true
		notify(in.wake)
		if r.Task != nil {
			r.Task.Leave()
		}
		in.room.Wait()
	}
	switch {
	case in.closed:
		s.Cancel(size)
		return Write{err: ErrClosed}
	case in.stalled:
		s.Cancel(size)
		return Write{err: errStalled}
	case in.gathering == nil:
		in.gathering = in.groups.Get().(*group)
		in.gathering.buffer = recordBuffers.Get().(*[]byte)
		in.gathering.records = *in.gathering.buffer
		in.gathering.owners.Store(1)
		in.gathering.done.Add(1)
	}
	g := in.gathering
	g.records = appendRecord(slices.Grow(g.records, int(size)+blockSlack), r)
	g.signals += int64(len(r.Signals))
	g.owners.Add(1)
	g.tasks = append(g.tasks, r.Task)
	if len(g.tasks) == 1 || len(g.tasks) == in.clients {
		notify(in.wake)
	}
	return Write{group: g}
}

// Write is a request on its way to the disk. The zero value has arrived.
type Write struct {
	group *group
	err   error
}

// Ready reports whether Wait would return at once. The request's Task is woken when it would.
func (w Write) Ready() bool { return w.group == nil || w.group.ended.Load() }

// Wait returns nil once the request is synced. After an error its signals may
// still be sent, as after any response that was lost.
func (w Write) Wait() error {
	if w.group == nil {
		return w.err
	}
	defer w.group.release()
	w.group.done.Wait()
	return w.group.err
}

func (g *group) end(err error) {
	g.err = err
	g.owners.Add(1) // the last request may leave before all are woken
	defer g.release()
	g.done.Done()
	g.ended.Store(true)
	for _, t := range g.tasks {
		t.Wake()
	}
}

func (g *group) release() {
	if g.owners.Add(-1) == 0 {
		*g.buffer = g.records[:0]
		recordBuffers.Put(g.buffer)
		g.records, g.buffer, g.signals, g.full = nil, nil, 0, false
		clear(g.tasks)
		g.tasks = g.tasks[:0]
		g.ended.Store(false)
		g.home.Put(g)
	}
}
