package upstream

import (
	"slices"
	"sync"
	"time"

	"github.com/gw/gw/internal/netaddr"
)

// removalSpread is how far apart two pools may remove the ports of one node.
// A reload does it at once, but each pool follows DNS by itself.
const removalSpread = time.Minute

// Removals remembers the endpoints that a gateway's pools have removed, since a
// command that still runs on one may wait for a signal. A node often takes commands
// and signals on two ports, in two pools. The zero value works, and so does nil.
type Removals struct {
	mu   sync.Mutex
	list []*removal
}

type removal struct {
	removedEndpoint
	pool           *Pool
	origins, hosts []string
}

// add notes the endpoints that a pool had in one view, and lacks in the next.
func (r *Removals) add(p *Pool, old, next *view) {
	if r == nil {
		return
	}
	removed, now := map[*endpoint]*removal{}, time.Now()
	for _, a := range old.aliases {
		e := a.member
		if e == nil || next.members[e.id] != nil {
			continue
		}
		if removed[e] == nil {
			removed[e] = &removal{removedEndpoint: removedEndpoint{e, now}, pool: p}
		}
		removed[e].origins = append(removed[e].origins, a.origin)
		removed[e].hosts = append(removed[e].hosts, netaddr.Hostname(a.origin))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	busy := r.busy()
	r.list = slices.DeleteFunc(r.list, func(d *removal) bool {
		return now.Sub(d.at) > removalSpread && !slices.ContainsFunc(busy, d.sameNode)
	})
	for _, d := range removed {
		r.list = append(r.list, d)
	}
}

// awaits reports whether p has removed an origin whose node still has commands.
func (r *Removals) awaits(p *Pool, origin string) bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range r.list {
		if d.pool == p && slices.Contains(d.origins, origin) && slices.ContainsFunc(r.busy(), d.sameNode) {
			return true
		}
	}
	return false
}

// busy returns those that have commands in flight. r.mu is held.
func (r *Removals) busy() (busy []*removal) {
	for _, d := range r.list {
		if d.hasCommands() {
			busy = append(busy, d)
		}
	}
	return busy
}

func (d *removal) sameNode(other *removal) bool {
	if d.pool == other.pool {
		return d == other
	}
	sameHost := slices.ContainsFunc(d.hosts, func(host string) bool { return slices.Contains(other.hosts, host) })
	return sameHost && d.at.Sub(other.at).Abs() <= removalSpread
}
