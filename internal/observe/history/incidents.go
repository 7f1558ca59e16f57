// Package history remembers the last minutes of a gateway, for someone who
// arrives after an alert. It is fed with snapshots, and its memory is bounded.
package history

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gw/gw/internal/observe/health"
	"github.com/gw/gw/internal/observe/status"
)

const (
	incidentSpan = 15 * time.Minute
	maxIncidents = 500
	// incidentGap is the calm after which the same trouble is a new incident.
	incidentGap = time.Minute
	// ongoingSpan is the calm after which an incident has stopped.
	ongoingSpan = 10 * time.Second
)

// The kinds of incident, besides the kinds of health component.
const (
	Route       = "route"
	Connections = "connections"
	Listener    = "listener"
	Log         = "log"
)

// Trouble is something that goes wrong, and where.
type Trouble struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`
	Pool string `json:"pool,omitempty"` // of a route
	What string `json:"what"`
	// Error is false for what a client caused, and for what does little harm.
	Error bool `json:"error"`

	cause string // tells apart those with one What
}

// Incident is a stretch of one trouble.
type Incident struct {
	Trouble
	Count  uint64    `json:"count,omitempty"`  // 0 for a component's status
	Detail string    `json:"detail,omitempty"` // the last cause
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	Rank   int       `json:"rank"` // higher for more harm now; coarse, so that it seldom changes

	recent float64 // Count, with each part fading over ongoingSpan
}

// History is used by one goroutine. The zero value is ready.
type History struct {
	totals    map[Trouble]total // at the last snapshot
	latest    map[Trouble]*Incident
	incidents []*Incident
	timeline  timeline
}

// total is a counter, and the cause of its last rise.
type total struct {
	count  uint64
	detail string
}

// Record adds what has happened since the last call.
func (h *History) Record(now time.Time, s *status.Snapshot, components []health.Component) {
	totals := countTroubles(s)
	for trouble, total := range totals {
		if n := increase(h.totals[trouble].count, total.count); n > 0 {
			h.extend(now, trouble, n, total.detail)
		}
	}
	h.totals = totals
	joining := map[string]bool{} // every start and upgrade has these
	for i := range s.Pools {
		joining[s.Pools[i].Name] = s.Pools[i].Joining && s.Pools[i].DiscoveryError == ""
	}
	for _, c := range components {
		if c.Harm >= health.Impaired && (c.Kind != health.Pool || !joining[c.Name]) {
			h.extend(now, Trouble{Kind: c.Kind, Name: c.Name, What: string(c.Status), Error: c.Harm > health.Impaired}, 0, c.Reason)
		}
	}
	h.timeline.record(now, s)
	requests := h.timeline.requestsSince(now.Add(-ongoingSpan))
	for _, incident := range h.incidents {
		incident.Rank = incident.rank(now, requests)
	}
	h.forget(now)
}

// rank puts what goes on before what has stopped, and then rises with each tenfold of its size.
// What a client causes weighs a tenth, and a stray 404 among many requests weighs nothing.
func (i *Incident) rank(now time.Time, recentRequests uint64) int {
	const ongoingRank = 100
	tenfolds := func(n float64) int { return 1 + int(math.Log10(max(n, 1))) }
	switch ongoing := now.Sub(i.Last) <= ongoingSpan; {
	case ongoing && i.Error:
		return ongoingRank + tenfolds(i.recent)
	case ongoing && i.Count > 0 && (i.recent >= 10 || i.Kind == Route && 10*i.recent >= float64(recentRequests)):
		return ongoingRank + tenfolds(i.recent) - 1
	case i.Error:
		return tenfolds(float64(i.Count))
	}
	return 0
}

// countTroubles lists every counter whose rise is an incident.
func countTroubles(s *status.Snapshot) map[Trouble]total {
	totals := map[Trouble]total{
		{Kind: Connections, What: "refused at limits.max_connections", Error: true}: {count: s.RefusedConnections},
		{Kind: Log, What: "lines dropped"}:                                          {count: s.LogLinesDropped},
		{Kind: health.Reload, What: "failed", Error: true}:                          {s.Reload.Failed, s.Reload.LastFailure},
		{Kind: health.Upgrade, What: "failed", Error: true}:                         {s.Upgrade.Failed, s.Upgrade.Error},
	}
	for i := range s.Routes {
		r := &s.Routes[i]
		for _, f := range r.Failures {
			trouble := Trouble{Route, r.Name, r.Pool, f.String(), f.IsError(), fmt.Sprint(f.Filter, f.Kind)}
			totals[trouble] = total{totals[trouble].count + f.Count, strings.Trim(f.Filter+": "+f.Detail, ": ")}
		}
	}
	for _, w := range s.Waits {
		totals[Trouble{Kind: Route, Name: w.Route, What: "no reply came in time"}] = total{count: w.TimedOut}
		totals[Trouble{Kind: Route, Name: w.Route, What: "not held, at a limit of await"}] = total{count: w.Skipped}
		totals[Trouble{Kind: Route, Name: w.Route, What: "replies that nobody waited for"}] = total{count: w.Ignored}
	}
	for _, l := range s.TLSListeners {
		for reason, n := range l.HandshakeErrors {
			totals[Trouble{Kind: Listener, Name: l.Name, What: "TLS handshake failed: " + reason}] = total{count: n}
		}
	}
	for i := range s.Queues {
		q := &s.Queues[i]
		for reason, n := range q.Dropped {
			dropped := total{count: n}
			if cause := cmp.Or(q.DropCause, q.SinkFailure.Cause); cause != "" && reason != "damaged" {
				dropped.detail = "the sink " + cause
			}
			totals[Trouble{Kind: health.Signals, Name: q.Route, What: "dropped: " + reason, Error: true}] = dropped
		}
	}
	return totals
}

// increase allows for a counter that began anew, with a route that came back.
func increase(before, now uint64) uint64 {
	if now < before {
		return now
	}
	return now - before
}

func (h *History) extend(now time.Time, trouble Trouble, n uint64, detail string) {
	incident := h.latest[trouble]
	if incident == nil || now.Sub(incident.Last) > incidentGap {
		if h.latest == nil {
			h.latest = map[Trouble]*Incident{}
		}
		incident = &Incident{Trouble: trouble, First: now, Last: now}
		h.latest[trouble] = incident
		h.incidents = append(h.incidents, incident)
	}
	incident.recent = incident.recent*math.Exp(-float64(now.Sub(incident.Last))/float64(ongoingSpan)) + float64(n)
	incident.Count += n
	incident.Last, incident.Detail = now, detail
}

// forget drops what is old and, past the limit, what matters least: a flood of
// 404s cannot push out an error.
func (h *History) forget(now time.Time) {
	h.incidents = slices.DeleteFunc(h.incidents, func(i *Incident) bool { return now.Sub(i.Last) > incidentSpan })
	if len(h.incidents) > maxIncidents {
		slices.SortStableFunc(h.incidents, func(a, b *Incident) int { return cmp.Or(errorsFirst(a, b), b.Rank-a.Rank, b.Last.Compare(a.Last)) })
		h.incidents = slices.Clone(h.incidents[:maxIncidents])
	}
	kept := make(map[*Incident]bool, len(h.incidents))
	for _, incident := range h.incidents {
		kept[incident] = true
	}
	maps.DeleteFunc(h.latest, func(_ Trouble, i *Incident) bool { return !kept[i] })
}

func errorsFirst(a, b *Incident) int {
	switch {
	case a.Error == b.Error:
		return 0
	case a.Error:
		return -1
	}
	return 1
}

// Incidents returns them by rank, and then the last to begin first.
func (h *History) Incidents() []Incident {
	list := make([]Incident, len(h.incidents))
	for i, incident := range h.incidents {
		list[i] = *incident
	}
	slices.SortFunc(list, func(a, b Incident) int {
		return cmp.Or(b.Rank-a.Rank, b.First.Compare(a.First), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.What+a.cause, b.What+b.cause))
	})
	return list
}
