package health

import (
	"fmt"
	"slices"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
)

// manyFailures is the fail count from which failures are no accident.
const manyFailures = 10

func judgePool(now time.Time, p *status.Pool, limits config.Health) Component {
	c := Component{Kind: Pool, Name: p.Name, Status: Up, Required: p.Required}
	switch {
	case p.Joining && p.Required && *limits.DiscoveryRequired:
		c.note(Outage, "not yet resolved or probed")
	case p.Joining:
		c.note(Impaired, "not yet resolved or probed")
	case len(p.Endpoints) == 0:
		c.note(Outage, "no endpoints")
	default:
		judgeEndpoints(now, &c, p.Endpoints)
	}
	if p.DiscoveryError != "" {
		c.note(Impaired, "the last look-up failed: "+p.DiscoveryError)
	}
	if d := age(now, p.Handover); d > limits.HandoverGrace {
		c.note(Impaired, "an endpoint removed "+roundDuration(d)+" ago still has commands")
	}
	return c
}

// judgeEndpoints names the worst endpoints and the first with each symptom, and
// counts the rest, so that the reason stays short in a pool of any size.
func judgeEndpoints(now time.Time, c *Component, endpoints []status.Endpoint) {
	notUp := slices.DeleteFunc(slices.Clone(endpoints), func(e status.Endpoint) bool { return EndpointHarm(&e) == Harmless })
	if len(notUp) == 0 {
		return
	}
	slices.SortStableFunc(notUp, func(a, b status.Endpoint) int { return int(EndpointHarm(&b) - EndpointHarm(&a)) })
	var named []string
	symptoms := map[string]bool{"": true}
	for _, e := range notUp {
		if len(named) < mostNamed || !symptoms[e.Symptom] {
			named = append(named, describe(now, &e))
			symptoms[e.Symptom] = true
		}
	}
	if len(notUp) == len(endpoints) && EndpointHarm(&notUp[len(notUp)-1]) == Outage {
		c.note(Outage, fmt.Sprintf("every endpoint is DOWN (%s)", list(named, len(notUp))))
		return
	}
	c.note(min(EndpointHarm(&notUp[0]), Losing), fmt.Sprintf("%d of %d endpoints not UP (%s)", len(notUp), len(endpoints), list(named, len(notUp))))
}

func describe(now time.Time, e *status.Endpoint) string {
	if e.Reason == "" {
		return e.Address
	}
	return e.Address + ": " + e.DatedReason(now)
}

// EndpointHarm lets an ejection count even with a window shorter than it.
func EndpointHarm(e *status.Endpoint) Harm {
	switch {
	case Status(e.Health) == Down:
		return Outage
	case e.State == status.Ejected || e.State == status.Down || e.Symptom == status.Stuck || e.Symptom == status.Overloaded:
		return Losing
	case e.Symptom == status.Slow || Status(e.Health) == Degraded && e.FailCount >= manyFailures:
		return Impaired
	case Status(e.Health) == Degraded:
		return Recovered
	}
	return Harmless
}
