package h2

import (
	"bytes"
	"time"
)

// Receive takes every whole frame in b, and returns the bytes that it used. After
// a violation the connection must end.
func (c *Conn) Receive(b []byte, now time.Time) (used int, v *Violation) {
	c.now = now
	if !c.prefaced {
		n := min(len(b), len(Preface))
		if string(b[:n]) != Preface[:n] {
			return 0, ErrPreface
		}
		if n < len(Preface) {
			return 0, nil
		}
		used, c.prefaced = n, true
	}
	if !c.Greeted {
		if v := checkGreeting(b[used:]); v != nil {
			return used, v
		}
	}
	for f := (Frame{}); ; {
		n, v := f.Parse(b[used:])
		if v == nil && n > 0 {
			v = c.onFrame(&f)
		}
		if v == nil && n > 0 {
			v = c.checkFloods()
		}
		if v != nil {
			return used, v
		}
		if n == 0 {
			break
		}
		used += n
	}
	c.Unfinished = c.decoder.Unfinished()
	if c.Unfinished == 0 {
		c.Unfinished = peekHeaders(b[used:])
	}
	c.pump()
	return used, nil
}

// checkGreeting names what a peer speaks if its first frame is no SETTINGS.
func checkGreeting(b []byte) *Violation {
	switch {
	case bytes.HasPrefix(b, []byte{0x15, 0x03}): // an alert record
		return ErrTLS
	case len(b) < FrameHeaderLen:
		return nil
	case bytes.HasPrefix(b, []byte("HTTP/1.")):
		return ErrHTTP1
	case b[3] != FrameSettings || b[4]&FlagAck != 0:
		return ErrPreface
	}
	return nil
}

func (c *Conn) onFrame(f *Frame) *Violation {
	switch {
	case !c.decoder.InOrder(f):
		return ErrContinuation
	case f.Circular:
		return errCircular
	}
	switch f.Type {
	case FrameHeaders, FrameContinuation:
		return c.onFragment(f)
	case FrameData, FrameReset, FrameWindowUpdate:
		return c.onStreamFrame(f)
	}
	c.overhead.spend()
	switch acks := f.Has(FlagAck); {
	case f.Type == FrameSettings && !acks:
		return c.onSettings(f)
	case f.Type == FramePing && !acks:
		c.writeFrame(FramePing, FlagAck, 0, f.Payload)
	case f.Type == FramePing, f.Type == FrameGoAway:
		c.role.OnControl(*f)
	}
	return nil
}

func (c *Conn) onSettings(f *Frame) *Violation {
	shift, v := c.Peer.Apply(f.Payload)
	if v != nil {
		return v
	}
	c.Greeted = true
	c.writeFrame(FrameSettings, FlagAck, 0, nil)
	if shift != 0 {
		for s := range c.Streams() {
			if v := s.sendWindow.Shift(shift); v != nil {
				return v
			}
			c.enlist(s)
		}
	}
	c.role.OnControl(*f)
	return nil
}

func (c *Conn) onStreamFrame(f *Frame) *Violation {
	if f.Stream == 0 { // only a WINDOW_UPDATE parses so
		return c.sendWindow.Grant(f.Number())
	}
	if f.Stream%2 == 0 || f.Stream > c.LastStream {
		return ErrFrameStream
	}
	s := c.streams.find(f.Stream)
	switch {
	case f.Type == FrameData:
		return c.onData(s, f)
	case f.Type == FrameReset:
		if s == nil || c.now.Sub(s.opened) < rapidReset {
			c.resets.spend()
		}
		if s != nil {
			s.Fail(ResetError(f.Code()))
		}
	case s != nil:
		c.reject(s, s.sendWindow.Grant(f.Number()))
		c.enlist(s)
	}
	return nil
}

// reject resets s alone, if there is a violation.
func (c *Conn) reject(s *Stream, v *Violation) {
	if v != nil {
		c.resets.spend()
		s.Reset(v.Code, v)
	}
}

func (c *Conn) reset(id uint32, code Code, cause error) {
	c.lastDropped = max(c.lastDropped, id)
	c.role.OnReset(id, code, cause)
}

// onData takes DATA for s, which is nil if its stream has closed.
func (c *Conn) onData(s *Stream, f *Frame) *Violation {
	c.MessageFrames++
	if !c.receiveWindow.Take(f.Size) {
		return ErrOverrun
	}
	if len(f.Payload) > 0 {
		c.overhead.earn(1)
	} else if s == nil || !f.Has(FlagEndStream) {
		c.overhead.spend()
	}
	held := 0
	if s != nil {
		var v *Violation
		held, v = s.onData(f)
		c.reject(s, v)
	} else if f.Stream > c.lastDropped {
		c.resets.spend()
		c.reset(f.Stream, CodeStreamClosed, ErrStreamClosed)
	}
	if !c.Server {
		held = 0
	}
	c.credit(f.Size - held)
	return nil
}

func (c *Conn) onFragment(f *Frame) *Violation {
	c.MessageFrames++
	if f.Stream%2 == 0 || !c.Server && f.Stream > c.LastStream {
		return ErrFrameStream
	}
	if f.Type == FrameContinuation && f.Size < MaxFrame/2 {
		c.overhead.spend()
	}
	src, whole, v := c.decoder.Gather(f)
	if !whole {
		return v
	}
	if f.Stream > c.LastStream {
		return c.onRequest(f.Stream, src)
	}
	s := c.streams.find(f.Stream)
	switch {
	case s != nil && !s.Ended:
		return c.onBlock(s, src)
	case s != nil:
		c.reject(s, ErrStreamClosed)
	case f.Stream <= c.lastDropped:
		c.overhead.spend()
	case f.Stream == c.LastStream:
		return ErrStreamClosed
	default:
		return ErrFrameStream // it is closed, or was skipped (RFC 9113, section 5.1.1)
	}
	return c.decoder.Skip(src)
}

func (c *Conn) onRequest(id uint32, src []byte) *Violation {
	var s *Stream
	if !c.refusing && c.OpenStreams() < c.MaxStreams {
		s = c.role.Accept()
	}
	if s == nil {
		c.LastStream, c.lastDropped = id, id
		c.resets.spend()
		if !c.refusing { // or GOAWAY has told the client
			c.reset(id, CodeRefused, errStreamLimit)
		}
		return c.decoder.Skip(src)
	}
	c.add(s, id)
	v := c.onBlock(s, src)
	if v == nil && s.Err == nil {
		c.lastAccepted = id
	}
	return v
}

// onBlock takes a head or trailers of an open stream.
func (c *Conn) onBlock(s *Stream, src []byte) *Violation {
	block, isHead, end := &s.Tail, !s.begun, c.decoder.EndsStream()
	if isHead {
		block = &s.Head
	}
	if v := c.decoder.Decode(block, src); v != nil {
		return v
	}
	s.Heard = true
	v := block.Flaw
	switch {
	case v != nil:
	case isHead:
		v = s.Owner.OnHead(end)
	case !end:
		v = ErrOrder
	default:
		v = block.CheckTrailers(c.MaxTrailers)
	}
	if v == nil && end {
		v = s.onEnd()
	}
	c.reject(s, v)
	if v == nil {
		s.Owner.OnNews()
	}
	return nil
}
