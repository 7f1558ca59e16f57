// Package held keeps an endpoint's response in memory, which frees its connection.
// The memory counts in budget.Responses, until the request's account is closed.
package held

import (
	"errors"
	"io"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
)

const (
	// SmallBytes are part of what any request costs, so that large responses never keep out small ones.
	SmallBytes = 4 << 10
	// pieceBytes is the most that Next gives, because a connection may copy what it is given.
	pieceBytes = 32 << 10
	// roomTries is how many of the budget's waits, of a second each, AwaitRoom makes.
	roomTries = 10
)

// AwaitRoom takes n bytes for what must not be lost, and so waits longer than the budget does.
func AwaitRoom(memory *budget.Account, n int) (err error) {
	if n <= SmallBytes {
		return nil
	}
	for range roomTries {
		err = memory.Take(budget.Responses, n)
		if err == nil {
			return nil
		}
	}
	return err
}

// Response is a response with its body, or the start of that, in memory. It can be used again.
type Response struct {
	Head wire.Response

	text     []byte // backs the head and the trailers
	body     []byte // that Next has yet to give
	unheld   []byte // follows body, and is borrowed from rest
	rest     wire.Download
	trailers wire.Fields
}

// Limits say how much of a body to hold.
type Limits struct {
	Bytes int
	Time  time.Duration
}

// Set makes h a response whose whole body is at hand. It borrows fields and body.
func (h *Response) Set(status int, fields wire.Fields, body []byte) *wire.Response {
	h.Head = wire.Response{Status: status, Fields: fields, Length: int64(len(body)), Body: h}
	h.body, h.unheld, h.rest, h.trailers = body, nil, nil, h.trailers[:0]
	return &h.Head
}

// Read makes h a copy of resp, and appends the body to dst, which it returns and goes on
// using. A body past the limits, or one that finds no room, flows on from resp through
// h, and whole is false. take counts bytes in memory, and reports whether they fit.
func (h *Response) Read(dst []byte, resp *wire.Response, limits Limits, take func(n int) bool) (_ []byte, whole bool, err error) {
	h.text = h.text[:0]
	fields := h.keepFields(h.Head.Fields[:0], resp.Fields)
	h.Set(resp.Status, fields, nil)
	h.Head.Reason, h.Head.Length, h.rest = h.keep(resp.Reason), resp.Length, resp.Body
	if resp.Length > int64(limits.Bytes) {
		return dst, false, nil
	}
	start, most, counted := len(dst), len(dst)+limits.Bytes, false
	if resp.Length != wire.Unknown {
		most = start + int(resp.Length)
	}
	// All the room is taken at once, or bodies that are half read would wait for each other.
	reserve := func(size int) bool {
		if counted || len(h.text)+size <= SmallBytes {
			return true
		}
		counted = take(len(h.text) + most)
		return counted
	}
	if !reserve(start + int(max(resp.Length, 0))) {
		return dst, false, nil
	}
	for began := time.Now(); time.Since(began) < limits.Time; {
		p, err := h.rest.Next()
		if errors.Is(err, io.EOF) {
			h.trailers, h.rest = h.keepFields(h.trailers, h.rest.Trailers()), nil
			return dst, true, nil
		}
		if err != nil {
			return dst, false, err
		}
		size := len(dst) + len(p)
		if size > most || !reserve(size) {
			h.unheld = p
			break
		}
		if size > cap(dst) {
			room := min(max(2*size, start+int(resp.Length)), most)
			dst = append(make([]byte, 0, room), dst...)
		}
		dst = append(dst, p...)
		h.body = dst[start:]
	}
	return dst, false, nil
}

// Release drops what h borrows, and its own memory unless that is small.
func (h *Response) Release() {
	if cap(h.text) > SmallBytes {
		*h = Response{}
	}
	clear(h.Head.Fields[:cap(h.Head.Fields)])
	h.Set(0, h.Head.Fields[:0], nil)
}

func (h *Response) keep(borrowed []byte) []byte {
	start := len(h.text)
	h.text = append(h.text, borrowed...)
	return h.text[start:len(h.text):len(h.text)]
}

func (h *Response) keepFields(dst, borrowed wire.Fields) wire.Fields {
	for _, f := range borrowed {
		dst = append(dst, wire.Field{Name: h.keep(f.Name), Value: h.keep(f.Value), Kind: f.Kind})
	}
	return dst
}

// Next implements wire.Download.
func (h *Response) Next() ([]byte, error) {
	if len(h.body) == 0 {
		h.body, h.unheld = h.unheld, nil
	}
	switch n := min(len(h.body), pieceBytes); {
	case n > 0:
		p := h.body[:n]
		h.body = h.body[n:]
		return p, nil
	case h.rest != nil:
		return h.rest.Next()
	}
	return nil, io.EOF
}

// Ready implements wire.Download.
func (h *Response) Ready() bool {
	return len(h.body) > 0 || len(h.unheld) > 0 || h.rest == nil || h.rest.Ready()
}

// Trailers implements wire.Download.
func (h *Response) Trailers() wire.Fields {
	if h.rest != nil {
		return h.rest.Trailers()
	}
	return h.trailers
}

// Close leaves the endpoint's body to its owner.
func (*Response) Close() {}
