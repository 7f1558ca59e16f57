package e2e_test

import (
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestReplicasShareALimitAndAskNothingAboutAClientOverIt(t *testing.T) {
	r := startReplicas(t, gwtest.Keys{Route: "rate_limit: {requests: 4, per: 1h, header: X-Key, shared: true}"}, nil)
	for _, c := range []*gwtest.Client{r.a, r.b, r.a, r.b} {
		c.Want(200, "GET /", "", "X-Key: ann")
	}
	for range 10 {
		r.a.Want(429, "GET /", "", "X-Key: ann")
		r.b.Want(429, "GET /", "", "X-Key: ann")
	}
	r.gateways[0].AwaitMetric(3, "gw_store_round_trips_total") // it had to learn of the fourth request
	r.gateways[1].AwaitMetric(2, "gw_store_round_trips_total")
	r.a.Want(200, "GET /", "", "X-Key: bob")

	gwtest.Reload(t, r.gateways[0], strings.Replace(r.yaml, "requests: 4", "requests: 5", 1))
	r.a.Want(200, "GET /", "", "X-Key: ann")
	r.a.Want(429, "GET /", "", "X-Key: ann")
}

func TestReplicaCountsOnByItselfWhileTheStoreIsAway(t *testing.T) {
	r := startReplicas(t, gwtest.Keys{Route: "rate_limit: {requests: 3, per: 1h, shared: true}"}, nil)
	r.a.Want(200, "GET /", "")
	r.b.Want(200, "GET /", "")
	r.store.Close()
	r.b.Want(200, "GET /", "")
	r.b.Want(429, "GET /", "")
	r.gateways[1].AwaitMetric(0, "gw_store_up")
	_, health := r.gateways[1].Admin("/health")
	gwtest.Contains(t, health, "counts shared rate limits by itself")
}
