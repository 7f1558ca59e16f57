package filters

import (
	"fmt"
	"math"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

// allowed makes 100 requests at once and counts those that pass.
func allowed(l *limiter, client string, fs wire.Fields, now time.Time) (n int) {
	for range 100 {
		if _, ok := l.allow(l.key(ip(client), clientValue(new(State), fs, "X-Key")), now); ok {
			n++
		}
	}
	return n
}

func TestBurstThenSteadyRate(t *testing.T) {
	l, now := newLimiter(config.RateLimit{Requests: 10, Per: time.Second, Burst: 3, MaxClients: 64}), time.Now()
	for _, step := range []struct {
		after time.Duration
		want  int
	}{{0, 3}, {99 * time.Millisecond, 0}, {time.Millisecond, 1}, {200 * time.Millisecond, 2}, {time.Hour, 3}} {
		now = now.Add(step.after)
		if got := allowed(l, "192.0.2.1", nil, now); got != step.want {
			t.Errorf("after %v: %d passed, want %d", step.after, got, step.want)
		}
	}
	if wait, _ := l.allow(l.key(ip("192.0.2.1"), nil), now.Add(30*time.Millisecond)); wait != 70*time.Millisecond {
		t.Errorf("wait %v, want 70ms", wait)
	}
}

func TestWhoSharesALimit(t *testing.T) {
	l, now := newLimiter(config.RateLimit{Requests: 1, Per: time.Hour, Header: "X-Key", MaxClients: 64}), time.Now()
	for _, step := range []struct {
		client, header string
		want           int
	}{
		{"192.0.2.1", "x-key: a", 1}, {"192.0.2.2", "X-Key: a", 0}, {"192.0.2.1", "X-Key: b", 1},
		{"192.0.2.1", "Other: a", 1}, {"::ffff:192.0.2.1", "X-Key: ", 0}, {"::ffff:192.0.2.2", "Other: a", 1},
		{"2001:db8::1", "Other: a", 1}, {"2001:db8::2", "Other: a", 0}, {"2001:db8:0:1::1", "Other: a", 1},
	} {
		if got := allowed(l, step.client, fields(step.header), now); got != step.want {
			t.Errorf("%v: %d passed", step, got)
		}
	}
}

func TestFloodOfKeysResetsNoLimitedClient(t *testing.T) {
	for _, each := range []int{1, 20} {
		l, now := newLimiter(config.RateLimit{Requests: 10, Per: time.Hour, Header: "K", MaxClients: 32}), time.Now()
		allowed(l, "192.0.2.1", nil, now)
		now = now.Add(time.Second)
		for i := range 2000 {
			for range each {
				l.allow(l.key(netip.Addr{}, fmt.Append(nil, i)), now)
			}
		}
		if got := allowed(l, "192.0.2.1", nil, now); got != 0 {
			t.Errorf("%d requests a key: %d passed", each, got)
		}
		if got := allowed(l, "192.0.2.2", nil, now); each == 1 && got != 10 {
			t.Errorf("light clients left a newcomer %d requests", got)
		}
		if got := allowed(l, "192.0.2.3", nil, now.Add(time.Hour)); got != 10 {
			t.Errorf("after the flood, %d passed", got)
		}
	}
}

func TestUpdateKeepsWhatClientsHaveUsed(t *testing.T) {
	base := config.RateLimit{Requests: 5, Per: time.Hour, MaxClients: 64}
	for cfg, want := range map[config.RateLimit]int{
		base: 0,
		{Requests: 8, Per: time.Hour, MaxClients: 64}:   3,
		{Requests: 2, Per: time.Hour, MaxClients: 64}:   0,
		{Requests: 8, Per: time.Hour, MaxClients: 4096}: 3,
		{Requests: 5, Per: time.Hour, MaxClients: 1}:    0,
	} {
		l := newLimiter(base)
		allowed(l, "192.0.2.1", nil, time.Now())
		if got := allowed(l.update(cfg), "192.0.2.1", nil, time.Now().Add(time.Second)); got != want {
			t.Errorf("%+v: %d passed, want %d", cfg, got, want)
		}
	}
}

func TestExtremeRatesDoNotOverflow(t *testing.T) {
	for cfg, want := range map[config.RateLimit]int{
		{Requests: math.MaxInt, Per: time.Second}:         100,
		{Requests: 1, Per: time.Hour, Burst: math.MaxInt}: 100,
		{Requests: 1, Per: math.MaxInt64}:                 1,
	} {
		if got := allowed(newLimiter(cfg), "192.0.2.1", nil, time.Now()); got != want {
			t.Errorf("%+v: %d passed, want %d", cfg, got, want)
		}
	}
}

func TestConcurrentRequestsShareOneBurst(t *testing.T) {
	l, now := newLimiter(config.RateLimit{Requests: 150, Per: time.Hour, MaxClients: 64}), time.Now()
	var total atomic.Int64
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { total.Add(int64(allowed(l, "192.0.2.1", nil, now))) })
	}
	if wg.Wait(); total.Load() != 150 {
		t.Errorf("%d passed", total.Load())
	}
}

func BenchmarkLimiter(b *testing.B) {
	l, now, client := newLimiter(config.RateLimit{Requests: 1e9, Per: time.Second, MaxClients: 65536}), time.Now(), ip("192.0.2.1")
	for b.Loop() {
		l.allow(l.key(client, nil), now)
	}
}
