package queue

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/signal/sink"
)

func TestSinkRecordKeepsTheStartOfAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r sinkRecord
		start := time.Now()
		r.note(false, &sink.Cause{Err: errors.New("refused")})
		time.Sleep(time.Second)
		r.note(false, &sink.Cause{Code: 401})
		if got, want := r.failure(), (status.SinkFailure{Cause: "answered 401", Last: time.Now(), Since: start}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		r.note(true, nil)
		if got, want := r.failure(), (status.SinkFailure{Cause: "answered 401", Last: time.Now()}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
