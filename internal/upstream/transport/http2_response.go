package transport

import (
	"errors"
	"slices"
	"time"

	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

// Violations that only a client meets.
var (
	errHeadSize    = &h2.Violation{Code: h2.CodeCancel, What: "a response head over 128 KiB or 1024 lines"}
	errInterims    = &h2.Violation{Code: h2.CodeCalm, What: "more than 128 interim responses"}
	errInterimSize = &h2.Violation{Code: h2.CodeCalm, What: "1xx responses faster than they can be passed on"}
	errStatus      = &h2.Violation{Code: h2.CodeProtocol, What: "a missing or invalid :status"}
)

type interim struct {
	status int
	block  h2.Block
}

// parseHead leaves only the regular fields of a response's head.
func parseHead(b *h2.Block) (status int, length int64, v *h2.Violation) {
	if b.TooLarge || len(b.Fields) > wire.MaxFields+1 {
		return 0, 0, errHeadSize
	}
	length = wire.Unknown
	kept := b.Fields[:0]
	for i, f := range b.Fields {
		if i == 0 && string(f.Name) == ":status" {
			n, _ := wire.ParseLength(f.Value)
			if len(f.Value) == 3 {
				status = int(n)
			}
			continue
		}
		keep, v := h2.CheckField(&f, &length)
		if v != nil {
			return 0, 0, v
		}
		if keep {
			kept = append(kept, f)
		}
	}
	if status < 100 || status == 101 {
		return 0, 0, errStatus
	}
	b.Fields = kept
	if wire.ForbidsLength(status) {
		b.Fields = kept.Without(wire.ContentLength)
	}
	return status, length, nil
}

// OnHead implements h2.Owner.
func (s *http2Stream) OnHead(endsStream bool) *h2.Violation {
	status, length, v := parseHead(&s.Head)
	if v != nil {
		return v
	}
	if status < 200 {
		return s.onInterim(status)
	}
	bodiless := s.headOnly || wire.Bodiless(status)
	s.empty = length == 0 && !bodiless
	if bodiless || endsStream && length == wire.Unknown {
		length = 0
	}
	s.status, s.length = status, length
	s.Begin(length)
	return nil
}

func (s *http2Stream) onInterim(status int) *h2.Violation {
	size := s.Head.Size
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
	s.interims = append(s.interims, interim{status, s.Head})
	s.Head, s.spare = s.spare, h2.Block{}
	return nil
}

func (s *http2Stream) receiveHead(now time.Time) error {
	call := s.call
	s.conn.Mu.Lock()
	for len(s.interims) > 0 {
		s.passInterim()
	}
	// The head of an empty body is the response's last piece, and so waits for the stream's end.
	ready, err := s.status != 0 && (!s.empty || s.Ended), s.failure()
	if _, malformed := s.Err.(*h2.Violation); malformed && !s.Ended { //nolint:errorlint // the engine does not wrap it
		ready = false
	}
	if ready {
		s.takeHead()
	} else {
		s.Reader = call.Task
	}
	s.conn.Mu.Unlock()
	switch {
	case ready:
		return nil
	case err != nil:
		return err
	}
	return call.watchHead(now)
}

func (s *http2Stream) takeHead() {
	call := s.call
	call.Sent, call.BodySent = true, s.Unsent() == 0
	call.Response = wire.Response{Status: s.status, Fields: append(call.Response.Fields[:0], s.Head.Fields...), Length: s.length, Body: s}
	if s.empty && len(s.Tail.Fields) > 0 {
		// Over HTTP/1.1 a length leaves no place for trailers.
		call.Response.Fields = call.Response.Fields.Without(wire.ContentLength)
		call.Response.Length = wire.Unknown
	}
}

// failure returns why the stream has closed early, or nil.
func (s *http2Stream) failure() error {
	if s.Err == nil {
		return nil
	}
	if v, ok := s.Err.(*h2.Violation); ok { //nolint:errorlint // one that is wrapped has been blamed
		return blame(v)
	}
	return s.Err
}

func (s *http2Stream) passInterim() {
	first, call := s.interims[0], s.call
	s.interims = slices.Delete(s.interims, 0, 1)
	s.conn.Mu.Unlock()
	call.Response = wire.Response{Status: first.status, Fields: append(call.Response.Fields[:0], first.block.Fields...)}
	call.interim()
	s.conn.Mu.Lock()
	s.spare = first.block
}

// Ready implements wire.Download.
func (s *http2Stream) Ready() bool {
	s.conn.Mu.Lock()
	defer s.conn.Mu.Unlock()
	return s.Stream.Ready()
}

// Next implements wire.Download.
func (s *http2Stream) Next() ([]byte, error) {
	c, call := s.conn, s.call
	c.Mu.Lock()
	defer c.Mu.Unlock()
	for since := (time.Time{}); ; {
		p, err := s.Take()
		s.countBuffers()
		c.Send()
		if s.Err != nil && errors.Is(err, s.Err) {
			err = s.failure()
		}
		if len(p) > 0 || err != nil {
			return p, err
		}
		now := time.Now()
		if since.IsZero() {
			since = now
		}
		until, err := call.watchBody(since, now)
		if err != nil {
			return nil, err
		}
		s.Reader = call.Task
		c.Wait(call.Task, until)
	}
}

// Trailers implements wire.Download.
func (s *http2Stream) Trailers() wire.Fields { return s.Tail.Fields }
