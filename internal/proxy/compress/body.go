package compress

import (
	"errors"
	"io"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
)

// Body is the wire.Download of a compressed body.
type Body struct {
	encoding *Encoding
	encoder  encoder
	policy   *Policy
	memory   *budget.Account
	source   wire.Download
	room     int64 // for more of source
	out      *buffer.Buffer
	ended    bool
}

// Write takes what the encoder puts out.
func (c *Body) Write(p []byte) (int, error) {
	c.out = c.out.Append(p)
	return len(p), nil
}

// Next flushes the encoder whenever the source would make it wait, so that no part of a stream is held back.
func (c *Body) Next() ([]byte, error) {
	c.out.Release()
	c.out = nil
	for c.out == nil || len(c.out.B) == 0 {
		if c.ended {
			return nil, io.EOF
		}
		if err := c.encodeMore(); err != nil {
			return nil, err
		}
	}
	return c.out.B, nil
}

func (c *Body) encodeMore() error {
	p, err := c.source.Next()
	c.room -= int64(len(p))
	switch {
	case c.room < 0:
		return c.policy.tooLarge
	case errors.Is(err, io.EOF):
		c.ended = true
		return c.encoder.Close()
	case err != nil:
		return err
	}
	if _, err := c.encoder.Write(p); err != nil || c.source.Ready() {
		return err
	}
	return c.encoder.Flush()
}

// Ready implements wire.Download.
func (c *Body) Ready() bool { return c.ended || c.source.Ready() }

// Trailers implements wire.Download.
func (c *Body) Trailers() wire.Fields { return c.source.Trailers() }

// Close leaves the source to its owner.
func (c *Body) Close() {
	c.out.Release()
	c.memory.Give(budget.Responses, encoderBytes)
	c.out, c.source, c.policy, c.memory = nil, nil, nil, nil
	c.encoding.idle.Put(c)
}
