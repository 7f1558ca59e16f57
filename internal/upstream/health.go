package upstream

import (
	"sync/atomic"
	"time"

	"github.com/gw/gw/probe"
)

// workingFor is how long an endpoint counts as working after it is seen to have responded well.
const workingFor = time.Second

// health is all that attempts, probes and looks have shown of an endpoint. Whether
// it is in or out follows from them, and is for package pool to keep.
type health struct {
	probe.Record // of attempts and probes alike
	waits        waits
	symptoms     symptoms

	// A good response only sets the flag. worksAt dates it, so the time is as exact as failures are frequent.
	responded   atomic.Bool
	respondedAt time.Time // guarded by suspects.mu
}

// noteResponse records a good response. In a run of them it writes nothing.
func (h *health) noteResponse() {
	h.Succeed()
	if !h.responded.Load() {
		h.responded.Store(true)
	}
}

// worksAt reports whether the endpoint has lately responded well. suspects.mu is held.
func (h *health) worksAt(now time.Time) bool {
	if h.responded.Swap(false) {
		h.respondedAt = now
	}
	return now.Sub(h.respondedAt) < workingFor
}

func (h *health) withLastFailure(text string) string {
	if _, cause := h.Health(time.Now(), probe.Thresholds{}); cause != nil {
		return text + "; last failure: " + cause.Error()
	}
	return text
}
