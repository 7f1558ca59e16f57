package queue

import (
	"context"
	"io"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

func slow(d time.Duration) func(request) response {
	return func(request) response { time.Sleep(d); return response{Status: 204} }
}

func refuseIf(status int, bad func(request) bool) func(request) response {
	return func(r request) response {
		if bad(r) {
			return response{Status: status}
		}
		return response{Status: 204}
	}
}

func TestLoneSignalLeavesAtOnceAndABacklogInBatches(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{Concurrency: 1, MaxBatch: 3}, slow(10*ms))
		f.send(Submission{}, 0)
		f.after(ms)
		f.send(Submission{}, 1, 2, 3, 4)
		seen := f.after(time.Second)
		want(t, "first left at", seen[0].at, 0)
		want(t, "bodies", seen[0].body+seen[1].body+seen[2].body, `{"n":0}[{"n":1},{"n":2},{"n":3}]{"n":4}`)
	})
}

func TestSecondSenderStartsForASlowReceiverOrABacklog(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{Concurrency: 3, MaxBatch: 2}, slow(time.Second))
		for _, ns := range [][]int{{0}, {1}, {2, 3}, {4}} {
			f.send(Submission{}, ns...)
			time.Sleep(10 * ms)
		}
		var left []time.Duration
		for _, r := range f.after(3 * time.Second) {
			left = append(left, r.at)
		}
		if want := []time.Duration{0, 10*ms + secondSenderDelay, 20 * ms, time.Second}; !slices.Equal(left, want) {
			t.Errorf("batches left at %v, want %v", left, want)
		}
	})
}

func TestLingerEndsForAFullBatchAShortDeadlineOrClose(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{Linger: time.Second, MaxBatch: 3}, always(204))
		f.send(Submission{}, 0)
		want(t, "early requests", len(f.after(999*ms)), 0)
		f.send(Submission{}, 1)
		want(t, "batch after the linger", len(f.after(ms)[0].numbers), 2)
		f.send(Submission{}, 2, 3, 4, 5)
		want(t, "full batches", len(f.after(0)), 1)
		f.send(Submission{TTL: 100 * ms}, 6)
		want(t, "batches at half the short ttl", len(f.after(50*ms)), 1)
		f.send(Submission{}, 7)
		want(t, "dropped", f.closeWithin(ms), 0)
		f.wantTook(numbers(0, 8)...)
	})
}

func TestRetriesBackOffAndKeepOrder(t *testing.T) {
	bubble(t, func(t *testing.T) {
		responses := []response{{Err: io.EOF}, {Status: 503}, {Status: 429, RetryAfter: 2 * time.Second}, {Status: 200}, {Status: 200}}
		f := start(t, config.Signal{Concurrency: 1}, func(request) (a response) {
			a, responses = responses[0], responses[1:]
			return a
		})
		f.send(Submission{}, 0, 1)
		seen := f.after(ms)
		f.send(Submission{}, 2)
		want(t, "retrying", f.Status().Retrying, 2)
		seen = append(seen, f.after(5*time.Second)...)
		for i, most := range []time.Duration{50 * ms, 100 * ms} {
			if gap := seen[i+1].at - seen[i].at; gap < most/2 || gap > most {
				t.Errorf("wait %d was %v", i, gap)
			}
		}
		want(t, "wait for Retry-After", seen[3].at-seen[2].at, 2*time.Second)
		want(t, "retries", f.Status().Retries, 3)
		f.wantTook(0, 1, 2)
	})
}

func TestDropReasons(t *testing.T) {
	for reason, tc := range map[string]struct {
		resp     response
		requests int
	}{
		"refused": {response{Status: 500}, 1},
		"failed":  {response{Status: 503}, 3},
		"expired": {response{Status: 429, RetryAfter: time.Hour}, 1},
	} {
		bubble(t, func(t *testing.T) {
			f := start(t, config.Signal{MaxAttempts: 3, TTL: time.Second}, func(request) response { return tc.resp })
			f.send(Submission{}, 0, 1)
			want(t, reason+" requests", len(f.after(time.Second)), tc.requests)
			want(t, reason, f.Status().Dropped[reason], 2)
		})
	}
}

func TestExpiryBehindAStuckRequest(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{Concurrency: 1}, slow(time.Second))
		f.send(Submission{}, 0)
		f.after(0)
		f.send(Submission{TTL: 5 * time.Second}, 1)
		f.send(Submission{TTL: 50 * ms}, 2)
		f.send(Submission{TTL: time.Hour}, 3)
		f.after(sweepEvery)
		want(t, "expired while waiting", f.Status().Dropped["expired"], 1)
		want(t, "deadline of the second batch", f.after(3 * time.Second)[1].deadline, 30*time.Second)
		f.wantTook(0, 1, 3)
	})
}

