package natssink

import (
	"context"
	"encoding/json"
	"math"
	"time"

	"github.com/gw/gw/internal/signal/sink"
)

const (
	// storeFraming is what a stream in a file counts beside a message's subject, headers and data.
	storeFraming = 34
	// infoTimeout ends the wait of a user who may not ask, and so gets no reply.
	infoTimeout = time.Second
	unlimited   = math.MaxInt64
)

// neverFits reports whether a signal alone would fill a stream. One with
// `discard: new` calls itself full for such a signal, even when it is empty.
func (c *client) neverFits(ctx context.Context, s *sink.Signal, stream string) bool {
	if c.streamBytes == 0 {
		c.streamBytes = c.conn.askMaxBytes(ctx, stream)
	}
	c.text = appendID(c.text[:0], s)
	return int64(storeFraming+len(c.cfg.Subject)+headerFraming+len(c.text)+len(s.Data)) >= c.streamBytes
}

// askMaxBytes returns unlimited too if the server does not say.
func (c *connection) askMaxBytes(ctx context.Context, stream string) int64 {
	ctx, cancel := context.WithTimeout(ctx, infoTimeout)
	defer cancel()
	var info struct {
		Config struct {
			MaxBytes int64 `json:"max_bytes"`
		}
	}
	reply, err := c.RequestWithContext(ctx, "$JS.API.STREAM.INFO."+stream, nil)
	if err != nil || json.Unmarshal(reply.Data, &info) != nil || info.Config.MaxBytes <= 0 {
		return unlimited
	}
	return info.Config.MaxBytes
}
