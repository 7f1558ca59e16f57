package queue

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
)

func to(origin string) Submission { return Submission{Origin: []byte(origin)} }

func TestRequestIsTakenWholeOrRefusedWhole(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{QueueCapacity: 3, QueueBytes: 4096, MaxOrigins: 1}, request.hang)
		f.send(to("a:1"), 0, 1)
		f.send(Submission{}, 0)
		f.after(0)
		want(t, "past the capacity", f.try(to("a:1"), 2, 3), errCapacity)
		want(t, "never fits by count", f.try(to("a:1"), 2, 3, 4, 5), errOverCapacity)
		want(t, "past the bytes", f.try(Submission{Signals: [][]byte{make([]byte, 3584)}}), errQueueBytes)
		want(t, "never fits by size", f.try(Submission{Signals: [][]byte{make([]byte, 4096)}}), errOverQueueBytes)
		want(t, "second origin", f.try(to("b:1"), 2), errOrigins)
		f.Reject(Forbidden)
		want(t, "dropped", f.closeWithin(0), 3)
		want(t, "after Close", f.try(to("a:1"), 2), ErrClosed)
		want(t, "rejected", fmt.Sprint(f.Status().Rejected),
			"map[buffer_full:0 closed:1 forbidden:1 invalid:0 malformed:0 queue_full:3 too_large:5 too_many_origins:1 too_slow:0 unstored:0 unsupported:0]")
	})
}

func TestSmallBatchIsNotChargedForAnEarlierLargeOne(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{}, slow(ms))
		f.send(Submission{Signals: slices.Repeat([][]byte{make([]byte, 100<<10)}, 2)})
		f.after(ms)
		f.send(Submission{}, 0, 1)
		f.after(0)
		want(t, "bytes", f.Status().Bytes, 2*costOf(7)+int64(len(`[{"n":0},{"n":1}]`)))
	})
}

func TestStuckOriginsLeaveRoomForAnother(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{QueueBytes: 1 << 20, Origins: []string{"pool"}}, func(r request) response {
			if r.origin != "well:1" {
				return r.hang()
			}
			return response{Status: 204}
		})
		for i := range 3 {
			for f.try(to(fmt.Sprint("stuck:", i)), 0) == nil {
				f.after(0)
			}
		}
		f.send(to("well:1"), numbers(0, 64)...)
		f.after(0)
		f.wantTook(numbers(0, 64)...)
	})
}

func TestSendersAreBoundedAndABurstIsGivenBack(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const origins = 100
		f := start(t, config.Signal{MaxBatch: 1, MaxOrigins: origins}, slow(time.Second))
		for i := range origins {
			f.send(Submission{Origin: fmt.Append(nil, "node:", i), Signals: slices.Repeat([][]byte{make([]byte, 2000)}, 16)})
		}
		want(t, "requests at a time", len(f.after(time.Second)), origins+maxExtraSenders+16)
		f.after(30 * time.Second)
		want(t, "origins before idle_timeout", f.Status().Origins, origins)
		f.mu.Lock()
		want(t, "extra senders", f.extraSenders, 0)
		atMost(t, "spare bytes", f.store.spare, 1<<20)
		want(t, "senders", len(f.senders), 0)
		f.mu.Unlock()
		f.after(time.Minute)
		want(t, "origins after it", f.Status().Origins, 0)

		f.send(to("new:1"), 1)
		f.after(2 * time.Minute)
		want(t, "delivered", f.Status().Delivered, origins*16+1)
		want(t, "origins after a rest", f.Status().Origins, 0)
	})
}

func TestCostCoversTheMemoryOfASignal(t *testing.T) {
	atMost(t, "size of the struct", unsafe.Sizeof(signal{}), overhead)
	sizes := map[int]int{}
	for n := range 70000 {
		class, size := classOf(n)
		again, _ := classOf(size)
		if other, seen := sizes[class]; size < n || size > max(64, n+n/4) || again != class || seen && other != size {
			t.Fatalf("%d bytes: class %d of size %d", n, class, size)
		}
		sizes[class] = size
	}
}

func TestReloadRedirectsAndResizesWhatIsQueued(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{Concurrency: 1}, always(0))
		f.send(Submission{}, numbers(0, 100)...)
		f.after(time.Second)
		f.Apply(f.settingsFor(config.Signal{Concurrency: 1, MaxBatch: 5}, refuseIf(500, func(r request) bool { return len(r.numbers) > 5 })))
		f.after(time.Second)
		f.wantTook(numbers(0, 100)...)
	})
}

func TestOnlyANewReceiverEndsARetryAfter(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{}, func(request) response { return response{Status: 503, RetryAfter: time.Hour} })
		f.send(Submission{}, 1)
		f.after(time.Second)
		next := f.settingsFor(config.Signal{}, always(204))
		f.Apply(next)
		want(t, "requests to the same receiver", len(f.after(time.Second)), 0)
		next.Receiver = "another"
		f.Apply(next)
		f.after(0)
		f.wantTook(1)
	})
}

func TestCloseGivesUpOnceForAllCallers(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{Concurrency: 1, MaxBatch: 2}, request.hang)
		f.send(Submission{}, numbers(0, 7)...)
		var callers sync.WaitGroup
		for _, d := range []time.Duration{time.Second + ms, time.Hour} {
			callers.Go(func() { want(t, "dropped", f.closeWithin(d), 7) })
		}
		callers.Wait()
		want(t, "returned at", f.now(), time.Second+ms)
		want(t, "closed", f.Status().Dropped["closed"], 7)
	})
}

func TestReceipts(t *testing.T) {
	for name, tc := range map[string]struct {
		respond func(request) response
		ns      []int
		gone    bool
		fate    Fate
		at      time.Duration
	}{
		"delivered":   {slow(300 * ms), []int{1, 2}, false, Delivered, 300 * ms},
		"empty":       {always(204), nil, false, Delivered, 0},
		"one refused": {refuseIf(422, func(r request) bool { return slices.Contains(r.numbers, 1) }), []int{1, 2}, false, Dropped, 0},
		"late":        {slow(2 * time.Second), []int{1}, false, Expired, 600 * ms},
		"abandoned":   {slow(500 * ms), []int{1}, true, Abandoned, 0},
	} {
		bubble(t, func(t *testing.T) {
			f := start(t, config.Signal{}, tc.respond)
			r := NewReceipt()
			f.send(Submission{Receipt: r, TTL: 600 * ms}, tc.ns...)
			want(t, name, r.Wait(closedIf(tc.gone)), tc.fate)
			want(t, name+" at", f.now(), tc.at)
		})
	}
}

func TestFirstAndEveryHundredthDropOfAnOriginWarn(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var log bytes.Buffer
		f := &fixture{t: t}
		f.Queue = New("events", f.settingsFor(config.Signal{}, always(500)), zerolog.New(zerolog.SyncWriter(&log)), nil)
		f.send(to("a:1"), numbers(0, 250)...)
		f.send(to("b:1"), 0)
		f.after(ms)
		f.closeWithin(0)
		want(t, "warnings", strings.Count(log.String(), `"warn"`), 4)
		want(t, "debug lines", strings.Count(log.String(), `"debug"`), 247)
	})
}
