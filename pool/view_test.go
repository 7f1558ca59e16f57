package pool

import (
	"testing"
	"time"
)

func TestPendingEndpointGetsNoTrialWhileAnotherIsIn(t *testing.T) {
	now := time.Now()
	pending := Member[int]{ID: "new", Pending: true}
	p, err := New(Options{EjectAfter: 1, Now: func() time.Time { return now }}, []Member[int]{pending})
	if err != nil {
		t.Fatal(err)
	}
	call := func(want string, result Result) {
		t.Helper()
		k, err := p.Pick(now, 0)
		if err != nil || k.Endpoint.ID() != want {
			t.Fatalf("picked %v, %v; want %s", k.Endpoint, err, want)
		}
		k.Report(now, result)
		k.Done()
	}
	call("new", Failed)
	if err := p.Update([]Member[int]{pending, {ID: "old"}}); err != nil {
		t.Fatal(err)
	}
	now = now.Add(time.Hour)
	for range 20 {
		call("old", ErrorResponse) // half the pool is out, so these eject nothing
	}
	p.Endpoints()[0].SetDown(false, "a probe passed")
	call("new", Succeeded)
}
