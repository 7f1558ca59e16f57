package queue

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/spool"
	"github.com/gw/gw/internal/task"
)

// memoryTTL is for signals in memory on a route that has no ttl, because it now stores the others.
const memoryTTL = 30 * time.Second

// MaxSenderID is the most bytes of a sender's id. Elasticsearch takes no longer one.
const MaxSenderID = 512

// Why signals are refused. Test for them with errors.Is.
var (
	ErrFull     = errors.New("the queue is full")
	ErrTooLarge = errors.New("the request is too large for the queue")
	ErrClosed   = errors.New("the route takes no more signals")
	// ErrUnstored hides the disk's own error, which is in the log.
	ErrUnstored = errors.New("the signals could not be written to the disk")

	errOverCapacity   = fmt.Errorf("%w: it has more signals than queue_capacity", ErrTooLarge)
	errOverQueueBytes = fmt.Errorf("%w: it has more bytes than queue_bytes allows", ErrTooLarge)
	errOverSpoolBytes = fmt.Errorf("%w: it has more bytes than spool_bytes", ErrTooLarge)
	errOverRecord     = fmt.Errorf("%w: it has more bytes than one record of the spool holds", ErrTooLarge)

	errCapacity   = fmt.Errorf("%w: it has reached queue_capacity", ErrFull)
	errQueueBytes = fmt.Errorf("%w: it has reached queue_bytes", ErrFull)
	errShare      = fmt.Errorf("%w: this origin has its share of queue_bytes", ErrFull)
	errOrigins    = fmt.Errorf("%w: max_origins origins have a queue", ErrFull)
	errSpoolFull  = fmt.Errorf("%w: the spool has reached spool_bytes", ErrFull)
	errBudget     = fmt.Errorf("%w: the signals of all routes fill their share of gw's memory", ErrFull)
	errBehind     = fmt.Errorf("%w: stored signals with the same key go first", ErrFull)
	errTooSlow    = fmt.Errorf("%w: the sink is too slow to take more signals within their ttl", ErrFull)
)

// Submission is the signals of one request. The queue keeps none of its slices.
type Submission struct {
	Origin  []byte // canonical; empty for none
	Signals [][]byte
	// SenderIDs has one for each signal, or none. Each is UTF-8 within MaxSenderID, or empty.
	SenderIDs [][]byte
	Now       time.Time
	TTL       time.Duration // above 0, shortens the route's, unless the signals are stored
	Client    netip.Addr    // for the envelope
	Fields    wire.Fields   // for the envelope
	Target    []byte        // for the envelope; empty if it is only the route's own path
	Wrapper   []byte        // for the envelope; see intake.Group
	// Envelope has the members of the envelope that a lone, replayed signal had. It stands for a new one.
	Envelope []byte
	Receipt  *Receipt   // nil unless the client waits for delivery
	Task     *task.Task // is woken once the Acceptance is Ready, and once the Receipt has a fate; may be nil

	// RetryAfter is set with ErrFull, if it is known when there will be room.
	RetryAfter time.Duration
}

func (s *Submission) senderID(index int) []byte {
	if len(s.SenderIDs) == 0 {
		return nil
	}
	return s.SenderIDs[index]
}

// Reservation is room for the signals of one Submission. Commit or Cancel ends
// it, once, with that Submission unchanged.
type Reservation struct {
	queue    *Queue
	settings *Settings
	origin   *originQueue // nil if the signals go to the spool
	toSpool  bool
	behind   bool // they would overtake stored signals
	signals  int
	bytes    int64
	ttl      time.Duration // 0 for none

	// These are worked out before the lock is taken, and borrow scratch.
	envelope []byte
	lanes    []uint8
	scratch  *[]byte // nil on a route with no envelope and no key
}

// keptScratch is the most bytes worth keeping for another request.
const keptScratch = 16 << 10

var scratchPool = sync.Pool{New: func() any { return new([]byte) }}

// Acceptance is the end of a commit, which for stored signals is still to come.
type Acceptance struct {
	queue   *Queue
	signals int
	write   spool.Write
	err     error
}

// Reserve sets room aside for every signal, or for none, so that several routes
// can all take one request. Only a failing disk or Close makes Commit fail.
func (q *Queue) Reserve(s *Submission) (Reservation, error) {
	r := q.prepare(s)
	err := r.reserve(s)
	return r, err
}

// Commit copies the signals. Wait must be called once on the result; commits to
// several routes share their time on the disk if all come before the first Wait.
func (r *Reservation) Commit(s *Submission) Acceptance {
	q := r.queue
	defer r.release()
	a := Acceptance{queue: q, signals: r.signals}
	switch {
	case r.signals == 0:
		s.Receipt.expect(0, s.Now, nil)
	case r.toSpool:
		a.write = r.settings.Spool.Append(r.request(s), r.bytes)
	default:
		q.mu.Lock()
		defer q.mu.Unlock()
		r.unreserve()
		if q.closing.Load() {
			a.err = ErrClosed
		} else {
			r.enqueue(s)
		}
	}
	return a
}

