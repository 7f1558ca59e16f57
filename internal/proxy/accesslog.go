package proxy

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

// maxLogged bounds each text that a client puts into a log line.
const maxLogged = 1024

// accessFields is what a config adds to each line.
type accessFields struct {
	headers             []loggedHeader
	query, requestBytes bool
}

// loggedHeader has a name in lower case, in both forms, since a conversion would allocate.
type loggedHeader struct {
	key  string
	name []byte
}

func newAccessFields(cfg *config.AccessFields) *accessFields {
	if cfg == nil {
		return nil
	}
	f := &accessFields{query: cfg.Query, requestBytes: cfg.RequestBytes}
	for _, name := range cfg.Headers {
		key := strings.ToLower(name)
		if !slices.ContainsFunc(f.headers, func(h loggedHeader) bool { return h.key == key }) {
			f.headers = append(f.headers, loggedHeader{key, []byte(key)})
		}
	}
	return f
}

// logAccess writes one line. By default it leaves out the query and all other
// headers, which is where secrets travel.
func (x *request) logAccess(end exchange.Outcome, took time.Duration) {
	req, transaction, labels := x.Req, &x.Command.Transaction, x.Metrics
	id := x.ID()
	start := len(x.Text)
	x.Text = req.Start.UTC().AppendFormat(x.Text, time.RFC3339Nano)
	line := x.runtime.AccessLog.Info().Bytes(zerolog.TimestampFieldName, x.Since(start))
	client := req.Peer.Text
	if x.Client != req.Peer.Addr {
		start = len(x.Text)
		x.Text = x.Client.AppendTo(x.Text)
		client = x.Since(start)
	}
	line.Str("listener", x.listenerName).Bytes("client", client).Str("http", req.Version).
		Bytes("method", clip(req.Method)).Bytes("host", clip(x.Host)).Bytes("path", clip(x.Path)).
		Str("route", labels.Route).Str("pool", labels.Pool).
		Int("status", x.Status).Str("outcome", end.String()).
		Int64("bytes", x.sent).Int64("duration_us", took.Microseconds()).Bytes("request_id", clip(id))
	if transaction.Attempts > 0 {
		line.Str("endpoint", transaction.Endpoint).Int("attempts", transaction.Attempts)
	}
	if !transaction.Answered.IsZero() {
		line.Int64("head_us", transaction.Answered.Sub(req.Start).Microseconds())
	}
	if trace := traceID(x.Traceparent); trace != nil {
		line.Bytes("trace_id", trace)
	}
	if x.accessFields != nil && req.Fault == nil { // or its parts are not to be trusted
		x.accessFields.add(line, x)
	}
	if text := x.ErrorText(end); len(text) > 0 {
		line.Bytes(zerolog.ErrorFieldName, text)
	}
	line.Msg("request")
}

func (f *accessFields) add(line *zerolog.Event, x *request) {
	if _, query, found := bytes.Cut(x.Req.Target, []byte("?")); found && f.query {
		line.Bytes("query", clip(query))
	}
	if f.requestBytes {
		line.Int64("request_bytes", x.RequestBytes())
	}
	if len(f.headers) == 0 {
		return
	}
	headers := line.CreateDict()
	for _, h := range f.headers {
		if value := x.joinedHeader(h.name); len(value) > 0 {
			headers.Bytes(h.key, clip(value))
		}
	}
	line.Dict("headers", headers)
}

// joinedHeader returns all the values of a request header, as one list. One that a filter supplies is never the client's own.
func (x *request) joinedHeader(name []byte) []byte {
	start, fields := len(x.Text), x.Req.Fields
	if x.route != nil {
		fields = x.route.Rewrite.FieldsFor(&x.Exchange, name)
	}
	for i := range fields {
		if f := &fields[i]; wire.EqualFold(f.Name, name) && len(x.Text)-start < maxLogged {
			if len(x.Text) > start {
				x.Text = append(x.Text, ", "...)
			}
			x.Text = append(x.Text, clip(f.Value)...)
		}
	}
	return x.Since(start)
}

func clip(text []byte) []byte { return text[:min(len(text), maxLogged)] }
