package handler

import (
	"errors"
	"io"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
)

const handlerPieceSize = 64 << 10

var errHandlerStream = errors.New("the handler's body stream is not of the length that it stated")

// head returns the head of the handler's response, which borrows from c until Close.
func (c *handlerCall) head(x *exchange.Exchange, status int) *wire.Response {
	header := &c.response.Header
	c.streams = c.response.IsBodyStream()
	length := int64(max(header.ContentLength(), wire.Unknown))
	c.left, c.whole = length, nil
	if !c.streams {
		c.whole = c.response.Body()
		if len(c.whole) > 0 || !x.Req.IsHead() { // for HEAD, a handler may state the length alone
			length = int64(len(c.whole))
		}
	}
	header.SetNoDefaultContentType(length == 0)
	fields := x.LocalFields()
	for name, value := range header.All() {
		f := wire.Field{Name: name, Value: wire.Trim(value), Kind: wire.KindOf(name)}
		if isWellFormed(f) && !f.Kind.HopByHop() && f.Kind != wire.ContentLength && !c.isTrailer(name) {
			fields = append(fields, f)
		}
	}
	if length != wire.Unknown && !wire.Bodiless(status) {
		fields = append(fields, exchange.ContentLength.With(x.Number(length)))
	}
	if x.Req.IsHead() || wire.Bodiless(status) {
		c.whole, c.streams, length = nil, false, 0
	}
	return x.LocalStream(status, fields, length, c)
}

func isWellFormed(f wire.Field) bool { return wire.ValidName(f.Name) && wire.ValidValue(f.Value) }

func (c *handlerCall) isTrailer(name []byte) bool {
	for _, trailer := range c.response.Header.PeekTrailerKeys() {
		if wire.EqualFold(trailer, name) {
			return true
		}
	}
	return false
}

// Next implements wire.Download.
func (c *handlerCall) Next() ([]byte, error) {
	if c.streams {
		return c.readStream()
	}
	p := c.whole
	c.whole = nil
	if len(p) == 0 {
		return nil, io.EOF
	}
	return p, nil
}

func (c *handlerCall) readStream() ([]byte, error) {
	if c.left == 0 {
		return nil, io.EOF
	}
	if c.piece == nil {
		c.piece = buffer.Get(handlerPieceSize)
	}
	room := c.piece.B[:handlerPieceSize]
	if c.left != wire.Unknown {
		room = room[:min(c.left, handlerPieceSize)]
	}
	n, err := io.ReadAtLeast(c.response.BodyStream(), room, 1)
	if c.left == wire.Unknown {
		return room[:n], err
	}
	c.left -= int64(n)
	if errors.Is(err, io.EOF) {
		err = errHandlerStream
	}
	return room[:n], err
}

// Ready implements wire.Download. Nothing tells whether a handler's stream has more, so each piece is sent at once.
func (c *handlerCall) Ready() bool { return !c.streams }

// Trailers implements wire.Download.
func (c *handlerCall) Trailers() wire.Fields {
	c.trailers = c.trailers[:0]
	for _, name := range c.response.Header.PeekTrailerKeys() {
		f := wire.Field{Name: name, Value: c.response.Header.PeekBytes(name), Kind: wire.KindOf(name)}
		if len(f.Value) > 0 && isWellFormed(f) && f.Kind.FitsTrailer() {
			c.trailers = append(c.trailers, f)
		}
	}
	return c.trailers
}

// Close implements wire.Download.
func (c *handlerCall) Close() {
	c.piece.Release()
	c.piece, c.whole = nil, nil
	c.response.Reset() // which closes a stream
	if c.abandoned {
		return
	}
	c.ctx.Request.Reset()
	c.ctx.ResetUserValues()
	c.conn.peer = nil
	handlerCalls.Put(c)
}
