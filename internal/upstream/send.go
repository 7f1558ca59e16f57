package upstream

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
)

// maxNonMembers is the most origins outside a pool that it keeps connections to.
// Beyond it, the one that has idled longest gives way.
const maxNonMembers = 1024

// nonMember is an origin that is no member of the pool.
type nonMember struct {
	*endpointClient
	used time.Time // guarded by Pool.mu
}

// Send makes one attempt for a batch of signals, from now until t.Deadline: to
// the pool's pick if origin is empty, or else to that host:port. Its results
// are those of Forward.
func (p *Pool) Send(t *Transaction, origin string, now time.Time) error {
	t.tried = t.tried[:0]
	l, now, err := p.chooseForBatch(t, origin, now)
	if err != nil {
		return err
	}
	return p.sendBatch(t, l, now)
}

func (p *Pool) sendBatch(t *Transaction, l *endpointClient, now time.Time) error {
	t.batch = true
	// A batch whose signals were about to expire proves nothing by timing out.
	_, err := t.attempt(l, now, t.Deadline.Sub(now) >= p.Config().Transport.Connect)
	return err
}

// chooseForBatch gives t its endpoint, and returns the connections and the time by then.
func (p *Pool) chooseForBatch(t *Transaction, origin string, now time.Time) (_ *endpointClient, _ time.Time, err error) {
	if origin == "" {
		k, now, err := p.pick(t, now, t.Deadline)
		if err != nil {
			return nil, now, err
		}
		return t.usePick(k), now, nil
	}
	for start := now; err == nil; {
		v := p.view.Load()
		named, known := v.named(origin)
		if !known {
			l, err := p.nonMemberClient(origin, now)
			t.Endpoint = origin
			return l, now, err
		}
		if len(named) > 0 {
			return t.useMember(firstHealthy(named)), now, nil
		}
		now, err = p.awaitLookup(t, v, start, now, t.Deadline)
	}
	return nil, now, err
}

// firstHealthy chooses among the addresses of one origin: the first, unless it is
// failing and another is not, as with a node that has an unreachable IPv6 address.
func firstHealthy(named []*endpoint) *endpoint {
	for _, e := range named {
		if !e.Failing() {
			return e
		}
	}
	return named[rand.IntN(len(named))]
}

// Has reports whether a host:port is a member's, as resolved or as the config
// writes it, or that of a removed member whose node still has commands.
func (p *Pool) Has(origin string) bool {
	v := p.view.Load()
	_, known := v.named(origin)
	return known || v.Removals.awaits(p, origin)
}

func (v *view) named(origin string) (named []*endpoint, known bool) {
	var lower [len("x.:65535") + 253]byte // 253 is the longest name
	origins := v.byOrigin()
	if named, known = origins[origin]; known || len(origin) > len(lower) {
		return named, known
	}
	for i := range len(origin) {
		lower[i] = wire.Lower(origin[i])
	}
	named, known = origins[string(lower[:len(origin)])]
	return named, known
}

func (v *view) byOrigin() map[string][]*endpoint {
	if origins := v.origins.Load(); origins != nil {
		return *origins
	}
	origins := make(map[string][]*endpoint, len(v.aliases))
	for _, a := range v.aliases {
		named := origins[a.origin]
		if a.member != nil {
			named = append(named, a.member)
		}
		origins[a.origin] = named
	}
	v.origins.Store(&origins)
	return origins
}

// nonMemberScheme is how origins outside the pool are spoken to: like its first
// endpoint that is not a unix socket.
func (s *Settings) nonMemberScheme() string {
	for _, src := range s.sources {
		if src.Scheme != "unix" {
			return src.Scheme
		}
	}
	return "http"
}

func (p *Pool) nonMemberClient(origin string, now time.Time) (*endpointClient, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := p.nonMembers[origin]; n != nil {
		n.used = now
		return n.endpointClient, nil
	}
	origin = strings.Clone(origin)
	host := netaddr.Hostname(origin)
	_, digits := netaddr.CutPort(origin)
	port, isPort := netaddr.ParsePort(digits)
	if !isPort || host == "" {
		return nil, fmt.Errorf("the origin %q is not host:port", origin)
	}
	s := p.view.Load().Settings
	client := p.newClient(s, tcpDestination(s.nonMemberScheme(), origin, host, int(port)))
	if p.ctx.Err() != nil {
		client.conns.Close()
		return client, nil
	}
	if len(p.nonMembers) >= maxNonMembers {
		idlest := slices.MinFunc(slices.Collect(maps.Values(p.nonMembers)), func(a, b *nonMember) int { return a.used.Compare(b.used) })
		p.dropNonMembers(func(n *nonMember) bool { return n == idlest })
	}
	if p.nonMembers == nil {
		p.nonMembers = map[string]*nonMember{}
	}
	p.nonMembers[origin] = &nonMember{client, now}
	p.startMaintaining()
	return client, nil
}

// dropNonMembers closes the connections of the non-members that match. p.mu is held.
func (p *Pool) dropNonMembers(match func(*nonMember) bool) {
	for origin, n := range p.nonMembers {
		if match(n) {
			n.conns.Close()
			delete(p.nonMembers, origin)
		}
	}
}
