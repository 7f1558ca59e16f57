package task

import (
	"sync/atomic"
	"time"
)

const (
	// A loop is under load while it gets a response at least every busyInterval, judged over loadWindow.
	busyInterval, loadWindow = 50 * time.Microsecond, 4 * time.Millisecond
	// A sleep below minGap would last far longer than it was meant to.
	minGap, maxGap = 75 * time.Microsecond, 300 * time.Microsecond
	// gapsPerWait keeps a gap small beside the time that requests wait anyway.
	gapsPerWait = 8
)

// spacing keeps the rounds of a loop under load apart, as a network card spaces
// its interrupts. Each read and write then carries more messages.
type spacing struct {
	responses, waited atomic.Int64 // in this window

	// The loop's goroutine owns the rest.
	windowStart, roundStart time.Time
	gap                     time.Duration
}

// NoteResponse tells the task's loop how long an endpoint took to respond.
func (t *Task) NoteResponse(waited time.Duration) {
	if t.loop != nil {
		t.loop.spacing.note(waited)
	}
}

func (s *spacing) note(waited time.Duration) {
	s.responses.Add(1)
	s.waited.Add(int64(min(waited, gapsPerWait*maxGap))) // a few long polls must not slow the rest
}

// pause returns how long to wait before the next round.
func (s *spacing) pause(now time.Time) time.Duration {
	if window := now.Sub(s.windowStart); window >= loadWindow {
		responses, waited := s.responses.Swap(0), s.waited.Swap(0)
		s.windowStart, s.gap = now, 0
		if responses >= int64(window/busyInterval) {
			s.gap = time.Duration(waited / responses / gapsPerWait)
		}
	}
	if s.gap < minGap {
		return 0
	}
	pause := max(s.gap-now.Sub(s.roundStart), 0)
	s.roundStart = now.Add(pause)
	return pause
}