func TestBadSignalCostsOnlyItself(t *testing.T) {
	for _, status := range []int{400, 413, 422} {
		bubble(t, func(t *testing.T) {
			f := start(t, config.Signal{MaxAttempts: 1}, refuseIf(status, func(r request) bool { return slices.Contains(r.numbers, 3) }))
			f.send(Submission{}, numbers(0, 64)...)
			atMost(t, "requests that find it", len(f.after(ms)), 13)
			f.send(Submission{}, numbers(64, 128)...)
			want(t, "requests afterwards", len(f.after(ms)), 1)
			f.wantTook(slices.Delete(numbers(0, 128), 3, 4)...)
		})
	}
}

func TestReceiverOfSinglesIsRememberedEvenWithABadSignal(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{Concurrency: 1}, refuseIf(400, func(r request) bool { return r.body[0] == '[' || r.numbers[0] == 0 }))
		f.send(Submission{}, numbers(0, 16)...)
		f.after(ms)
		f.send(Submission{}, numbers(16, 26)...)
		want(t, "requests", len(f.after(ms)), 10)
		f.wantTook(numbers(1, 26)...)
	})
}

func TestOneStrayRefusalDoesNotEndBatching(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{}, refuseIf(400, func(r request) bool { return slices.Equal(r.numbers, []int{2, 3}) }))
		for i, requests := range []int{1, 3, 1} {
			f.send(Submission{}, 2*i, 2*i+1)
			want(t, "requests", len(f.after(ms)), requests)
		}
	})
}

func TestTooLargeLowersTheBatchSizeForAWhile(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{Concurrency: 1}, refuseIf(413, func(r request) bool { return len(r.body) > 100 }))
		f.send(Submission{}, numbers(100, 164)...)
		f.after(ms)
		f.send(Submission{}, numbers(164, 228)...)
		want(t, "requests of 8 signals", len(f.after(30*time.Second)), 8)
		f.wantTook(numbers(100, 228)...)
		f.send(Submission{}, numbers(300, 364)...)
		want(t, "first batch later", len(f.after(ms)[0].numbers), 64)
	})
}

func TestEnvelope(t *testing.T) {
	bubble(t, func(t *testing.T) {
		cfg := config.Signal{Envelope: &config.Envelope{Headers: []string{"Absent", "User-Agent", "X-Tag"}}}
		f := start(t, cfg, always(204))
		f.send(Submission{
			Signals: [][]byte{[]byte("{\r\n\"a\":\"\\n\"\n}"), []byte("{}")},
			Client:  netip.MustParseAddr("::ffff:192.0.2.1"),
			Fields:  wire.Fields{wire.NewField("x-tag", "a"), wire.NewField("USER-AGENT", "\"}\xff"), wire.NewField("X-Tag", "b"), wire.NewField("Cookie", "c")},
		})
		const head = `{"received":"2000-01-01T00:00:00.000Z","client":"192.0.2.1","headers":{"user-agent":"\"}` + "\ufffd" + `","x-tag":"a, b"},"signal":`
		want(t, "body", f.after(0)[0].body, "["+head+"{\r\n\"a\":\"\\n\"\n}},"+head+"{}}]")
	})
}

func TestOrderHoldsWhenOneBatchAtATimeTakesThePlaceOfKeys(t *testing.T) {
	bubble(t, func(t *testing.T) {
		respond := refuseIf(503, func(r request) bool { return r.numbers[0] == 1 && r.at < 2*time.Second })
		f := start(t, config.Signal{Key: "/user"}, respond)
		f.send(Submission{}, 1)
		f.after(time.Second)
		f.Apply(f.settingsFor(config.Signal{Concurrency: 1}, respond))
		f.send(Submission{}, 2)
		f.after(5 * time.Second)
		f.wantTook(1, 2)
	})
}

func TestEndOfTheTTLDoesNotHideWhyTheSinkFails(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{TTL: time.Second}, func(r request) response {
			if r.at == 0 {
				return response{Status: 503}
			}
			r.hang()
			return response{Err: context.DeadlineExceeded}
		})
		f.send(Submission{}, 1)
		f.after(2 * time.Second)
		st := f.Status()
		want(t, "the causes", st.SinkFailure.Cause+", "+st.DropCause, "answered 503, answered 503")
	})
}
