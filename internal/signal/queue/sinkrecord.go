package queue

import (
	"time"

	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/signal/sink"
)

// sinkRecord remembers the last batch of which the sink took nothing. The queue's lock guards it.
type sinkRecord struct {
	cause *sink.Cause
	last  time.Time
	since time.Time // zero once the sink has taken a signal
}

func (r *sinkRecord) note(delivered bool, cause *sink.Cause) {
	if delivered {
		r.since = time.Time{}
		return
	}
	r.cause, r.last = cause, time.Now()
	if r.since.IsZero() {
		r.since = r.last
	}
}

func (r *sinkRecord) failure() status.SinkFailure {
	return status.SinkFailure{Cause: r.cause.String(), Last: r.last, Since: r.since}
}
