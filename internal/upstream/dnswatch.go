package upstream

import (
	"context"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/upstream/discovery"
)

// dnsWatch is a name being followed. Pool.mu guards it.
type dnsWatch struct {
	settings config.Discovery
	stop     context.CancelFunc
	asked    bool // the first look-up has ended
	members  []discovery.Member
	err      error // of the last look-up
}

// follow makes the names of s the ones that are followed. Each has its own
// goroutine, so that a slow one holds up no other. p.mu is held.
func (p *Pool) follow(s *Settings) {
	wanted := map[discovery.Name]bool{}
	for _, src := range s.sources {
		name, ok := src.name()
		if !ok {
			continue
		}
		wanted[name] = true
		switch w := p.watches[name]; {
		case w == nil:
			if p.watches == nil {
				p.watches = map[discovery.Name]*dnsWatch{}
			}
			p.watches[name] = new(dnsWatch)
		case w.settings == s.cfg.Discovery:
			continue
		default:
			w.stop()
		}
		p.startWatch(name, s.cfg.Discovery)
	}
	for name, w := range p.watches {
		if !wanted[name] {
			w.stop()
			delete(p.watches, name)
		}
	}
}

func (p *Pool) startWatch(name discovery.Name, c config.Discovery) {
	ctx, stop := context.WithCancel(p.ctx)
	w := p.watches[name]
	w.settings, w.stop = c, stop
	known := w.members
	p.startMaintaining()
	p.running.Go(func() {
		discovery.Follow(ctx, name, c, known, func(members []discovery.Member, err error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if ctx.Err() != nil {
				return
			}
			switch {
			case err == nil && w.err != nil:
				p.logAt(zerolog.InfoLevel).Str("name", name.Host).Msg("name resolves again")
			case err != nil && fmt.Sprint(w.err) != err.Error():
				p.logAt(zerolog.WarnLevel).Str("name", name.Host).Err(err).Int("kept", len(members)).Msg("name does not resolve")
			}
			changed := !w.asked || !slices.Equal(members, w.members)
			w.asked, w.members, w.err = true, members, err
			if changed {
				p.rebuild(p.view.Load().Settings)
			}
		})
	})
}

// hasStandbys reports whether any name has SRV records of several priorities.
// p.mu is held.
func (p *Pool) hasStandbys() bool {
	for _, w := range p.watches {
		if slices.ContainsFunc(w.members, func(m discovery.Member) bool { return m.Priority != w.members[0].Priority }) {
			return true
		}
	}
	return false
}

// inUse returns the members of the best priority, and of each further one
// while all that come before it are out (RFC 2782). A standby that is in the
// pool stays while the better ones wait for their first probe.
func (w *dnsWatch) inUse(current map[string]*endpoint, probed bool) []discovery.Member {
	members := slices.Clone(w.members)
	slices.SortStableFunc(members, func(a, b discovery.Member) int { return int(a.Priority) - int(b.Priority) })
	inPool := func(m discovery.Member) bool { return current[m.Addr.String()] != nil }
	served, pending := false, false
	for i, m := range members {
		nextPriority := i > 0 && m.Priority != members[i-1].Priority
		if nextPriority && (served || pending && !slices.ContainsFunc(members[i:], inPool)) {
			return members[:i]
		}
		switch e := current[m.Addr.String()]; {
		case served, e != nil && isOut(e.member):
		case probed && (e == nil || e.member.Stats().Pending):
			pending = true
		default:
			served = true
		}
	}
	return members
}
