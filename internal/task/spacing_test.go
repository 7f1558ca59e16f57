package task

import (
	"testing"
	"time"
)

func TestRoundsAreSpacedOnlyUnderLoad(t *testing.T) {
	const round = 10 * time.Microsecond
	for name, c := range map[string]struct {
		every, waited, pause time.Duration
	}{
		"one client that never rests":   {every: 40 * time.Microsecond, waited: 25 * time.Microsecond},
		"a few clients":                 {every: 20 * time.Microsecond, waited: 400 * time.Microsecond},
		"a slow endpoint at a low rate": {every: time.Millisecond, waited: time.Second},
		"many clients":                  {every: 10 * time.Microsecond, waited: 800 * time.Microsecond, pause: 100*time.Microsecond - round},
		"a slow endpoint under load":    {every: 10 * time.Microsecond, waited: time.Second, pause: maxGap - round},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Unix(1, 0)
			s := spacing{windowStart: now}
			for range loadWindow / c.every {
				s.note(c.waited)
			}
			now = now.Add(loadWindow)
			if got := s.pause(now); got != 0 {
				t.Errorf("the first round waits %v", got)
			}
			if got := s.pause(now.Add(round)); got != c.pause {
				t.Errorf("the next round waits %v, want %v", got, c.pause)
			}
			for _, later := range []time.Duration{loadWindow, loadWindow + round} {
				if got := s.pause(now.Add(later)); got != 0 {
					t.Errorf("a round waits %v when the load has ended", got)
				}
			}
		})
	}
}
