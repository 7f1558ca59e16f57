package upstream

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gw/gw/balance"
	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/pool"
	"github.com/gw/gw/probe"
)

// Status describes the pool from recorded state. It waits for no probe and no
// look-up.
func (p *Pool) Status(now time.Time, h config.Health) status.Pool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteJoined()
	p.forgetDrained()
	v := p.view.Load()
	s := status.Pool{
		Name: p.name, Balance: v.cfg.Balance, Required: v.cfg.Required, Joining: !p.joined,
		DiscoveryError: p.discoveryError(), RetriesDenied: p.denied.Load(),
		Endpoints: make([]status.Endpoint, 0, len(v.members)),
	}
	if i := slices.IndexFunc(p.removed, func(r removedEndpoint) bool { return r.hasCommands() || r.direct.Load() > 0 }); i >= 0 {
		s.Handover = p.removed[i].at
	}
	limits := probe.Thresholds{DownAfter: *h.DownAfter, Window: h.Window}
	if v.cfg.Probe != nil {
		limits.DownAfter = *v.cfg.Probe.DownAfter
	}
	members := slices.SortedFunc(maps.Values(v.members), func(a, b *endpoint) int { return strings.Compare(a.id, b.id) })
	for _, e := range members {
		e.symptoms.overloaded = e.client.Load().conns.Overloaded(now)
		s.Endpoints = append(s.Endpoints, e.status(now, limits))
	}
	diagnose(now, h.Window, members, s.Endpoints)
	for _, r := range p.removed {
		e := r.status(now, limits)
		e.State, e.Reason, e.Since = status.Removed, "it finishes its commands", r.at
		s.Removed = append(s.Removed, e)
	}
	return s
}

func (e *endpoint) status(now time.Time, limits probe.Thresholds) status.Endpoint {
	stats := e.member.Stats()
	health, cause := e.Health(now, limits)
	reason := stats.Reason
	switch {
	case stats.State == pool.Down:
		health = probe.Down
	case stats.State == pool.Ejected:
		health, reason = max(health, probe.Degraded), e.withLastFailure(reason)
	case stats.Pending:
		reason = e.withLastFailure("no probe has passed yet")
	case reason == "" && cause != nil:
		reason = "last failure: " + cause.Error()
	}
	return status.Endpoint{
		Address: e.id, Weight: stats.Weight, State: stats.State.String(), Health: health.String(), Reason: reason,
		Inflight: int64(stats.Inflight) + e.direct.Load(), Latency: stats.Latency.Seconds(), FailCount: stats.FailCount,
		Connections: e.client.Load().conns.Conns() + int(e.tunnels.Load()), Ejections: stats.Ejections,
		Attempts: e.attempts.Load(), Failures: e.failures.Load(), Retries: e.retries.Load(), LastFailure: e.LastFailure(),
		Hedges: e.hedges.Load(), Shed: e.shed.Load(), Drain: stats.Drain, Backup: stats.Backup,
	}
}

// noteJoined ends the pool's joining, for good, once it has members or is
// known to have none, and its probe has judged them. One probe that passes
// ends it too. p.mu is held.
func (p *Pool) noteJoined() {
	if p.joined {
		return
	}
	v := p.view.Load()
	for _, w := range p.watches {
		if len(v.members) == 0 && (!w.asked || w.err != nil) {
			return
		}
	}
	for _, e := range v.members {
		if v.cfg.Probe != nil && !e.judged {
			return
		}
	}
	p.joined = true
}

func (p *Pool) discoveryError() string {
	var faults []string
	for _, w := range p.watches {
		if w.err != nil {
			faults = append(faults, w.err.Error())
		}
	}
	if p.excess {
		faults = append(faults, fmt.Sprintf("only the first %d addresses are used", balance.MaxMembers))
	}
	slices.Sort(faults)
	return strings.Join(slices.Compact(faults), "; ")
}
