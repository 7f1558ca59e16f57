package natssink

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gw/gw/internal/signal/sink"
)

const (
	// What a stream counts beside a message's subject, headers and data.
	fileFraming, memoryFraming = 34, 16
	// infoTimeout ends the wait of a user who may not ask, and so gets no reply.
	infoTimeout = time.Second
	unlimited   = math.MaxInt64
)

// neverFits reports whether a signal alone would fill a stream. One with
// `discard: new` calls itself full for such a signal, even when it is empty.
func (c *client) neverFits(ctx context.Context, s *sink.Signal, stream string) bool {
	if c.streamBytes == 0 {
		c.streamBytes = c.conn.askMaxBytes(ctx, stream, c.cfg.Subject)
	}
	c.text = appendID(c.text[:0], s)
	return int64(len(c.cfg.Subject)+headerFraming+len(c.text)+len(s.Data)) >= c.streamBytes
}

// streamConfig is the part of a stream's settings that decides what fits.
type streamConfig struct {
	MaxBytes  int64 `json:"max_bytes"`
	Storage   string
	Subjects  []string
	Transform *struct{} `json:"subject_transform"`
}

// askMaxBytes returns the limit less the framing of one message, or unlimited if that is not sure.
// For a subject that is imported from another account, a stream that only has the same name replies.
func (c *connection) askMaxBytes(ctx context.Context, stream, subject string) int64 {
	ctx, cancel := context.WithTimeout(ctx, infoTimeout)
	defer cancel()
	var info struct{ Config streamConfig }
	reply, err := c.RequestWithContext(ctx, "$JS.API.STREAM.INFO."+stream, nil)
	if err != nil || json.Unmarshal(reply.Data, &info) != nil {
		return unlimited
	}
	cfg := info.Config
	takesSubject := slices.ContainsFunc(cfg.Subjects, func(pattern string) bool { return matches(pattern, subject) })
	switch {
	case cfg.MaxBytes <= 0, cfg.Transform != nil, !takesSubject:
		return unlimited
	case cfg.Storage == "memory":
		return cfg.MaxBytes - memoryFraming
	}
	return cfg.MaxBytes - fileFraming
}

// matches reports whether a subject fits a pattern, in which * is one token and > the rest.
func matches(pattern, subject string) bool {
	wanted, tokens := strings.Split(pattern, "."), strings.Split(subject, ".")
	if last := len(wanted) - 1; wanted[last] == ">" && len(tokens) > last {
		wanted, tokens = wanted[:last], tokens[:last]
	}
	return slices.EqualFunc(wanted, tokens, func(want, token string) bool { return want == "*" || want == token })
}
