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
	Now     time.Time
	TTL     time.Duration // above 0, shortens the route's, unless the signals are stored
	Client  netip.Addr    // for the envelope
	Fields  wire.Fields   // for the envelope
	Target  []byte        // for the envelope; empty if it is only the route's own path
	Wrapper []byte        // for the envelope; see intake.Group
	// Envelope has the members of the envelope that a lone, replayed signal had. It stands for a new one.
	Envelope []byte
	Receipt  *Receipt   // nil unless the caller waits for delivery
	Task     *task.Task // is woken once the Acceptance is Ready; may be nil

	// RetryAfter is set with ErrFull, if it is known when there will be room.
	RetryAfter time.Duration
}

// Reservation is room for the signals of one Submission. Commit or Cancel ends
// it, once, with that Submission unchanged.
type Reservation struct {
	owner    *Queue
	settings *Settings
	extras   *extras      // nil on a route with no envelope and no key
	queue    *originQueue // nil if the signals go to the spool
	toSpool  bool
	behind   bool // they would overtake stored signals
	signals  int
	bytes    int64
	ttl      time.Duration // 0 for none
}

// extras are what is worked out about signals before the lock is taken.
type extras struct {
	envelope []byte
	lanes    []uint8
}

// keptExtras is the most bytes worth keeping for another request.
const keptExtras = 16 << 10

var extrasPool = sync.Pool{New: func() any { return new(extras) }}

// Acceptance is the end of a commit, which for stored signals is still to come.
type Acceptance struct {
	owner   *Queue
	signals int
	write   spool.Write
	err     error
}

// Reserve sets room aside for every signal, or for none, so that several routes
// can all take one request. Only a failing disk or Close makes Commit fail.
func (o *Queue) Reserve(s *Submission) (Reservation, error) {
	r := o.prepare(s)
	err := r.reserve(s)
	return r, err
}

// Commit copies the signals. Wait must be called once on the result; commits to
// several routes share their time on the disk if all come before the first Wait.
func (r *Reservation) Commit(s *Submission) Acceptance {
	o := r.owner
	defer r.release()
	a := Acceptance{owner: o, signals: r.signals}
	switch {
	case r.signals == 0:
		s.Receipt.expect(0, s.Now)
	case r.stored():
		request := r.request(s)
		a.write = r.settings.Spool.Append(&request, r.bytes)
	default:
		o.mu.Lock()
		defer o.mu.Unlock()
		r.unreserve()
		if o.closing.Load() {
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
	case r.stored():
		r.settings.Spool.Cancel(r.bytes)
	default:
		r.owner.mu.Lock()
		defer r.owner.mu.Unlock()
		r.unreserve()
	}
}

// Ready reports whether Wait would return at once.
func (a Acceptance) Ready() bool { return a.write.Ready() }

// Wait returns nil once the signals are accepted.
func (a Acceptance) Wait() error {
	switch err := a.write.Wait(); {
	case a.err != nil, errors.Is(err, spool.ErrClosed):
		return a.owner.refuse(Closing, a.signals, ErrClosed)
	case err != nil:
		return a.owner.refuse(Unstored, a.signals, ErrUnstored)
	}
	return nil
}

func (o *Queue) refuse(why Rejection, signals int, err error) error {
	o.rejected[why].Add(uint64(signals))
	if errors.Is(err, ErrFull) && o.fullLog.due(o.now()) {
		o.log.Warn().Str("route", o.route).Str("reason", rejections[why]).Err(err).Msg("signals get 429")
	}
	return err
}

func (o *Queue) prepare(s *Submission) Reservation {
	r := Reservation{owner: o, settings: o.settings.Load(), signals: len(s.Signals)}
	r.toSpool = goesToSpool(r.settings, s)
	cfg := &r.settings.Signal
	if cfg.Envelope != nil || cfg.Key != "" {
		x := extrasPool.Get().(*extras)
		x.envelope, x.lanes = appendEnvelope(x.envelope[:0], cfg.Envelope, s), x.lanes[:0]
		if cfg.Key != "" {
			for _, signal := range s.Signals {
				x.lanes = append(x.lanes, laneOf(r.settings.key, signal))
			}
		}
		r.extras = x
	}
	r.keepOrder(s)
	r.ttl = min(cfg.TTL, noTTL)
	if r.stored() {
		request := r.request(s)
		r.bytes = request.Size()
		return r
	}
	r.ttl = cmp.Or(r.ttl, memoryTTL)
	if s.TTL > 0 {
		r.ttl = min(r.ttl, s.TTL)
	}
	envelope, _ := r.extra()
	for _, signal := range s.Signals {
		r.bytes += costOf(wrappedLen(envelope, signal))
	}
	return r
}

func (r *Reservation) stored() bool { return r.toSpool }

// goesToSpool follows ack, unless a reload has changed that while the request
// arrived. The request then keeps what it was admitted with.
func goesToSpool(settings *Settings, s *Submission) bool {
	switch {
	case len(s.Origin) > 0, s.Receipt != nil: // a record holds neither
		return false
	case settings.Signal.Ack == "delivered": // its caller gets 202 at once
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
	_, lanes := r.extra()
	r.owner.mu.Lock()
	defer r.owner.mu.Unlock()
	r.behind = r.owner.isBehind(lanes)
	r.toSpool = r.behind && s.Receipt == nil
}

func (r *Reservation) extra() (envelope []byte, lanes []uint8) {
	if r.extras == nil {
		return nil, nil
	}
	return r.extras.envelope, r.extras.lanes
}

func (r *Reservation) release() {
	if r.extras != nil {
		if cap(r.extras.envelope)+cap(r.extras.lanes) <= keptExtras {
			extrasPool.Put(r.extras)
		}
		r.extras = nil
	}
}

func (r *Reservation) request(s *Submission) spool.Request {
	request := spool.Request{Task: s.Task, Accepted: s.Now, TTL: r.ttl, Signals: s.Signals}
	request.Envelope, request.Lanes = r.extra()
	return request
}

func (r *Reservation) enqueue(s *Submission) {
	o := r.owner
	q := o.queueFor(s.Origin)
	envelope, lanes := r.extra()
	now := s.Now.Sub(o.epoch)
	s.Receipt.expect(r.signals, s.Now.Add(r.ttl))
	for i, data := range s.Signals {
		sig := o.store.get(wrappedLen(envelope, data), int64(r.settings.Signal.QueueBytes))
		sig.wrap(envelope, data, i)
		o.nextID++
		o.nextNumber++
		sig.receipt, sig.id, sig.number = s.Receipt, o.nextID, o.nextNumber
		sig.accepted, sig.deadline = now, now+r.ttl
		if len(lanes) > 0 {
			sig.lane = lanes[i]
		}
		q.add(sig)
		q.lane(laneIndex(sig.lane)).push(sig)
	}
	o.countMemory()
	o.ledger.accepted += uint64(r.signals)
	o.ledger.pending += uint64(r.signals)
	q.wakeSender()
}
