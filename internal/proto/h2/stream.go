package h2

import (
	"io"
	"time"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
)

// Owner is the request that a stream carries.
type Owner interface {
	// OnHead judges Stream.Head, and calls Begin unless another head is to follow.
	OnHead(endsStream bool) *Violation
	// OnNews follows whatever a reader or a writer of the stream may be waiting for.
	OnNews()
}

// Stream is one request and its response. It is reused once it has been released.
type Stream struct {
	Owner      Owner
	Head, Tail Block // Tail has the trailers
	streamState
}

// streamState starts from zero with each stream.
type streamState struct {
	conn   *Conn
	ID     uint32
	open   bool
	opened time.Time
	// Offset is where the stream begins in the connection's output.
	Offset int64
	// Err is why the stream closed before both sides had ended it.
	Err error

	// Heard is set by the peer's first frame of a message, and Ended by its last.
	Heard, Ended bool
	// MayEndEarly lets the peer end short of its stated length. Take still fails then.
	MayEndEarly      bool
	begun, skipping  bool
	length, Received int64
	arrived, lent    *buffer.Buffer // not yet taken; last taken
	receiveWindow    ReceiveWindow
	Widened          int

	SentEnd        bool
	enlisted, last bool   // it is among the senders; the stream ends with unsent
	unsent         []byte // of the latest Write
	sendWindow     SendWindow
	lastFrame      int64 // where the stream's latest frame begins in the output
	movedAt        time.Time
	movedTo        int64 // Conn.dataSent by then
}

// Open reports whether the stream is open.
func (s *Stream) Open() bool { return s.open }

// Begin says that the final head has come, with a body of that length, or wire.Unknown.
func (s *Stream) Begin(length int64) { s.begun, s.length = true, length }

// Reset closes the stream from gw's side, if it is open.
func (s *Stream) Reset(code Code, cause error) {
	if s.open {
		s.conn.reset(s.ID, code, cause)
		s.Fail(cause)
	}
}

// Fail closes the stream, if it is open, and tells the peer nothing. A body that is whole can still be taken.
func (s *Stream) Fail(cause error) {
	if s.open {
		s.Err, s.unsent = cause, nil
		s.conn.delist(s)
		s.close()
	}
}

func (s *Stream) close() {
	s.open = false
	s.conn.streams.remove(s.ID)
	s.Owner.OnNews()
}

// onData returns how many bytes it has kept.
func (s *Stream) onData(f *Frame) (held int, v *Violation) {
	s.Heard = true
	switch {
	case s.Ended:
		return 0, ErrStreamClosed
	case !s.begun:
		return 0, ErrOrder
	case !s.receiveWindow.Take(f.Size):
		return 0, ErrOverrun
	}
	s.Received += int64(len(f.Payload))
	if s.length != wire.Unknown && s.Received > s.length {
		return 0, ErrLength
	}
	if len(f.Payload) > 0 && !s.skipping {
		s.arrived, held = s.arrived.Append(f.Payload), len(f.Payload)
	}
	if f.Has(FlagEndStream) {
		v = s.onEnd()
	} else {
		s.grant(f.Size - held)
	}
	s.Owner.OnNews()
	return held, v
}

func (s *Stream) onEnd() *Violation {
	switch {
	case !s.begun:
		return ErrOrder
	case s.short() && !s.MayEndEarly:
		return ErrLength
	}
	s.Ended = true
	s.closeIfEnded()
	return nil
}

func (s *Stream) short() bool { return s.length != wire.Unknown && s.Received < s.length }

func (s *Stream) closeIfEnded() {
	if s.Ended && s.SentEnd {
		s.conn.resets.earn(1)
		s.close()
	}
}

// takeable returns how many of the bytes that have arrived may be passed on.
// The byte that completes a stated length waits for the stream's end: if more
// follows, or a reset, whoever gets the body next must not have seen a whole message.
// No other byte may wait, since nghttp2 sends no end while the window is shut.
func (s *Stream) takeable() int {
	n := len(s.arrived.Bytes())
	if n > 0 && !s.Ended && s.length != wire.Unknown && !s.short() {
		return n - 1
	}
	return n
}

// Ready reports whether Take has bytes or an error to return.
func (s *Stream) Ready() bool { return s.Ended || s.Err != nil || s.takeable() > 0 }

// Take lends all that is takeable, until the next Take, and lets the peer send as
// much again. It returns nothing if more must arrive, and io.EOF after a whole body.
func (s *Stream) Take() ([]byte, error) {
	s.lent.Release()
	s.lent = nil
	switch n := s.takeable(); {
	case s.Ended && s.short():
		return nil, ErrLength
	case n > 0:
		s.lent, s.arrived = s.arrived, nil
		if rest := s.lent.B[n:]; len(rest) > 0 {
			s.arrived = s.arrived.Append(rest)
		}
		s.lent.B = s.lent.B[:n]
		s.credit(n)
		return s.lent.B, nil
	case s.Ended:
		return nil, io.EOF
	}
	return nil, s.Err
}

// Held returns the memory of the body's buffers: that which has arrived, and that which is lent.
func (s *Stream) Held() (arrived, lent int) { return cap(s.arrived.Bytes()), cap(s.lent.Bytes()) }

// Skip drops what has arrived of the body, and what will. Take must not follow.
func (s *Stream) Skip() {
	s.skipping = true
	if s.arrived != nil {
		s.credit(len(s.arrived.B))
		s.arrived.Release()
		s.arrived = nil
	}
}

// Release is Skip that takes back what is lent, too.
func (s *Stream) Release() {
	s.Skip()
	s.lent.Release()
	s.lent = nil
}

func (s *Stream) credit(n int) {
	if s.conn.Server {
		s.conn.credit(n)
	}
	s.grant(n)
}

func (s *Stream) grant(n int) {
	if !s.open || s.Ended {
		return
	}
	if increment := s.receiveWindow.Release(n); increment > 0 {
		s.conn.writeWords(FrameWindowUpdate, s.ID, increment)
	}
}

// Widen lets the peer of a server send n bytes more, on the stream and on the connection.
func (s *Stream) Widen(n int) {
	s.Widened += n
	s.credit(n)
}

// Narrow undoes Widen. A window cannot be taken back, so the connection's next credits pay for it.
func (s *Stream) Narrow() {
	s.conn.windowDebt += s.Widened
	s.Widened = 0
}
