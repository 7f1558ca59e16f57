package health

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
)

// Monitor holds what samples have shown. It is safe for concurrent use, and
// none of its methods waits for the gateway.
type Monitor struct {
	mu        sync.Mutex
	limits    config.Health // as of the last sample
	sampled   time.Time
	commands  Component
	resources Component
	counted   status.Resources           // at the last sample
	queues    map[string]*queue          // by route
	notUp     map[componentKey]Component // as last judged
	progress  progress
	stall     string
}

type componentKey struct{ kind, name string }

// NewMonitor returns a monitor that expects its first sample from now on.
func NewMonitor(now time.Time, limits config.Health) *Monitor {
	return &Monitor{limits: limits, sampled: now, commands: Component{Kind: Commands, Status: Up}, queues: map[string]*queue{}}
}

// Sample records what is judged at the pace of sample_interval: saturation,
// lag, retries and stalls.
func (m *Monitor) Sample(now time.Time, s *status.Snapshot, limits config.Health) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.limits, m.sampled = limits, now

	m.commands = Component{Kind: Commands, Status: Up}
	if s.MaxInflight > 0 && float64(s.Inflight)/float64(s.MaxInflight) >= limits.Saturation {
		m.commands.note(Impaired, fmt.Sprintf("%d of at most %d commands are in flight", s.Inflight, s.MaxInflight))
	}

	m.resources = judgeResources(&m.counted, &s.Resources)
	m.counted = s.Resources

	queues := make(map[string]*queue, len(s.Queues))
	for i := range s.Queues {
		route := s.Queues[i].Route
		q := cmp.Or(m.queues[route], new(queue))
		q.sample(now, &s.Queues[i], limits)
		queues[route] = q
	}
	m.queues = queues

	m.stall = ""
	if stuck := m.progress.sample(now, s); stuck >= limits.StallTimeout {
		m.stall = "endpoints have responded for " + roundDuration(stuck) + ", yet no request has finished"
	}
	if running := age(now, s.Reload.Running); running >= limits.StallTimeout {
		m.stall = "a reload has been running for " + roundDuration(running)
	}
}

// Stall says how gw itself is stuck, or nothing while it is live. It needs no
// snapshot, so it also works when taking one hangs.
func (m *Monitor) Stall(now time.Time) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stallAt(now)
}

func (m *Monitor) stallAt(now time.Time) string {
	// Counted from when the sample was due: a long interval is no stall.
	if since := now.Sub(m.sampled); since-m.limits.SampleInterval >= m.limits.StallTimeout {
		return "no health sample has ended for " + roundDuration(since)
	}
	return m.stall
}

// Judge joins the last sample with what counts at once in s: a drain, probe
// results, ejections, discovery, hand-overs, dropped signals and failing sinks.
func (m *Monitor) Judge(now time.Time, s *status.Snapshot, limits config.Health) Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	stall := m.stallAt(now)
	r := Report{Status: Up, Live: stall == "", Components: make([]Component, 0, 3+len(s.Pools)+len(s.Queues))}
	r.add(judgeGateway(s, stall))
	r.add(m.commands)
	if m.resources.Status == Degraded {
		r.add(m.resources)
	}
	r.add(judgeReload(now, s.Reload, limits))
	if c, ok := judgeUpgrade(now, &s.Upgrade, limits); ok {
		r.add(c)
	}
	for i := range s.Pools {
		r.add(judgePool(now, &s.Pools[i], limits))
	}
	if s.Store != nil {
		r.add(judgeStore(s.Store))
	}
	for i := range s.TLSListeners {
		r.add(judgeCertificates(now, &s.TLSListeners[i]))
	}
	for i := range s.KeySets {
		r.add(judgeKeySet(now, &s.KeySets[i]))
	}
	for i := range s.Queues {
		route := s.Queues[i].Route
		if m.queues[route] == nil {
			m.queues[route] = new(queue)
		}
		r.add(m.queues[route].judge(now, &s.Queues[i], limits))
	}
	for _, orphan := range s.Orphans {
		r.add(judgeOrphan(orphan))
	}
	r.Ready = r.NotReady() == nil
	m.date(now, r.Components)
	return r
}

// date sets Since in the components that are not UP.
func (m *Monitor) date(now time.Time, components []Component) {
	notUp := map[componentKey]Component{}
	for i := range components {
		c := &components[i]
		if c.Status == Up {
			continue
		}
		key := componentKey{c.Kind, c.Name}
		c.Since = now
		if before := m.notUp[key]; before.Status == c.Status {
			c.Since = before.Since
		}
		notUp[key] = *c
	}
	m.notUp = notUp
}

// age is zero for what has not happened.
func age(now, t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return now.Sub(t)
}

func roundDuration(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// mostNamed is how many endpoints or certificates a reason names before it counts the rest.
const mostNamed = 3

// list joins some of total findings.
func list(named []string, total int) string {
	if total > len(named) {
		named = append(named, fmt.Sprintf("and %d more", total-len(named)))
	}
	return strings.Join(named, "; ")
}
