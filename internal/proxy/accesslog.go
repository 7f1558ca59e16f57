package proxy

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

// maxLogged bounds each text that a client puts into a log line.
const maxLogged = 1024

// accessFields is what a config adds to each line.
type accessFields struct {
	headers             []string // in lower case
	query, requestBytes bool
}

func newAccessFields(cfg *config.AccessFields) *accessFields {
	if cfg == nil {
		return nil
	}
	f := &accessFields{query: cfg.Query, requestBytes: cfg.RequestBytes}
	for _, name := range cfg.Headers {
		if name = strings.ToLower(name); !slices.Contains(f.headers, name) {
			f.headers = append(f.headers, name)
		}
	}
	return f
}

// logAccess writes one line. By default it leaves out the query and all other
// headers, which is where secrets travel.
func (x *exchange) logAccess(end outcome, took time.Duration) {
	req, transaction, labels := x.req, &x.command.transaction, x.metrics
	id := x.id()
	start := len(x.text)
	x.text = req.Start.UTC().AppendFormat(x.text, time.RFC3339Nano)
	line := x.runtime.AccessLog.Info().Bytes(zerolog.TimestampFieldName, x.since(start))
	client := req.Peer.Text
	if x.client != req.Peer.Addr {
		start = len(x.text)
		x.text = x.client.AppendTo(x.text)
		client = x.since(start)
	}
	line.Str("listener", x.listenerName).Bytes("client", client).Str("http", req.Version).
		Bytes("method", clip(req.Method)).Bytes("host", clip(x.host)).Bytes("path", clip(x.path)).
		Str("route", labels.route).Str("pool", labels.pool).
		Int("status", x.status).Str("outcome", outcomes[end].label).
		Int64("bytes", x.sent).Int64("duration_us", took.Microseconds()).Bytes("request_id", clip(id))
	if transaction.Attempts > 0 {
		line.Str("endpoint", transaction.Endpoint).Int("attempts", transaction.Attempts)
	}
	if !transaction.Answered.IsZero() {
		line.Int64("head_us", transaction.Answered.Sub(req.Start).Microseconds())
	}
	if trace := traceID(x.traceparent); trace != nil {
		line.Bytes("trace_id", trace)
	}
	if x.accessFields != nil && req.Fault == nil { // or its parts are not to be trusted
		x.accessFields.add(line, x)
	}
	if text := x.errorText(end); len(text) > 0 {
		line.Bytes(zerolog.ErrorFieldName, text)
	}
	line.Msg("request")
}

func (f *accessFields) add(line *zerolog.Event, x *exchange) {
	if _, query, found := bytes.Cut(x.req.Target, []byte("?")); found && f.query {
		line.Bytes("query", clip(query))
	}
	if f.requestBytes {
		line.Int64("request_bytes", x.requestBytes())
	}
	if len(f.headers) == 0 {
		return
	}
	headers := line.CreateDict()
	for _, name := range f.headers {
		if value := x.joinedHeader(name); len(value) > 0 {
			headers.Bytes(name, clip(value))
		}
	}
	line.Dict("headers", headers)
}

// joinedHeader returns all the values of a request header, as one list. One that a filter supplies is never the client's own.
func (x *exchange) joinedHeader(name string) []byte {
	start, fields := len(x.text), x.fieldsFor([]byte(name))
	for i := range fields {
		if f := &fields[i]; wire.EqualFold(f.Name, name) && len(x.text)-start < maxLogged {
			if len(x.text) > start {
				x.text = append(x.text, ", "...)
			}
			x.text = append(x.text, clip(f.Value)...)
		}
	}
	return x.since(start)
}

// requestBytes is the body's stated length or, if it has none, what gw has read of it.
func (x *exchange) requestBytes() int64 {
	if upload := &x.body.upload; x.req.Length == wire.Unknown && x.route != nil && x.req.Upload == wire.Upload(upload) {
		return upload.received
	}
	return max(x.req.Length, 0)
}

func clip(text []byte) []byte { return text[:min(len(text), maxLogged)] }
