package status

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

func TestFailuresAreErrorsOrTheClients(t *testing.T) {
	var c FailureCounter
	var adding sync.WaitGroup
	for _, e := range []Ending{
		{502, "broken", 0}, {200, "cut", 0}, {200, "answered", 14},
		{404, "answered", 0}, {429, "rate_limited", 0}, {499, "abandoned", 0}, {200, "answered", 5},
	} {
		for range 10 {
			adding.Go(func() { c.Add(e, "", "") })
		}
	}
	adding.Wait()
	var r Route
	c.Report(&r)
	if r.Errors != 30 || r.ClientErrors != 40 || len(r.Failures) != 7 {
		t.Errorf("%+v", r)
	}
	if n := testing.AllocsPerRun(100, func() {
		c.Add(Ending{429, "rate_limited", 0}, "rate_limit", "the limit of 100 requests per 1s for each address is reached")
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestDetailsCannotGrowTheFailuresWithoutBound(t *testing.T) {
	var c FailureCounter
	for i := range 1000 {
		c.Add(Ending{400, "malformed", 0}, "", fmt.Sprint("at offset ", i))
		c.Add(Ending{401, "unauthorized", 0}, "jwt", strings.Repeat("a", i+1))
	}
	var r Route
	c.Report(&r)
	if f := r.Failures[0]; f.Detail != "at offset 999" || f.Count != 1000 || len(r.Failures) != maxDetailedFailures+1 || r.ClientErrors != 2000 {
		t.Errorf("%d failures of %d requests, the first %+v", len(r.Failures), r.ClientErrors, f)
	}
}