// Cancel gives the room back.
func (r *Reservation) Cancel() {
	defer r.release()
	switch {
	case r.signals == 0:
	case r.toSpool:
		r.settings.Spool.Cancel(r.bytes)
	default:
		r.queue.mu.Lock()
		defer r.queue.mu.Unlock()
		r.unreserve()
	}
}

// Ready reports whether Wait would return at once.
func (a Acceptance) Ready() bool { return a.write.Ready() }

// Wait returns nil once the signals are accepted.
func (a Acceptance) Wait() error {
	switch err := a.write.Wait(); {
	case a.err != nil, errors.Is(err, spool.ErrClosed):
		return a.queue.refuse(Closing, a.signals, ErrClosed)
	case err != nil:
		return a.queue.refuse(Unstored, a.signals, ErrUnstored)
	}
	return nil
}

func (q *Queue) refuse(why Rejection, signals int, err error) error {
	q.rejected[why].Add(uint64(signals))
	if errors.Is(err, ErrFull) {
		q.fullLog.Warn().Str("reason", rejections[why]).Err(err).Msg("signals get 429")
	}
	return err
}

func (q *Queue) prepare(s *Submission) Reservation {
	r := Reservation{queue: q, settings: q.settings.Load(), signals: len(s.Signals)}
	r.toSpool = goesToSpool(r.settings, s)
	cfg := &r.settings.Signal
	if cfg.Envelope != nil || cfg.Key != "" {
		r.scratch = scratchPool.Get().(*[]byte)
		buf := appendEnvelope((*r.scratch)[:0], cfg.Envelope, s)
		envelopeEnd := len(buf)
		if cfg.Key != "" {
			for _, signal := range s.Signals {
				buf = append(buf, laneOf(r.settings.key, signal))
			}
		}
		*r.scratch, r.envelope, r.lanes = buf, buf[:envelopeEnd], buf[envelopeEnd:]
	}
	r.keepOrder(s)
	r.ttl = min(cfg.TTL, noTTL)
	if r.toSpool {
		r.bytes = r.request(s).Size()
		return r
	}
	r.ttl = cmp.Or(r.ttl, memoryTTL)
	if s.TTL > 0 {
		r.ttl = min(r.ttl, s.TTL)
	}
	for i, signal := range s.Signals {
		r.bytes += costOf(wrappedLen(r.envelope, s.senderID(i), signal))
	}
	return r
}

// goesToSpool follows ack, unless a reload has changed that while the request
// arrived. The request then keeps what it was admitted with.
func goesToSpool(settings *Settings, s *Submission) bool {
	switch {
	case len(s.Origin) > 0, s.Receipt != nil: // a record holds neither
		return false
	case settings.Signal.Ack == "delivered": // its client gets 202 at once
		return settings.Spool != nil
	}
	return settings.Signal.Ack == "stored"
}

// keepOrder keeps signals from overtaking those that an earlier ack has stored.
// They go through the spool too until its backlog is loaded, if they can.
func (r *Reservation) keepOrder(s *Submission) {
	if r.toSpool || r.settings.Spool == nil || len(s.Origin) > 0 {
		return
	}
	r.queue.mu.Lock()
	defer r.queue.mu.Unlock()
	r.behind = r.queue.isBehind(r.lanes)
	r.toSpool = r.behind && s.Receipt == nil
}

func (r *Reservation) release() {
	if r.scratch != nil && cap(*r.scratch) <= keptScratch {
		scratchPool.Put(r.scratch)
	}
	r.scratch = nil
}

func (r *Reservation) request(s *Submission) *spool.Request {
	return &spool.Request{Task: s.Task, Accepted: s.Now, TTL: r.ttl, Signals: s.Signals, Envelope: r.envelope, Lanes: r.lanes, SenderIDs: s.SenderIDs}
}

func (r *Reservation) enqueue(s *Submission) {
	q := r.queue
	o := q.originFor(s.Origin)
	now := s.Now.Sub(q.epoch)
	s.Receipt.expect(r.signals, s.Now.Add(r.ttl), s.Task)
	for i, data := range s.Signals {
		sig := q.store.get(wrappedLen(r.envelope, s.senderID(i), data), int64(r.settings.Signal.QueueBytes))
		sig.wrap(r.envelope, s.senderID(i), data, i)
		q.nextID++
		q.nextNumber++
		sig.receipt, sig.id, sig.number = s.Receipt, q.nextID, q.nextNumber
		sig.accepted, sig.received, sig.deadline = now, s.Now.UnixNano(), now+r.ttl
		if len(r.lanes) > 0 {
			sig.lane = r.lanes[i]
		}
		o.add(sig)
		o.lane(laneIndex(sig.lane)).push(sig)
	}
	q.countMemory()
	q.ledger.accepted += uint64(r.signals)
	q.ledger.pending += uint64(r.signals)
	o.wakeSender()
}
