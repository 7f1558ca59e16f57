package filters

import (
	"crypto/sha256"
	"net/netip"
	"time"

	"github.com/gw/gw/internal/store"
)

// sharedLimit counts in the store. The replica's own limiter follows what the
// store says, so it refuses a client that is over its limit without a round
// transaction, and it counts on from there while the store is away.
type sharedLimit struct {
	store *store.Ref
	route store.Digest
}

func newSharedLimit(env *Env) *sharedLimit {
	if !env.Route.RateLimit.Shared {
		return nil
	}
	return &sharedLimit{store: env.Store, route: sha256.Sum256([]byte(env.Identity))}
}

// allow is limiter.allow for all replicas together.
func (s *sharedLimit) allow(l *limiter, key uint64, client netip.Addr, value []byte) (wait time.Duration, ok bool) {
	now := time.Now()
	if wait := l.wait(key, now); wait > 0 {
		return wait, false
	}
	interval, depth := time.Duration(l.rate.interval), time.Duration(l.rate.depth)
	debt, counted, err := s.store.Count(s.client(client, value), interval, depth)
	if err != nil {
		return l.allow(key, time.Now())
	}
	l.owe(key, now, debt)
	return debt + interval - depth, counted
}

// client is limiter.key, but the same on every replica.
func (s *sharedLimit) client(client netip.Addr, value []byte) store.Digest {
	kind := byte('v')
	if len(value) == 0 {
		address := subscriber(client)
		kind, value = 'a', address[:]
	}
	text := append(make([]byte, 0, 256), s.route[:]...)
	return sha256.Sum256(append(append(text, kind), value...))
}

// owe notes what a client owes, if there is a slot for it alone.
func (l *limiter) owe(key uint64, now time.Time, debt time.Duration) {
	at := l.table.clock(now)
	s := l.table.shardOf(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.convert(l.rate, at)
	if paid := s.bucket(key, at); paid != &s.shared {
		*paid = max(*paid, at+min(int64(debt), l.rate.depth))
	}
}
