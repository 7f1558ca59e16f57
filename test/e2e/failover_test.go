package e2e_test

import (
	"strconv"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const splitWithADeadPool = `
pools: {dead: {endpoints: ["%s"]}, a: {endpoints: ["%s"]}, b: {endpoints: ["%s"]}, zero: {endpoints: ["%s"]}}
routes:
  - name: app
    failover: %v
    sticky: {header: User}
    split: [{pool: dead, weight: 50}, {pool: a, weight: %d}, {pool: b, weight: %d}, {pool: zero, weight: 0}]`

func TestFailoverSharesByWeightAndKeepsUsersInPlace(t *testing.T) {
	_, c := gwtest.Startf(t, splitWithADeadPool,
		gwtest.RefusingAddress(t), namedUpstream(t, "a"), namedUpstream(t, "b"), namedUpstream(t, "zero"), true, 3, 1)
	got := map[string]int{}
	for i := range 400 {
		user := "User: " + strconv.Itoa(i)
		first := c.Want(200, "POST /", "x", user).Text
		gwtest.Equal(t, "the pool of a user's second request", c.Want(200, "POST /", "x", user).Text, first)
		got[first]++
	}
	if got["a"] < 260 || got["b"] < 60 || got["zero"] > 0 {
		t.Errorf("400 users went %v, want about 300 to a and 100 to b", got)
	}
}

func TestNoFailoverToWeightZeroOrUnasked(t *testing.T) {
	dead, a, b, zero := gwtest.RefusingAddress(t), namedUpstream(t, "a"), namedUpstream(t, "b"), namedUpstream(t, "zero")
	_, onlyZero := gwtest.Startf(t, splitWithADeadPool, dead, a, b, zero, true, 0, 0)
	_, unasked := gwtest.Startf(t, splitWithADeadPool, dead, a, b, zero, false, 1, 0)
	for range 10 {
		onlyZero.Want(503, "GET /", "", "User: 1")
		unasked.Want(503, "GET /", "", "User: 1")
	}
}
