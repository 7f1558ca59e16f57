package filters

import (
	"hash/maphash"
	"math"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/config"
)

const (
	// ways is the number of slots that may hold a given client.
	ways = 16
	// maxSpan keeps sums of times from overflowing: about 36 years.
	maxSpan = 1 << 60
)

// limiter bounds each client's rate by the generic cell rate algorithm, which
// is a token bucket held in one number. It is safe for concurrent use.
type limiter struct {
	rate  rate
	table *table
}

// rate is a limit in nanoseconds.
type rate struct {
	interval int64 // what one request costs
	depth    int64 // the most that a client may owe: burst intervals
}

// table is a fixed number of slots in shards. A keyed hash picks the shard, so
// clients cannot choose whom they share one with.
type table struct {
	seed  maphash.Seed
	epoch time.Time
	size  int // in shards
	// shards is made for the first client, and each shard for the first of its own.
	shards func() []atomic.Pointer[shard]
	used   atomic.Bool
}

type shard struct {
	mu sync.Mutex
	// rate is what the times below were reckoned at.
	rate rate
	keys [ways]uint64
	// paid is when each client's bucket is full again. From then on, the slot is free.
	paid [ways]int64
	// shared is the one bucket of the clients that find every slot limited.
	shared int64
}

// newLimiter makes a limiter with an empty table.
func newLimiter(cfg config.RateLimit) *limiter {
	return limiterOn(cfg, newTable(cfg, maphash.MakeSeed(), time.Now()))
}

func limiterOn(cfg config.RateLimit, t *table) *limiter {
	burst := int64(cfg.Burst)
	if burst == 0 {
		burst = int64(cfg.Requests)
	}
	interval := min(max(int64(cfg.Per)/int64(cfg.Requests), 1), maxSpan)
	return &limiter{
		rate:  rate{interval: interval, depth: interval * min(burst, maxSpan/interval)},
		table: t,
	}
}

func shardCount(cfg config.RateLimit) int { return max((cfg.MaxClients+ways-1)/ways, 1) }

func newTable(cfg config.RateLimit, seed maphash.Seed, epoch time.Time) *table {
	t := &table{seed: seed, epoch: epoch, size: shardCount(cfg)}
	t.shards = sync.OnceValue(func() []atomic.Pointer[shard] {
		t.used.Store(true)
		return make([]atomic.Pointer[shard], t.size)
	})
	return t
}

// update returns a limiter with new settings in which every client has used
// as many requests as it has in l. Requests under way may go on using l.
func (l *limiter) update(cfg config.RateLimit) *limiter {
	old := l.table
	if shardCount(cfg) == old.size {
		return limiterOn(cfg, old)
	}
	t := newTable(cfg, old.seed, old.epoch)
	if !old.used.Load() {
		return limiterOn(cfg, t)
	}
	now := t.clock(time.Now())
	for i := range old.size {
		from := old.shards()[i].Load()
		if from == nil {
			continue
		}
		from.mu.Lock()
		from.convert(l.rate, now)
		for j, key := range from.keys {
			to := t.shardOf(key)
			if k := to.lightest(); from.paid[j] > to.paid[k] {
				to.rate, to.keys[k], to.paid[k] = l.rate, key, from.paid[j]
			}
		}
		from.mu.Unlock()
	}
	return limiterOn(cfg, t)
}

// allow counts a request if its client may make one now. If not, wait is the
// time until it may.
func (l *limiter) allow(key uint64, now time.Time) (wait time.Duration, ok bool) {
	at := l.table.clock(now)
	s := l.table.shardOf(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.convert(l.rate, at)
	paid := s.bucket(key, at)
	next := max(*paid, at) + l.rate.interval
	if over := next - at - l.rate.depth; over > 0 {
		return time.Duration(over), false
	}
	*paid = next
	return 0, true
}

// key stands for a client: its verified claim or its header or, without that, its address.
func (l *limiter) key(client netip.Addr, value []byte) uint64 {
	if len(value) > 0 {
		// Inverted, so that no value stands for an address.
		return ^maphash.Bytes(l.table.seed, value)
	}
	return l.addressKey(client)
}

func (l *limiter) addressKey(client netip.Addr) uint64 { return hashAddress(l.table.seed, client) }

// clock is far above zero, so that an unused slot is free at any time.
func (t *table) clock(now time.Time) int64 { return 2*maxSpan + int64(now.Sub(t.epoch)) }

func (t *table) shardOf(key uint64) *shard {
	place := &t.shards()[key%uint64(t.size)]
	if place.Load() == nil {
		place.CompareAndSwap(nil, new(shard))
	}
	return place.Load()
}

// bucket finds or makes room for a client. A newcomer displaces whoever owes
// least, but never a client that has used over half its burst: a flood of new
// keys must not give a limited client a fresh start.
func (s *shard) bucket(key uint64, now int64) *int64 {
	for i := range s.keys {
		if s.keys[i] == key {
			return &s.paid[i]
		}
	}
	i := s.lightest()
	if s.paid[i]-now > s.rate.depth/2 {
		return &s.shared
	}
	// What the client used of the shared bucket is not known, so it owes all of that.
	s.keys[i], s.paid[i] = key, s.shared
	return &s.paid[i]
}

func (s *shard) lightest() (least int) {
	for i := range s.paid {
		if s.paid[i] < s.paid[least] {
			least = i
		}
	}
	return least
}

// convert restates what clients owe at another rate, after a reload.
func (s *shard) convert(to rate, now int64) {
	if s.rate == to {
		return
	}
	restate := func(paid *int64) {
		if *paid > now {
			requests := float64(*paid-now) / float64(s.rate.interval)
			*paid = now + int64(math.Min(requests*float64(to.interval), float64(to.depth)))
		}
	}
	for i := range s.paid {
		restate(&s.paid[i])
	}
	restate(&s.shared)
	s.rate = to
}
