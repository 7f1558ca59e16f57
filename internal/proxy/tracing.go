package proxy

import (
	"net/http"
	"time"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/observe/tracing"
	"github.com/gw/gw/internal/proxy/rewrite"
)

// requestTracing is a config's `tracing`.
type requestTracing struct {
	sampler tracing.Sampler
	tracer  *tracing.Tracer // set when the config is put in force
}

// newTracing returns nil if no request is traced.
func newTracing(b *action.Builder) *requestTracing {
	if b.Config.Tracing == nil || tracing.Disabled() {
		return nil
	}
	settings, err := tracing.Read(b.Config.Tracing)
	b.Faults.Add("tracing", err)
	b.PrivateFiles = append(b.PrivateFiles, settings.Files...)
	t, runtime := &requestTracing{sampler: settings.Sampler}, b.Runtime
	lifecycle.Declare(b.Parts, lifecycle.Part[*tracing.Tracer]{
		Name:   settings.URL,
		Open:   func() (*tracing.Tracer, error) { return tracing.Open(settings, runtime.Log) },
		Use:    func(tracer *tracing.Tracer) { t.tracer = tracer },
		Report: func(tracer *tracing.Tracer, s *status.Snapshot) { s.SpansDropped = tracer.Dropped() },
		Close:  func(tracer *tracing.Tracer) { tracer.Close(runtime.ShutdownDeadline) },
	})
	return t
}

// sample starts the request's span, if it is to have one. Any client can set
// the sampled flag, so by default that decides nothing.
func (t *requestTracing) sample(x *request) {
	parent := x.Traceparent
	if traceID(parent) == nil {
		parent = nil
	}
	sampled := t.sampler.Draw()
	if t.sampler.FollowsParent && x.Trusted && parent != nil {
		sampled = isSampled(parent)
	}
	if sampled {
		x.Span = t.tracer.Start(&x.Req.Request, parent, x.Req.Start)
		x.Traceparent = x.Span.Traceparent()
	}
}

func (x *request) endSpan(end exchange.Outcome, took time.Duration) {
	r := tracing.Result{
		Host: x.Host, Path: x.Path, RequestID: x.ID(),
		Scheme: string(rewrite.OwnScheme(&x.Exchange).Value), Version: x.Req.Version, Client: x.Client.String(),
		Route: x.Metrics.Route, Pool: x.Metrics.Pool,
		Outcome: end.String(), Error: string(x.ErrorText(end)),
		Status: x.Status, GRPCStatus: int(x.Command.Transaction.GRPCStatus),
		Failed: x.Status >= http.StatusInternalServerError || end == exchange.Cut || end == exchange.Panicked,
	}
	if x.route != nil {
		r.RoutePath = x.route.Config.Path
	}
	x.Span.End(&r, x.Req.Start.Add(took))
}
