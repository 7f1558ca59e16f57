package proxy

import (
	"net/http"
	"time"

	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/observe/tracing"
)

// requestTracing is a config's `tracing`.
type requestTracing struct {
	sampler tracing.Sampler
	tracer  *tracing.Tracer // set when the config is put in force
}

// tracing returns nil if no request is traced.
func (b *builder) tracing() *requestTracing {
	if b.cfg.Tracing == nil || tracing.Disabled() {
		return nil
	}
	settings, err := tracing.Read(b.cfg.Tracing)
	b.faults.Add("tracing", err)
	b.privateFiles().add(settings.Files)
	t, runtime := &requestTracing{sampler: settings.Sampler}, b.runtime
	lifecycle.Declare(b.parts, lifecycle.Part[*tracing.Tracer]{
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
func (t *requestTracing) sample(x *exchange) {
	parent := x.traceparent
	if traceID(parent) == nil {
		parent = nil
	}
	sampled := t.sampler.Draw()
	if t.sampler.FollowsParent && x.trusted && parent != nil {
		sampled = isSampled(parent)
	}
	if sampled {
		x.span = t.tracer.Start(&x.req.Request, parent, x.req.Start)
		x.traceparent = x.span.Traceparent()
	}
}

func (x *exchange) endSpan(end outcome, took time.Duration) {
	r := tracing.Result{
		Host: x.host, Path: x.path, RequestID: x.id(),
		Scheme: string(x.ownScheme().Value), Version: x.req.Version, Client: x.client.String(),
		Route: x.metrics.route, Pool: x.metrics.pool,
		Outcome: outcomes[end].label, Error: string(x.errorText(end)),
		Status: x.status, GRPCStatus: int(x.command.transaction.GRPCStatus),
		Failed: x.status >= http.StatusInternalServerError || end == cut || end == panicked,
	}
	if x.route != nil {
		r.RoutePath = x.route.cfg.Path
	}
	x.span.End(&r, x.req.Start.Add(took))
}
