package queue

import "github.com/gw/gw/internal/signal/spool"

// reserve sets room aside, or counts the refusal.
func (r *Reservation) reserve(s *Submission) error {
	q := r.queue
	var why Rejection
	var err error
	switch {
	case q.closing.Load():
		why, err = Closing, ErrClosed
	case r.signals == 0:
	case r.toSpool:
		why, err = r.reserveInSpool(s)
	default:
		why, err = r.reserveInMemory(s)
	}
	if err != nil {
		r.release()
		return q.refuse(why, r.signals, err)
	}
	return nil
}

func (r *Reservation) reserveInSpool(s *Submission) (Rejection, error) {
	q, cfg := r.queue, &r.settings.Signal
	switch {
	case r.bytes > int64(cfg.QueueBytes):
		return TooLarge, errOverQueueBytes
	case r.bytes > spool.Room(int64(cfg.SpoolBytes)):
		return TooLarge, errOverSpoolBytes
	case r.bytes > spool.MaxRecord:
		return TooLarge, errOverRecord
	}
	if r.ttl > 0 {
		q.mu.Lock()
		late := r.tooLate(q.origins[""], s, int(int64(q.ledger.pending)-q.backlog.parked()))
		q.mu.Unlock()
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
	q := r.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	why, err := r.admit(s)
	if err == nil {
		r.origin = q.originFor(s.Origin)
		r.origin.reserved += r.signals
		q.reserved += r.bytes
		q.countMemory()
	}
	return why, err
}

// unreserve ends what reserveInMemory began.
func (r *Reservation) unreserve() {
	r.origin.reserved -= r.signals
	r.queue.reserved -= r.bytes
}

// admit decides whether signals may join a queue in memory.
func (r *Reservation) admit(s *Submission) (Rejection, error) {
	q, cfg := r.queue, &r.settings.Signal
	o := q.origins[string(s.Origin)]
	shared := len(cfg.Origins) > 0 // whether other queues may need room
	most := int64(cfg.QueueBytes)
	if shared {
		most /= 2
	}
	free := int64(cfg.QueueBytes) - q.store.held - q.bodyBytes - q.reserved - r.bytes
	switch {
	case q.closing.Load():
		return Closing, ErrClosed
	case r.signals > cfg.QueueCapacity:
		return TooLarge, errOverCapacity
	case r.bytes > most:
		return TooLarge, errOverQueueBytes
	case free < 0:
		return QueueFull, errQueueBytes
	case !q.fitsBudget(r.bytes):
		return QueueFull, errBudget
	case r.behind:
		return TooSlow, errBehind
	case o == nil:
		if len(s.Origin) > 0 && q.namedOrigins() >= cfg.MaxOrigins {
			return TooManyOrigins, errOrigins
		}
	case o.pending+o.reserved+r.signals > cfg.QueueCapacity:
		return QueueFull, errCapacity
	case shared && o.pending > 0 && o.bytes+r.bytes > free:
		// A backlog may hold only as much as it leaves free, so stuck origins
		// leave room for one that keeps up.
		return QueueFull, errShare
	case r.tooLate(o, s, o.pending+o.reserved-o.parkedWaiting()):
		return TooSlow, errTooSlow
	}
	return 0, nil
}

// tooLate reports whether the signals would expire behind those ahead in o, which may be nil.
func (r *Reservation) tooLate(o *originQueue, s *Submission, ahead int) bool {
	if o == nil {
		return false
	}
	s.RetryAfter = max(o.lateBy(s, ahead, r.ttl), 0)
	return s.RetryAfter > 0
}

func (q *Queue) namedOrigins() int {
	if q.origins[""] != nil {
		return len(q.origins) - 1
	}
	return len(q.origins)
}
