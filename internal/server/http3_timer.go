package server

import (
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h3"
	"github.com/gw/gw/internal/task"
)

// A connection is ready for its first GOAWAY once no request has begun or ended for lull and two
// round trips. Its new requests wait for that moment, for at most maxHold.
const lull, maxHold = 400 * time.Millisecond, time.Second

// http3Timers holds a connection's time limits. Its lock guards them.
type http3Timers struct {
	activeAt time.Time     // when a request last began or ended
	largeAt  time.Time     // when a large response last ended
	held     chan struct{} // nil unless the connection awaits a lull; closed then
	drain    drainStep
	stepAt   time.Time // when the drain takes its next step
	packets  uint64    // that were sent, at the last step
	ended    bool
}

// noteEnd follows a request whose response had that size.
func (h *http3Conn) noteEnd(sent int64) {
	h.activeAt = time.Now()
	if sent > buffer.PieceSize {
		h.largeAt = h.activeAt
	}
	if len(h.running) == 0 && h.outCounted > 0 {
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
	idleEnd := h.activeAt.Add(settings.IdleTimeout)
	if len(h.running) > 0 {
		idleEnd = now.Add(settings.IdleTimeout)
	}
	mustClose := h.held != nil || h.owner.stopped.Load() || h.dismissed.Load() || !now.Before(idleEnd)
	switch {
	case h.drain == serving && !mustClose:
		h.task.WakeAt(task.Earliest(idleEnd, h.uncountOutput(now)))
	case h.drain == serving:
		h.task.WakeAt(h.warnInLull(now))
	case now.Before(h.stepAt) || h.step(now):
		h.task.WakeAt(h.stepAt)
	default:
		return false
	}
	return true
}

// warnInLull sends the first GOAWAY if the client is likely to be starting no request, and
// returns when to look again. Chromium fails one that has chosen the connection and has no stream
// yet. Most requests follow a response, so a lull comes when the responses are held back.
func (h *http3Conn) warnInLull(now time.Time) (next time.Time) {
	if h.held == nil {
		h.held, h.stepAt = make(chan struct{}), now.Add(maxHold)
	}
	lullAt := h.activeAt.Add(lull + 2*h.quic.ConnectionStats().SmoothedRTT)
	if next = task.Earliest(lullAt, h.stepAt); now.Before(next) {
		return next
	}
	h.goAway(warned, h3.LastStream, now)
	close(h.held)
	h.held = nil
	return h.stepAt
}

// uncountOutput gives back what an idle connection took for bytes in flight, or returns when it will.
func (h *http3Conn) uncountOutput(now time.Time) (next time.Time) {
	if h.outCounted == 0 || len(h.running) > 0 {
		return next
	}
	if at := h.activeAt.Add(lingerTotal); now.Before(at) {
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
	quiet := packets == h.packets && now.Sub(h.largeAt) >= lingerTotal && now.Sub(h.activeAt) >= h.quietTime()
	h.packets = packets
	switch {
	case h.drain == warned:
		h.goAway(refusing, h.nextStream, now)
		h.packets++ // that of the GOAWAY
	case len(h.running) == 0 && (quiet || now.Sub(h.activeAt) >= 2*lingerTotal):
		return false
	default:
		h.stepAt = now.Add(h.quietTime())
	}
	return true
}
