package tracing

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
)

// maxText bounds each text of a client's in a span, and so the queue's memory.
const maxText = 1024

var (
	traceparent = wire.NewField("Traceparent", "")
	tracestate  = []byte("tracestate")

	knownMethods = []string{"GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH", "QUERY"}
)

// Span is that of one request. Its attributes follow OpenTelemetry's conventions for HTTP.
type Span struct {
	tracer    trace.Tracer
	ctx       context.Context
	method    attribute.KeyValue
	name      string
	continues bool // the client's trace
}

// Result is what a request's span says of it.
type Result struct {
	Host, Path, RequestID   []byte
	Scheme, Version, Client string
	Route, RoutePath, Pool  string
	Outcome, Error          string
	Status, GRPCStatus      int
	Failed                  bool
}

// Start begins the span of a request. parent is a valid traceparent, or empty.
func (t *Tracer) Start(req *wire.Request, parent []byte, start time.Time) *Span {
	s := &Span{tracer: t.tracer, name: string(req.Method)}
	s.method = attribute.String("http.request.method", s.name)
	if !slices.Contains(knownMethods, s.name) {
		s.name, s.method.Value = "HTTP", attribute.StringValue("_OTHER")
	}
	state, _ := req.Fields.Named(tracestate)
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": string(parent), "tracestate": text(state)})
	s.continues = trace.SpanContextFromContext(ctx).IsValid()
	s.ctx, _ = t.tracer.Start(ctx, s.name, trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(start), trace.WithAttributes(s.method))
	return s
}

// Traceparent names the span as a parent.
func (s *Span) Traceparent() []byte { return traceparentOf(s.ctx) }

func traceparentOf(ctx context.Context) []byte {
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, fields)
	return []byte(fields["traceparent"])
}

// PassOn puts the span's context in place of the client's.
func (s *Span) PassOn(fields wire.Fields) wire.Fields {
	if !s.continues {
		fields = fields.WithoutName(tracestate) // it belongs to another trace
	}
	return append(fields.Without(wire.Traceparent), traceparent.With(s.Traceparent()))
}

// End ends the span.
func (s *Span) End(r *Result, now time.Time) {
	span := trace.SpanFromContext(s.ctx)
	span.SetAttributes(addressAttributes(text(r.Host))...)
	span.SetAttributes(
		attribute.String("url.scheme", r.Scheme), attribute.String("url.path", text(r.Path)),
		attribute.String("network.protocol.version", r.Version), attribute.String("client.address", r.Client),
		attribute.Int("http.response.status_code", r.Status),
		attribute.String("gw.route", r.Route), attribute.String("gw.pool", r.Pool),
		attribute.String("gw.outcome", r.Outcome), attribute.String("gw.request_id", text(r.RequestID)))
	if r.RoutePath != "" {
		span.SetName(s.name + " " + text(r.RoutePath))
		span.SetAttributes(attribute.String("http.route", text(r.RoutePath)))
	}
	if r.GRPCStatus != 0 {
		span.SetAttributes(attribute.Int("gw.grpc_status", r.GRPCStatus))
	}
	if r.Error != "" {
		span.SetAttributes(attribute.String("gw.error", text(r.Error)))
	}
	if r.Failed {
		fail(span, r.Status, r.Error)
	}
	span.End(trace.WithTimestamp(now))
}

// Attempt implements upstream.Tracer.
func (s *Span) Attempt(req *wire.Request, endpoint string, earlier int) (end func(status int, err error)) {
	ctx, span := s.tracer.Start(s.ctx, s.name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(s.method))
	span.SetAttributes(addressAttributes(text(endpoint))...)
	if earlier > 0 {
		span.SetAttributes(attribute.Int("http.request.resend_count", earlier))
	}
	if req.Fields.Has(wire.Traceparent) { // or the route removes it
		// A copy, since a hedge reads the same fields.
		req.Fields = append(slices.Clone(req.Fields).Without(wire.Traceparent), traceparent.With(traceparentOf(ctx)))
	}
	return func(status int, err error) {
		defer span.End()
		if err != nil {
			fail(span, 0, err.Error())
			return
		}
		span.SetAttributes(attribute.Int("http.response.status_code", status))
		if status >= http.StatusBadRequest {
			fail(span, status, "")
		}
	}
}

func fail(span trace.Span, status int, cause string) {
	kind := "_OTHER"
	if status >= http.StatusBadRequest {
		kind = strconv.Itoa(status)
	}
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, text(cause))
}

func addressAttributes(address string) []attribute.KeyValue {
	_, digits := netaddr.CutPort(address)
	port, ok := netaddr.ParsePort(digits)
	if !ok {
		return []attribute.KeyValue{attribute.String("server.address", address)}
	}
	return []attribute.KeyValue{attribute.String("server.address", netaddr.Hostname(address)), attribute.Int("server.port", int(port))}
}

// text makes valid UTF-8: protobuf refuses a whole batch for one string that is not.
func text[T string | []byte](raw T) string {
	return strings.ToValidUTF8(string(raw[:min(len(raw), maxText)]), "\uFFFD")
}
