package upstream

import (
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gw/gw/pool"
)

// Size returns how many endpoints the pool has.
func (p *Pool) Size() int { return len(p.view.Load().members) }

// Choose gives a batch the pool's pick, without waiting: if possible none of
// avoid, and never one of barred. After true, SendChosen must follow.
func (p *Pool) Choose(t *Transaction, now time.Time, avoid, barred []string) bool {
	v := p.view.Load()
	t.tried = v.appendMembers(t.tried[:0], barred)
	never := len(t.tried)
	t.tried = v.appendMembers(t.tried, avoid)
	if len(t.tried) > never {
		if k, ok := p.health.PickOther(now, t.Key, t.tried...); ok {
			t.usePick(k)
			return true
		}
	}
	k, err := p.health.Pick(now, t.Key, t.tried[:never]...)
	if err != nil {
		return false
	}
	if slices.Contains(t.tried[:never], k.Endpoint) {
		k.Done()
		return false
	}
	t.usePick(k)
	return true
}

func (v *view) appendMembers(dst []*pool.Endpoint[*endpoint], ids []string) []*pool.Endpoint[*endpoint] {
	for _, id := range ids {
		if e := v.members[id]; e != nil {
			dst = append(dst, e.member)
		}
	}
	return dst
}

// ChooseMember is Choose for one endpoint, in whatever state. It is false if the pool has no such member.
func (p *Pool) ChooseMember(t *Transaction, id string) bool {
	e := p.view.Load().members[id]
	if e != nil {
		t.useMember(e)
	}
	return e != nil
}

// Owner returns the endpoint that a key belongs to, or "" for an empty pool. It
// is weighted rendezvous hashing, so an endpoint that comes or goes moves only
// its own keys. Backups come after the others, and then those in avoid and those
// that a probe holds out. One that drains owns no key.
func (p *Pool) Owner(key uint64, avoid []string) (owner string) {
	const primary, backup, out = 0, 1, 2
	best, bestRank := math.Inf(1), out
	for id, e := range p.view.Load().members {
		var digest xxhash.Digest
		digest.ResetWithSeed(key)
		_, _ = digest.WriteString(id) // it takes every write
		stats := e.member.Stats()
		if stats.Drain {
			continue
		}
		draw := -math.Log(float64(digest.Sum64()>>11+1)/(1<<53)) / float64(max(stats.Weight, 1))
		rank := primary
		if stats.State == pool.Down || stats.Pending || slices.Contains(avoid, id) {
			rank = out
		} else if stats.Backup {
			rank = backup
		}
		if rank < bestRank || rank == bestRank && draw < best {
			owner, best, bestRank = id, draw, rank
		}
	}
	return owner
}

// SendChosen is Send to the endpoint that the transaction has been given.
func (p *Pool) SendChosen(t *Transaction, now time.Time) error {
	return p.sendBatch(t, t.current.client.Load(), now)
}
