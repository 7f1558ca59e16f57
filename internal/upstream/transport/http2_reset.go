package transport

import (
	"time"

	"github.com/gw/gw/internal/proto/h2"
)

// Netty, under grpc-java and Spring, ends a connection that resets more than
// 200 streams in 30 s, and everyone's streams with it.
const (
	resetWindow = 35 * time.Second // with a margin for frames that are read late
	// retireResets in a window send new streams to another connection.
	retireResets = 100
	// maxResets holds for the streams that the connection still has then.
	maxResets = 190
)

// resetLog keeps a connection's RST_STREAM frames under the limit.
type resetLog struct {
	sentAt [maxResets]time.Time // a ring
	sent   int
	// held wait for room in the window. If the connection's last stream ends
	// first, its close cancels them all.
	held []heldReset
}

type heldReset struct {
	id  uint32
	why h2.Code
}

// reached reports whether n resets were sent in the window that ends now.
func (l *resetLog) reached(n int, now time.Time) bool {
	return l.sent >= n && now.Sub(l.sentAt[(l.sent-n)%maxResets]) < resetWindow
}

// OnReset implements h2.Role.
func (c *http2Conn) OnReset(id uint32, why h2.Code, _ error) {
	c.resets.held = append(c.resets.held, heldReset{id, why})
	c.sendResets(time.Now())
}

// sendResets sends as many of the held resets as the limit allows.
func (c *http2Conn) sendResets(now time.Time) {
	log := &c.resets
	n := 0
	for ; n < len(log.held) && !log.reached(maxResets, now); n++ {
		c.WriteReset(log.held[n].id, log.held[n].why)
		log.sentAt[log.sent%maxResets] = now
		log.sent++
	}
	log.held = append(log.held[:0], log.held[n:]...)
	if log.reached(retireResets, now) {
		c.retired = true
	}
}
