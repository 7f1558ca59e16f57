package server

import (
	"testing"
	"time"
)

func TestHTTP3ResponsesShareOnePaceWhileMemoryIsShort(t *testing.T) {
	const roundTrip = 40 * time.Millisecond
	h, start := new(http3Conn), time.Now()
	for _, step := range []struct {
		size     int
		at, want time.Duration
	}{
		{maxSend, 0, roundTrip},
		{maxSend, 0, 2 * roundTrip},
		{maxSend / 4, 0, 2*roundTrip + roundTrip/4},
		{maxSend, time.Second, time.Second + roundTrip},
	} {
		if got := h.pause(step.size, roundTrip, start.Add(step.at)).Sub(start); got != step.want {
			t.Errorf("%d bytes at %v may go at %v, want %v", step.size, step.at, got, step.want)
		}
	}
}
