//go:build !race

package queue

import (
	"context"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

func startBare(t testing.TB, cfg config.Signal) *Queue {
	cfg.Ack = "queued"
	setDefaults(&cfg)
	q := New("events", Settings{Signal: cfg, Sink: takesAll}, zerolog.Nop(), nil)
	t.Cleanup(func() { q.Close(context.Background()) })
	return q
}

func TestSignalsAllocateNothingUpToDelivery(t *testing.T) {
	origins, origin := someOrigins(t), make([]byte, 0, 64)
	for header, cfg := range map[string]config.Signal{
		"10.1.2.3:9000":  {},
		"Member:80":      {Envelope: &config.Envelope{Headers: []string{"Referer"}}},
		"[fd00::7]:9000": {Key: "/user", Linger: time.Microsecond},
	} {
		q, sent := startBare(t, cfg), []byte(header)
		s := Submission{
			Signals: slices.Repeat([][]byte{make([]byte, 230)}, 65), // a full batch and a lone signal
			Client:  netip.IPv6Loopback(),
			Fields:  wire.Fields{wire.NewField("Referer", "x")},
		}
		want(t, header, testing.AllocsPerRun(200, func() {
			s.Origin, _ = origins.Allow(origin, sent, inPool)
			s.Now, s.Receipt = time.Now(), NewReceipt()
			if q.Submit(&s) != nil || s.Receipt.Wait(nil) != Delivered {
				t.Fatal("not delivered")
			}
		}), 0)
	}
}

func TestFullQueueTakesNoMoreHeapThanQueueBytes(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	const limit = 8 << 20
	for _, size := range []int{2, 230, 33000} {
		f := start(t, config.Signal{QueueBytes: limit, QueueCapacity: 1 << 30, Linger: time.Hour, MaxBatch: 1 << 30, MaxBatchBytes: 1 << 30}, always(500))
		before := heap()
		for s := (Submission{Signals: [][]byte{make([]byte, size)}}); ; {
			if f.try(s) != nil {
				break
			}
		}
		if grown := heap() - before; grown > limit+limit/16 {
			t.Errorf("signals of %d bytes took %d", size, grown)
		}
		f.closeWithin(0)
	}
}

// BenchmarkSubmit includes batching and settling, as 64 busy connections drive them.
func BenchmarkSubmit(b *testing.B) {
	q := startBare(b, config.Signal{QueueCapacity: 1 << 30, QueueBytes: 1 << 30})
	s := Submission{Signals: [][]byte{make([]byte, 230)}, Now: time.Now()}
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		if err := q.Submit(&s); err != nil {
			b.Fatal(err)
		}
		if i%64 == 0 {
			runtime.Gosched()
			s.Now = time.Now()
		}
	}
}
