package h2client

import (
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/wire"
)

type interim struct {
	status int
	block  h2.Block
}

// checkBlock holds a decoded block to RFC 9113, sections 8.2 and 8.3, and leaves
// only its regular fields. status is 0 if it has none.
func checkBlock(b *h2.Block, trailers bool) (status int, length int64, v *h2.Violation) {
	if b.TooLarge {
		return 0, 0, errHeadSize
	}
	if b.Flaw != nil {
		return 0, 0, b.Flaw
	}
	length = wire.Unknown
	kept := b.Fields[:0]
	for i, f := range b.Fields {
		if h2.IsPseudo(f.Name) {
			if i > 0 || string(f.Name) != ":status" {
				return 0, 0, h2.ErrPseudo
			}
			n, ok := wire.ParseLength(f.Value)
			if !ok || len(f.Value) != 3 || n < 100 || n == 101 {
				return 0, 0, errStatus
			}
			status = int(n)
			continue
		}
		// Servers pass on the spaces that an application leaves around a value.
		// They are no part of it in any version (RFC 9110, section 5.5).
		f.Value = wire.Trim(f.Value)
		if trailers && !f.Kind.FitsTrailer() {
			continue
		}
		if f.Kind.HopByHop() {
			return 0, 0, h2.ErrHopByHop
		}
		if f.Kind == wire.ContentLength {
			n, ok := wire.ParseLength(f.Value)
			if !ok || length != wire.Unknown && n != length {
				return 0, 0, h2.ErrContentLength
			}
			if n == length {
				continue
			}
			length = n
		}
		kept = append(kept, f)
	}
	if len(kept) > http1.MaxFields {
		return 0, 0, errHeadSize
	}
	b.Fields = kept
	return status, length, nil
}

// nextBlock returns where the stream's next field block belongs.
func (s *stream) nextBlock() *h2.Block {
	if s.status == 0 {
		return &s.head
	}
	return &s.trailers
}

// onBlock takes the block just decoded into nextBlock.
func (s *stream) onBlock(end bool) *h2.Violation {
	s.answered, s.repeatable = true, false
	status, length, v := checkBlock(s.nextBlock(), s.status != 0)
	if s.status == 0 && wire.ForbidsLength(status) {
		s.head.Fields = s.head.Fields.Without(wire.ContentLength)
	}
	switch {
	case v != nil:
		return v
	case s.status != 0 && status != 0:
		return h2.ErrPseudo
	case s.status != 0 && !end:
		return h2.ErrOrder
	case s.status != 0:
		return s.onEnd()
	case status == 0:
		return errStatus
	case status < 200 && end:
		return h2.ErrOrder
	case status < 200:
		return s.onInterim(status)
	}

	bodiless := s.headOnly || wire.Bodiless(status)
	s.empty = length == 0 && !bodiless
	if bodiless || end && length == wire.Unknown {
		length = 0
	}
	s.status, s.length = status, length
	if end {
		return s.onEnd()
	}
	s.wake.Signal()
	return nil
}

func (s *stream) onInterim(status int) *h2.Violation {
	size := s.head.Size
	for i := range s.interims {
		size += s.interims[i].block.Size
	}
	s.interimCount++
	switch {
	case s.interimCount > wire.MaxInterims:
		return errInterims
	case size > wire.MaxResponseHead:
		return errInterimSize
	}
	s.interims = append(s.interims, interim{status, s.head})
	s.head, s.spare = s.spare, h2.Block{}
	s.wake.Signal()
	return nil
}

func (s *stream) onData(f *h2.Frame) *h2.Violation {
	s.answered = true
	s.received += int64(len(f.Payload))
	allowed := s.recvWindow.Take(f.Size)
	switch {
	case s.status == 0 || s.ended:
		return h2.ErrOrder
	case !allowed:
		return h2.ErrOverrun
	case s.length != wire.Unknown && s.received > s.length:
		return h2.ErrLength
	}
	if len(f.Payload) > 0 {
		s.arrived = s.arrived.Append(f.Payload)
		s.countBuffers()
	}
	if f.Has(h2.FlagEndStream) {
		return s.onEnd()
	}
	s.credit(f.Size - len(f.Payload))
	if len(f.Payload) > 0 {
		s.wake.Signal()
	}
	return nil
}

func (s *stream) onEnd() *h2.Violation {
	if s.length != wire.Unknown && s.received != s.length {
		return h2.ErrLength
	}
	s.ended = true
	if s.sentEnd {
		s.conn.detach(s)
	}
	s.wake.Signal()
	return nil
}

// credit gives n bytes back to the stream's window. An answer smaller than a
// quarter of it costs no WINDOW_UPDATE.
func (s *stream) credit(n int) {
	if s.conn == nil || s.ended {
		return
	}
	if grant := s.recvWindow.Release(n); grant > 0 {
		s.conn.sendWords(h2.FrameWindowUpdate, s.id, grant)
	}
}
