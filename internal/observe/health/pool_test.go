package health

import (
	"testing"
	"time"

	"github.com/gw/gw/internal/observe/status"
)

func TestWorstIsByHarmAndASlowEndpointIsStillNamed(t *testing.T) {
	r := newRig()
	failedOnce := status.Endpoint{Address: "a:1", Health: "DEGRADED", Reason: "last failure: responded with 500", LastFailure: r.now.Add(-12 * time.Second)}
	r.pool.Endpoints[0] = failedOnce
	r.expect(t, Degraded, true, "(a:1: last failure: responded with 500, 12s ago)")
	r.Pools = append(r.Pools, status.Pool{Name: "web", Endpoints: []status.Endpoint{
		failedOnce,
		{Address: "b:1", Health: "DEGRADED", Symptom: status.Slow, Reason: "slow: 60ms"},
		{Address: "c:1", Health: "DOWN"}, {Address: "d:1", Health: "DOWN"}, {Address: "e:1", Health: "DOWN"},
	}})
	r.expect(t, Degraded, true, "pool web is DEGRADED: 5 of 5 endpoints not UP (c:1; d:1; e:1; b:1: slow: 60ms; and 1 more)")
}
