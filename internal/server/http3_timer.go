package server

import (
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h3"
	"github.com/gw/gw/internal/task"
)

// http3Timers holds a connection's time limits. Its lock guards them.
type http3Timers struct {
	idleAt  time.Time // when the last request ended
	largeAt time.Time // when the last large response did
	drain   drainStep
	stepAt  time.Time // when the drain takes its next step
	packets uint64    // that were sent, at the last step
	ended   bool
}

// noteEnd follows a request whose response had that size.
func (h *http3Conn) noteEnd(sent int64) {
	if sent > buffer.PieceSize {
		h.largeAt = time.Now()
	}
	if len(h.running) > 0 {
		return
	}
	h.idleAt = time.Now()
	if h.drain != serving || h.outCounted > 0 {
		h.task.Wake()
	}
}

type http3Timer http3Conn

// Run implements task.Runner. It acts on the time limits and on orders to close.
func (t *http3Timer) Run() {
	h := (*http3Conn)(t)
	settings := h.server.Settings()
	h.admit(&h.task, settings)
	if !h.checkTimers(settings, time.Now()) {
		h.task.Leave()
		h.closeWith(h3.CodeNone)
	}
}

// checkTimers reports whether the connection stays open.
func (h *http3Conn) checkTimers(settings *Settings, now time.Time) (open bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.task.AbortedBy(task.Shutdown) != nil {
		h.cutOff()
		return false
	}
	if h.ended {
		return true
	}
	if len(h.running) > 0 {
		h.idleAt = now
	}
	idleEnd := h.idleAt.Add(settings.IdleTimeout)
	if h.drain == serving && (h.owner.stopped.Load() || h.dismissed.Load() || !now.Before(idleEnd)) {
		h.goAway(warned, h3.LastStream, now)
	}
	if h.drain == serving {
		h.task.WakeAt(task.Earliest(idleEnd, h.uncountOutput(now)))
		return true
	}
	if !now.Before(h.stepAt) && !h.step(now) {
		return false
	}
	h.task.WakeAt(h.stepAt)
	return true
}

// uncountOutput gives back what an idle connection took for bytes in flight, or returns when it will.
func (h *http3Conn) uncountOutput(now time.Time) (next time.Time) {
	if h.outCounted == 0 || len(h.running) > 0 {
		return next
	}
	if at := h.idleAt.Add(lingerTotal); now.Before(at) {
		return at
	}
	h.memory.Recount(budget.Connections, &h.outCounted, 0)
	return next
}

// goAway sends one of the two GOAWAYs with which no request is lost (RFC 9114, section 5.2).
// Requests that are on their way at the first are still served.
func (h *http3Conn) goAway(step drainStep, stream uint64, now time.Time) {
	h.drain, h.stepAt = step, now.Add(h.quietTime())
	_ = h.control.TryWriteAll(h3.AppendGoAway(nil, stream)) // a client that takes none is closed all the same
}

// quietTime is longer than QUIC waits before it sends again what was not acknowledged.
func (h *http3Conn) quietTime() time.Duration {
	return min(max(goAwayGrace/2, 8*h.quic.ConnectionStats().SmoothedRTT), lingerTotal)
}

// step takes the drain on, and reports whether the connection stays open. Closing it
// discards what the client has not yet received, or even read, and QUIC does not tell what
// that is. So gw waits for the client to close, or else until nothing has been sent for a while.
func (h *http3Conn) step(now time.Time) (open bool) {
	packets := h.quic.ConnectionStats().PacketsSent
	quiet := packets == h.packets && now.Sub(h.largeAt) >= lingerTotal && now.Sub(h.idleAt) >= h.quietTime()
	h.packets = packets
	switch {
	case h.drain == warned:
		h.goAway(refusing, h.nextStream, now)
		h.packets++ // that of the GOAWAY
	case len(h.running) == 0 && (quiet || now.Sub(h.idleAt) >= 2*lingerTotal):
		return false
	default:
		h.stepAt = now.Add(h.quietTime())
	}
	return true
}
