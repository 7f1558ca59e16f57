package h2

import (
	"testing"
	"time"
)

func TestAllowanceRefillsWithTime(t *testing.T) {
	now := time.Now()
	a := newAllowance(10, now)
	for _, step := range []struct {
		wait time.Duration
		want int
	}{{0, 10}, {4 * refillEvery, 3}, {time.Hour, 10}} { // the spend that was refused is owed
		now = now.Add(step.wait)
		got := 0
		for a.overdrawn(now); ; got++ {
			if a.spend(); a.overdrawn(now) {
				break
			}
		}
		if got != step.want {
			t.Errorf("after %v it allows %d, want %d", step.wait, got, step.want)
		}
	}
}
