package h2

import (
	"slices"
	"time"
)

// looksPerSilence is how often a stream that waits for a window is looked at within its limit.
const looksPerSilence = 4

// WriteBlock writes a head or trailers on an open stream that has nothing unsent.
func (s *Stream) WriteBlock(block []byte) {
	c := s.conn
	s.lastFrame = c.taken + int64(c.Buffered())
	c.out = c.out.Grow(BlockSize(block))
	c.out.B = AppendBlock(c.out.B, 0, s.ID, block)
}

// Write writes p on an open stream, as the windows allow, and with last then ends
// the stream. p must stay as it is until Unsent is 0.
func (s *Stream) Write(p []byte, last bool) {
	c := s.conn
	s.unsent, s.last, s.movedAt = p, last, time.Time{}
	for len(s.unsent) > 0 && len(c.senders) == 0 && c.canSendData() && s.sendFrame() {
		continue
	}
	if len(s.unsent) > 0 {
		c.enlist(s)
		c.pump()
	} else if last {
		s.End()
	}
}

// Unsent counts the bytes of the latest Write that still wait.
func (s *Stream) Unsent() int { return len(s.unsent) }

// End has the stream's latest frame end it, or adds one if that has left.
func (s *Stream) End() {
	c := s.conn
	if at := s.lastFrame - c.taken; at >= 0 {
		markEnd(c.out.B[at:])
	} else {
		c.writeFrame(FrameData, FlagEndStream, s.ID, nil)
	}
	s.SentEnd = true
	s.closeIfEnded()
}

// CheckProgress reports whether none of Unsent has gone for silence, and if not, when to ask
// again. While only the socket or other streams hold it up, a patient stream goes by their limits.
func (s *Stream) CheckProgress(now time.Time, silence time.Duration, patient bool) (stalled bool, next time.Time) {
	c := s.conn
	shut := s.sendWindow <= 0 || c.WindowShut() && c.dataSent == s.movedTo
	if s.movedAt.IsZero() || patient && !shut {
		s.movedAt, s.movedTo = now, c.dataSent
	}
	return now.Sub(s.movedAt) >= silence, now.Add(silence / looksPerSilence)
}

// sendFrame writes one frame of unsent, and reports whether the windows allowed it.
func (s *Stream) sendFrame() bool {
	c := s.conn
	n := Spend(len(s.unsent), &s.sendWindow, &c.sendWindow)
	if n == 0 {
		return false
	}
	if len(s.unsent) > n { // so that a large body is not moved from buffer to larger buffer
		c.out = c.out.Grow(min(len(s.unsent), c.MaxData-c.Buffered()))
	}
	s.lastFrame = c.taken + int64(c.Buffered())
	c.writeFrame(FrameData, 0, s.ID, s.unsent[:n])
	s.unsent, s.movedAt = s.unsent[n:], time.Time{}
	c.dataSent += int64(n)
	c.overhead.earn(earnedByFrame)
	return true
}

func (c *Conn) canSendData() bool { return !c.WindowShut() && c.Buffered() < c.MaxData }

func (c *Conn) enlist(s *Stream) {
	if len(s.unsent) > 0 && !s.enlisted {
		s.enlisted = true
		c.senders = append(c.senders, s)
	}
}

func (c *Conn) delist(s *Stream) {
	if s.enlisted {
		s.enlisted = false
		i := slices.Index(c.senders, s)
		c.senders = slices.Delete(c.senders, i, i+1)
	}
}

// pump gives the senders a frame each in turn, while there is room. One that
// has no window leaves the line until it is granted more.
func (c *Conn) pump() {
	for len(c.senders) > 0 && c.canSendData() {
		s := c.senders[0]
		c.delist(s)
		if s.sendFrame() {
			c.enlist(s)
		}
		if len(s.unsent) > 0 {
			continue
		}
		if s.last {
			s.End()
		}
		s.Owner.OnNews()
	}
}
