// Package tracing makes OpenTelemetry spans, and sends them to a collector in
// the background. Only requests that are sampled reach it.
package tracing

import (
	"context"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/gw/gw/internal/observe/status"
)

// flushTime is the most that a collector can add to a drain.
const flushTime = 2 * time.Second

// Tracer holds ended spans in a bounded queue, and drops those that do not fit.
// It sets none of OpenTelemetry's globals, which an embedding program may use.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
	queue    *queue
	abort    context.CancelFunc
}

// Open starts a Tracer. It connects only once it has spans.
func Open(s *Settings, log zerolog.Logger) (*Tracer, error) {
	closed, abort := context.WithCancel(context.Background())
	q := &queue{size: int64(s.queueSize), log: log}
	exporter, err := otlptrace.New(closed, newCollector(closed, s, q, log))
	if err != nil {
		abort()
		return nil, err
	}
	service, err := resource.New(closed,
		resource.WithAttributes(attribute.String("service.name", "gw")), resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		log.Warn().Err(err).Msg("spans lack some resource attributes")
	}
	q.SpanProcessor = sdktrace.NewBatchSpanProcessor(exporter, sdktrace.WithMaxQueueSize(s.queueSize))
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(q), sdktrace.WithResource(service), sdktrace.WithSampler(sdktrace.AlwaysSample()))
	return &Tracer{provider: provider, tracer: provider.Tracer("github.com/gw/gw"), queue: q, abort: abort}, nil
}

// Dropped counts the spans that did not fit the queue, or that the collector did not take.
func (t *Tracer) Dropped() status.SpansDropped {
	return status.SpansDropped{QueueFull: t.queue.overflowed.Load(), NotTaken: t.queue.notTaken.Load()}
}

// Close sends the spans that are queued, until flushTime or the deadline ends.
func (t *Tracer) Close(deadline context.Context) {
	defer t.abort()
	defer time.AfterFunc(flushTime, t.abort).Stop()
	defer context.AfterFunc(deadline, t.abort)()
	_ = t.provider.Shutdown(context.Background()) // collector has logged any failure
}
