package cache

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/observe/status"
)

const (
	// The store has at most one part in memoryShare of the memory limit.
	memoryShare = 4
	// One part in spareShare is kept for bodies that are arriving, or still leaving after their eviction.
	spareShare = 8
	// A body has at most maxBodyBytes, and one part in bodyShare.
	maxBodyBytes, bodyShare = 8 << 20, 32
	// One URL has at most maxVariants entries, as large together as maxBodiesOfURL of the largest.
	maxVariants, maxBodiesOfURL = 64, 4

	storeName = "cache"
)

// variants are the entries of a URL, newest first. A change makes a new list.
type variants []*entry

// store holds the entries of all routes. It is safe for concurrent use.
type store struct {
	// entries goes by a hash of the URL. Each key holds the URL itself, so a collision mixes nothing up.
	entries     *otter.Cache[uint64, variants]
	seed        maphash.Seed
	used, limit atomic.Int64
	flights     flights
	watches     watches
}

// useStore has the gateway's one store put in to.
func useStore(b *action.Builder, to **store) {
	_, _ = lifecycle.Load(b.Parts, storeName, func() (*store, error) { // once for a config; it cannot fail
		limit := min(int64(b.Config.Limits.CacheBytes), budget.MemoryLimit()/memoryShare)
		b.Reserved += limit
		lifecycle.Declare(b.Parts, lifecycle.Part[*store]{
			Name:   storeName,
			Open:   func() (*store, error) { return newStore(limit), nil },
			Update: func(s *store) { s.resize(limit) },
			Report: func(s *store, to *status.Snapshot) {
				to.Samples = append(to.Samples, BytesSample(uint64(s.used.Load())))
			},
		})
		return nil, nil
	})
	lifecycle.Use(b.Parts, storeName, to)
}

func newStore(limit int64) *store {
	s := &store{seed: maphash.MakeSeed(), watches: watches{byURL: map[uint64]*watch{}}}
	s.entries = otter.Must(&otter.Options[uint64, variants]{
		MaximumWeight:    uint64(limit),
		Weigher:          func(_ uint64, list variants) uint32 { return uint32(list.size()) },
		OnAtomicDeletion: func(gone otter.DeletionEvent[uint64, variants]) { s.releaseAll(gone.Value) },
		// Its upkeep is short, and a goroutine for it would cost a hit more than that.
		Executor: func(upkeep func()) { upkeep() },
	})
	s.resize(limit)
	return s
}

func (s *store) resize(limit int64) {
	s.limit.Store(limit)
	s.entries.SetMaximum(uint64(limit - limit/spareShare))
}

func (s *store) maxBody() int { return int(min(maxBodyBytes, s.limit.Load()/bodyShare)) }

func (list variants) size() (n int) {
	for _, e := range list {
		n += e.size()
	}
	return n
}

// hashURL is the same for each spelling of a host, so that an invalidation reaches them all.
func (s *store) hashURL(host, target []byte) uint64 {
	var room [256]byte
	name, port := netaddr.CutPort(host)
	plain := netaddr.AppendLower(room[:0], bytes.TrimSuffix(name, []byte(".")))
	if len(port) > 0 && string(port) != "80" && string(port) != "443" {
		plain = append(plain, host[len(name):]...)
	}
	return 31*maphash.Bytes(s.seed, plain) + maphash.Bytes(s.seed, target)
}

// found is what the store knows for a request.
type found struct {
	entry *entry // fresh or stale, or nil
	// vary is that of a response to a request with the same key.
	vary []string
	// unstorable is set if the last response to such a request could not be stored.
	unstorable bool
}

func (s *store) find(q *query) (f found) {
	list, _ := s.entries.GetIfPresent(q.url)
	for _, e := range list {
		switch {
		case e.isNote():
			f.unstorable = f.unstorable || e.audience == q.audience && bytes.Equal(e.key, q.key)
		case q.selects(e):
			return found{entry: e, vary: e.vary}
		case f.vary == nil && bytes.Equal(e.key, q.key):
			f.vary = e.vary
		}
	}
	return f
}

// put adds an entry for a watched URL, in place of outdated, which may be nil. It does
// nothing with no room, or if an invalidation has overtaken the request.
func (s *store) put(w *watch, e, outdated *entry) (stored bool) {
	if s.used.Load()+int64(e.headBytes) > s.limit.Load() {
		return false
	}
	room := maxBodiesOfURL*s.maxBody() - e.size()
	s.entries.Compute(w.url, func(before variants, _ bool) (variants, otter.ComputeOp) {
		if w.overtaken.Load() {
			return nil, otter.CancelOp
		}
		list := variants{e}
		for _, old := range before {
			if old != outdated && !e.replaces(old) && len(list) < maxVariants && old.size() <= room {
				list = append(list, old)
				room -= old.size()
			}
		}
		s.holdAll(list)
		stored = true
		return list, otter.WriteOp
	})
	return stored
}

func (s *store) invalidate(url uint64) {
	s.watches.overtake(url)
	s.entries.Invalidate(url)
}

// take counts n more bytes, if they fit.
func (s *store) take(n int) bool {
	if s.used.Add(int64(n)) > s.limit.Load() {
		s.give(n)
		return false
	}
	return true
}

func (s *store) give(n int) { s.used.Add(-int64(n)) }

// hold keeps a body counted until release. One that was evicted a moment ago is counted again.
func (s *store) hold(b *body) {
	if b != nil && b.holders.Add(1) == 1 {
		s.used.Add(int64(cap(b.data)))
	}
}

func (s *store) release(b *body) {
	if b != nil && b.holders.Add(-1) == 0 {
		s.give(cap(b.data))
	}
}

func (s *store) holdAll(list variants) {
	for _, e := range list {
		s.used.Add(int64(e.headBytes))
		s.hold(e.body)
	}
}

func (s *store) releaseAll(list variants) {
	for _, e := range list {
		s.give(e.headBytes)
		s.release(e.body)
	}
}
