package queue

import "github.com/gw/gw/internal/signal/spool"

// reserve sets room aside, or counts the refusal.
func (r *Reservation) reserve(s *Submission) error {
	o := r.owner
	var why Rejection
	var err error
	switch {
	case o.closing.Load():
		why, err = Closing, ErrClosed
	case r.signals == 0:
	case r.stored():
		why, err = r.reserveInSpool(s)
	default:
		why, err = r.reserveInMemory(s)
	}
	if err != nil {
		r.release()
		return o.refuse(why, r.signals, err)
	}
	return nil
}

func (r *Reservation) reserveInSpool(s *Submission) (Rejection, error) {
	o, cfg := r.owner, &r.settings.Signal
	switch {
	case r.bytes > int64(cfg.QueueBytes):
		return TooLarge, errOverQueueBytes
	case r.bytes > spool.Room(int64(cfg.SpoolBytes)):
		return TooLarge, errOverSpoolBytes
	case r.bytes > spool.MaxRecord:
		return TooLarge, errOverRecord
	}
	if r.ttl > 0 {
		o.mu.Lock()
		late := r.tooLate(o.queues[""], s, int(int64(o.ledger.pending)-o.backlog.parked()))
		o.mu.Unlock()
		if late {
			return TooSlow, errTooSlow
		}
	}
	if r.settings.Spool.Reserve(r.bytes) != nil {
		return QueueFull, errSpoolFull
	}
	return 0, nil
}

func (r *Reservation) reserveInMemory(s *Submission) (Rejection, error) {
	o := r.owner
	o.mu.Lock()
	defer o.mu.Unlock()
	why, err := r.admit(s)
	if err == nil {
		r.queue = o.queueFor(s.Origin)
		r.queue.reserved += r.signals
		o.reserved += r.bytes
		o.countMemory()
	}
	return why, err
}

// unreserve ends what reserveInMemory began. The lock is held.
func (r *Reservation) unreserve() {
	r.queue.reserved -= r.signals
	r.owner.reserved -= r.bytes
}

// admit decides whether signals may join a queue in memory. The lock is held.
func (r *Reservation) admit(s *Submission) (Rejection, error) {
	o, cfg := r.owner, &r.settings.Signal
	q := o.queues[string(s.Origin)]
	shared := len(cfg.Origins) > 0 // whether other queues may need room
	most := int64(cfg.QueueBytes)
	if shared {
		most /= 2
	}
	free := int64(cfg.QueueBytes) - o.store.held - o.bodyBytes.Load() - o.reserved - r.bytes
	switch {
	case o.closing.Load():
		return Closing, ErrClosed
	case r.signals > cfg.QueueCapacity:
		return TooLarge, errOverCapacity
	case r.bytes > most:
		return TooLarge, errOverQueueBytes
	case free < 0:
		return QueueFull, errQueueBytes
	case !o.fitsBudget(r.bytes):
		return QueueFull, errBudget
	case r.behind:
		return TooSlow, errBehind
	case q == nil:
		if len(s.Origin) > 0 && o.namedOrigins() >= cfg.MaxOrigins {
			return TooManyOrigins, errOrigins
		}
	case q.pending+q.reserved+r.signals > cfg.QueueCapacity:
		return QueueFull, errCapacity
	case shared && q.pending > 0 && q.bytes+r.bytes > free:
		// A backlog may hold only as much as it leaves free, so stuck origins
		// leave room for one that keeps up.
		return QueueFull, errShare
	case r.tooLate(q, s, q.pending+q.reserved-q.parking.resting.waiting.len-q.lane(parkedLane).waiting.len):
		return TooSlow, errTooSlow
	}
	return 0, nil
}

// tooLate reports whether the signals would expire behind those ahead in q, which may be nil.
func (r *Reservation) tooLate(q *originQueue, s *Submission, ahead int) bool {
	if q == nil {
		return false
	}
	s.RetryAfter = max(q.lateBy(s, ahead, r.ttl), 0)
	return s.RetryAfter > 0
}

func (o *Queue) namedOrigins() int {
	if o.queues[""] != nil {
		return len(o.queues) - 1
	}
	return len(o.queues)
}
