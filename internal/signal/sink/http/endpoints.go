package httpsink

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gw/gw/internal/upstream"
)

const (
	// keySilence is how long an endpoint may leave a batch without a response before its keys wait.
	keySilence = 100 * time.Millisecond
	// keyRetry is how soon a key that waits looks at its endpoint again.
	keyRetry = 10 * time.Millisecond
	// keysAway is the least time for which keys stay away from an endpoint that failed.
	keysAway = time.Second
	// keyAttempts is of how many attempts for a key one goes to another endpoint.
	keyAttempts = 3
	// maxPostponed is the longest wait before a batch looks for a new endpoint in the pool.
	maxPostponed = time.Second
)

// Endpoints is what a route's batches have shown of the endpoints. It outlives
// reloads, and its zero value is ready.
type Endpoints struct {
	mu     sync.Mutex
	states []state // of those about which there is something to know
	// passedBegan is when the latest batch that has been taken began.
	passedBegan   time.Time
	avoid, barred []string // scratch
}

type state struct {
	id        string
	batches   int       // in flight
	quietFrom time.Time // since when it has had a batch and responded to none
	heldUntil time.Time // by Retry-After
	awayUntil time.Time // for keys
}

// isStuck reports whether an endpoint should get no more batches: it has been
// silent for the whole time that another took one, or it holds every place but the last.
func (e *Endpoints) isStuck(s *state, concurrency int, now time.Time, silence time.Duration) bool {
	overtaken := s.quietFrom.Before(e.passedBegan) && now.Sub(s.quietFrom) >= silence
	return s.batches > 0 && (overtaken || s.batches >= concurrency-1)
}

// begin gives the transaction its endpoint, or returns how long the batch must wait for one.
// failed, if not empty, is one to avoid.
func (e *Endpoints) begin(s *Sink, transaction *upstream.Transaction, lane int, failed string, now time.Time) (wait time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.states = slices.DeleteFunc(e.states, func(s state) bool {
		return s.batches == 0 && !now.Before(s.heldUntil) && !now.Before(s.awayUntil)
	})
	e.avoid, e.barred = e.avoid[:0], e.barred[:0]
	if failed != "" {
		e.avoid = append(e.avoid, failed)
	}
	if lane > 0 {
		wait = e.chooseOwner(s, transaction, uint64(lane), now)
	} else {
		wait = e.chooseAny(s, transaction, now)
	}
	if wait > 0 {
		return wait
	}
	chosen := e.state(transaction.Endpoint)
	if chosen.batches == 0 {
		chosen.quietFrom = now
	}
	chosen.batches++
	return 0
}

func (e *Endpoints) chooseAny(s *Sink, transaction *upstream.Transaction, now time.Time) (wait time.Duration) {
	wait = maxPostponed
	for i := range e.states {
		switch known := &e.states[i]; {
		case now.Before(known.heldUntil):
			e.barred = append(e.barred, known.id)
			wait = min(wait, known.heldUntil.Sub(now))
		case s.Pool.Size() > 1 && e.isStuck(known, s.Config.Concurrency, now, 0):
			e.avoid = append(e.avoid, known.id)
		}
	}
	if s.Pool.Choose(transaction, now, e.avoid, e.barred) {
		return 0
	}
	return wait
}

func (e *Endpoints) chooseOwner(s *Sink, transaction *upstream.Transaction, key uint64, now time.Time) (wait time.Duration) {
	for i := range e.states {
		if now.Before(e.states[i].awayUntil) {
			e.avoid = append(e.avoid, e.states[i].id)
		}
	}
	owner := s.Pool.Owner(key, e.avoid)
	known := e.state(owner)
	if now.Before(known.heldUntil) {
		return min(known.heldUntil.Sub(now), maxPostponed)
	}
	if s.Pool.Size() > 1 && e.isStuck(known, s.Config.Concurrency, now, keySilence) || !s.Pool.ChooseMember(transaction, owner) {
		return keyRetry
	}
	return 0
}

// state returns an endpoint's, valid until the next call.
func (e *Endpoints) state(id string) *state {
	i := slices.IndexFunc(e.states, func(s state) bool { return s.id == id })
	if i < 0 {
		i, e.states = len(e.states), append(e.states, state{id: id})
	}
	return &e.states[i]
}

// end records how an attempt that begin allowed has gone.
func (e *Endpoints) end(id string, lane int, failed string, resp *response, began time.Time) {
	now := time.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.state(id)
	s.batches--
	if resp.status != 0 {
		s.quietFrom = now
	}
	if resp.retryAfter > 0 {
		s.heldUntil = now.Add(resp.retryAfter)
	}
	switch resp.status {
	case 0, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		// Each look at a frozen endpoint costs its keys a whole attempt, so those are rare.
		s.awayUntil = now.Add(max(keysAway, 4*now.Sub(began), resp.retryAfter))
	}
	if !resp.passed() {
		return
	}
	if began.After(e.passedBegan) {
		e.passedBegan = began
	}
	if lane > 0 && failed != "" && failed != id { // so the fault was that endpoint's
		e.state(failed).awayUntil = now.Add(30 * keysAway)
	}
}
