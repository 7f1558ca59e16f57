package upstream

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/balance"
	"github.com/gw/gw/pool"
)

// removedEndpoint is a removed endpoint that may still have commands.
type removedEndpoint struct {
	*endpoint
	at time.Time
}

// rebuild works out the members from s and the latest look-ups, and publishes
// them. p.mu is held.
func (p *Pool) rebuild(s *Settings) {
	b := builder{pool: p, old: p.view.Load(), view: &view{
		Settings: s, members: map[string]*endpoint{}, replaced: make(chan struct{}),
	}}
	p.excess = false
	for _, src := range s.sources {
		b.addSource(src)
	}
	for i, weight := range wholeWeights(b.shares) {
		b.members[i].Weight = weight
	}
	if err := p.health.Update(b.members); err != nil {
		panic(err) // ids are distinct, and the count and weights in bounds
	}
	newProbe := !reflect.DeepEqual(s.cfg.Probe, b.old.cfg.Probe) || b.old.cfg.Transport.ProxyProtocol != s.cfg.Transport.ProxyProtocol
	for _, member := range p.health.Endpoints() {
		e := member.Value()
		if e.member == nil {
			e.member = member
			if b.old.members != nil {
				p.logAt(zerolog.InfoLevel).Str("endpoint", e.id).Msg("endpoint added")
			}
		}
		if newProbe {
			p.setProbe(e, s)
		}
	}
	b.view.indexBindings()
	if b.old.origins.Load() != nil {
		b.view.byOrigin() // so that no request has to
	}
	s.Removals.add(p, b.old, b.view)
	p.view.Store(b.view)
	close(b.old.replaced)

	if !newProbe {
		for _, e := range b.relinked {
			p.setProbe(e, s)
		}
	}
	for id, e := range b.old.members {
		if b.view.members[id] == nil {
			e.endProbe()
			e.client.Load().conns.Close()
			p.removed = append(p.removed, removedEndpoint{e, time.Now()})
			p.logAt(zerolog.InfoLevel).Str("endpoint", id).Msg("endpoint removed")
		}
	}
	p.forgetDrained()
	p.noteJoined()
}

func (p *Pool) forgetDrained() {
	p.removed = slices.DeleteFunc(p.removed, func(d removedEndpoint) bool {
		return d.member.Stats().Inflight == 0 && d.direct.Load() == 0
	})
}

// builder gathers the members of a new view.
type builder struct {
	pool      *Pool
	old, view *view
	members   []pool.Member[*endpoint]
	shares    []share     // one for each of members
	relinked  []*endpoint // new, or with new connections
}

func (b *builder) addSource(src source) {
	name, followed := src.name()
	if !followed {
		e := b.add(src, src.fixed(), share{src.weight, 1})
		switch {
		case src.Host == "localhost":
			b.alias(e, src.Port, src.Host, "127.0.0.1", "::1")
		case src.Scheme != "unix":
			b.alias(e, src.Port, src.Host, strings.TrimPrefix(src.Host, "::ffff:"))
		}
		return
	}
	w := b.pool.watches[name]
	b.view.resolving = b.view.resolving || !w.asked
	if !src.SRV {
		b.alias(nil, src.Port, src.Host, strings.TrimSuffix(src.Host, "."))
	}
	members := w.inUse(b.old.members, b.view.cfg.Probe != nil)
	addresses := map[string]int{} // of each SRV record
	for _, m := range members {
		addresses[hostPort(m.Host, int(m.Addr.Port()))]++
	}
	for _, m := range members {
		part := share{src.weight, 1}
		if src.SRV {
			part = share{src.weight * max(int(m.Weight), 1), addresses[hostPort(m.Host, int(m.Addr.Port()))]}
		}
		e := b.add(src, src.resolved(m), part)
		b.alias(e, int(m.Addr.Port()), m.Addr.Addr().String(), strings.ToLower(m.Host), strings.ToLower(m.Host)+".")
	}
}

// add returns the member for a destination, or nil if the pool is full. Of two
// sources that give one address, the first decides how it is used.
func (b *builder) add(src source, to destination, part share) *endpoint {
	id := to.id()
	if e := b.view.members[id]; e != nil {
		return e
	}
	if len(b.members) == balance.MaxMembers {
		b.pool.excess = true
		return nil
	}
	e := b.old.members[id]
	if e == nil {
		e = &endpoint{id: id, binding: bindingOf(id)}
	}
	if old := e.client.Load(); old == nil || old.destination != to || !b.old.sameConnections(b.view.Settings, to.scheme) {
		e.client.Store(b.pool.newClient(b.view.Settings, to))
		b.relinked = append(b.relinked, e)
		if old != nil {
			old.conns.Close()
		}
	}
	b.view.members[id] = e
	b.members = append(b.members, pool.Member[*endpoint]{
		ID: id, Value: e, Pending: b.view.cfg.Probe != nil, Drain: src.drain, Backup: src.backup,
	})
	b.shares = append(b.shares, part)
	return e
}

// alias lets an origin name e by any of hosts. With a nil e the origins are
// known, and lead nowhere yet.
func (b *builder) alias(e *endpoint, port int, hosts ...string) {
	for _, host := range slices.Compact(hosts) {
		b.view.aliases = append(b.view.aliases, alias{hostPort(host, port), e})
	}
}
