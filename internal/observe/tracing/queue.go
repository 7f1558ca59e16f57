package tracing

import (
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// queue stands before the SDK's, which drops a span without a word. It lets no more
// spans wait than that one holds, and counts the rest.
type queue struct {
	sdktrace.SpanProcessor
	size    int64
	log     zerolog.Logger
	waiting atomic.Int64 // until their upload begins

	overflowed, notTaken atomic.Uint64
	warnedAt             atomic.Int64 // in Unix minutes
}

// OnEnd implements sdktrace.SpanProcessor.
func (q *queue) OnEnd(span sdktrace.ReadOnlySpan) {
	if q.waiting.Add(1) <= q.size {
		q.SpanProcessor.OnEnd(span)
		return
	}
	q.waiting.Add(-1)
	dropped := q.overflowed.Add(1)
	minute := time.Now().Unix() / 60
	if q.warnedAt.Swap(minute) != minute {
		q.log.Warn().Uint64("total", dropped).Msg("spans are dropped, since they come faster than the collector takes them; lower tracing.sample")
	}
}
