package upstream

import (
	"fmt"
	"slices"
	"time"

	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/probe"
)

const (
	// An endpoint is stuck once commands have had no response for this long, and twice what is usual for its pool.
	stuckAfter = 5 * time.Second

	// An endpoint is slow once it has taken slowFactor times its pool's lower quartile, and
	// slowMargin more, for slowAfter.
	slowFactor = 3
	slowMargin = 20 * time.Millisecond
	slowAfter  = 2 * time.Second
)

// symptoms is what looks at an endpoint have shown. Pool.mu guards it.
type symptoms struct {
	waiting            int64
	silence            time.Duration
	attempts, failures uint64
	failing            bool // most attempts between the last two looks that saw any
	lastUsed           time.Time
	slowSince          time.Time
	overloaded         bool
	condition          [3]string // state, health and symptom
	since              time.Time // of condition
}

// diagnose finds the endpoints that fail no call and still do harm, and dates
// each one's condition. states[i] is that of members[i]. Pool.mu is held.
func diagnose(now time.Time, window time.Duration, members []*endpoint, states []status.Endpoint) {
	var longestUsual time.Duration
	var latencies []time.Duration
	for i, e := range members {
		e.symptoms.waiting, e.symptoms.silence = e.waits.look(now, states[i].Inflight, states[i].Attempts)
		if states[i].Attempts != e.symptoms.attempts {
			e.symptoms.failing = 2*(states[i].Failures-e.symptoms.failures) > states[i].Attempts-e.symptoms.attempts
			e.symptoms.attempts, e.symptoms.failures, e.symptoms.lastUsed = states[i].Attempts, states[i].Failures, now
		}
		longestUsual = max(longestUsual, e.waits.usual)
		// One that fails is often quick, and so is no measure for the others.
		if e.isMeasured(now, window, &states[i]) && states[i].State == status.Active && !e.symptoms.failing {
			// Long polls make an average swing, so they set the measure where most endpoints have them.
			latencies = append(latencies, max(latencyOf(&states[i]), e.waits.usual))
		}
	}
	var usual time.Duration
	if len(latencies) > 0 {
		slices.Sort(latencies)
		usual = latencies[(len(latencies)-1)/4] // not the median, which is slow itself once most endpoints are
	}
	for i, e := range members {
		s := &states[i]
		slow := e.slowness(now, window, s, usual)
		switch {
		case e.symptoms.silence >= max(stuckAfter, 2*longestUsual):
			addSymptom(s, status.Stuck, fmt.Sprintf("%d waiting, and no response for %v", e.symptoms.waiting, e.symptoms.silence.Round(time.Second)))
		case e.symptoms.overloaded:
			addSymptom(s, status.Overloaded, "gw refuses the commands that it cannot take")
		case slow != "":
			addSymptom(s, status.Slow, slow)
		}
		if condition := [3]string{s.State, s.Health, s.Symptom}; condition != e.symptoms.condition {
			e.symptoms.condition, e.symptoms.since = condition, now
		}
		s.Since = e.symptoms.since
	}
}

// isMeasured reports whether the endpoint's latency tells of the present. A first call pays for the connection.
func (e *endpoint) isMeasured(now time.Time, window time.Duration, s *status.Endpoint) bool {
	return s.Latency > 0 && s.Attempts > 1 && now.Sub(e.symptoms.lastUsed) < window
}

func (e *endpoint) slowness(now time.Time, window time.Duration, s *status.Endpoint, usual time.Duration) string {
	latency := latencyOf(s)
	if usual == 0 || !e.isMeasured(now, window, s) || latency < max(slowFactor*usual, usual+slowMargin) {
		e.symptoms.slowSince = time.Time{}
		return ""
	}
	if e.symptoms.slowSince.IsZero() {
		e.symptoms.slowSince = now
	}
	if now.Sub(e.symptoms.slowSince) < slowAfter {
		return ""
	}
	return fmt.Sprintf("%v against the pool's %v", latency.Round(time.Millisecond), usual.Round(100*time.Microsecond))
}

func addSymptom(s *status.Endpoint, symptom, detail string) {
	reason := symptom + ": " + detail
	if s.Reason != "" {
		reason += "; " + s.Reason
	}
	s.Symptom, s.Reason = symptom, reason
	if s.Health == probe.Up.String() {
		s.Health = probe.Degraded.String()
	}
}

func latencyOf(s *status.Endpoint) time.Duration {
	return time.Duration(s.Latency * float64(time.Second))
}
