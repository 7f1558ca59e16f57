package history

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gw/gw/internal/observe/health"
	"github.com/gw/gw/internal/observe/status"
)

var start = time.Unix(1e9, 0)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func failing(name string, code int, count uint64) status.Route {
	return status.Route{Name: name, Pool: "app", Failures: []status.Failure{{Ending: status.Ending{Code: code, Outcome: "answered"}, Count: count}}}
}

func expect(t *testing.T, h *History, want ...string) {
	t.Helper()
	var got []string
	for _, i := range h.Incidents() {
		got = append(got, fmt.Sprintf("%s %s %d (%s) %v-%v", i.Name, i.What, i.Count, i.Detail, i.First.Sub(start).Seconds(), i.Last.Sub(start).Seconds()))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestIncidentsRankByHarmNow(t *testing.T) {
	var h History
	h.Record(at(0), &status.Snapshot{Routes: []status.Route{failing("stopped", 500, 9000)}}, nil)
	routes := []status.Route{failing("limited", 429, 900), failing("begun", 500, 1), failing("stray", 404, 1), {Codes: map[int]uint64{200: 1000}}}
	h.Record(at(20), &status.Snapshot{Routes: routes}, nil)
	expect(t, &h, "limited 429, answered 900 () 20-20", "begun 500, answered 1 () 20-20", "stopped 500, answered 9000 () 0-0", "stray 404, answered 1 () 20-20")
}

func TestIncidentsKeepTheirCause(t *testing.T) {
	var h History
	h.Record(at(0), &status.Snapshot{
		Reload:       status.Reload{Failed: 1, LastFailure: "no such key"},
		Queues:       []status.Queue{{Route: "events", Dropped: map[string]uint64{"refused": 2}, DropCause: "answered 400"}},
		TLSListeners: []status.TLSListener{{Name: "public", HandshakeErrors: map[string]uint64{"version": 3}}},
	}, nil)
	h.Record(at(60), &status.Snapshot{}, nil)
	expect(t, &h, " failed 1 (no such key) 0-0", "events dropped: refused 2 (the sink answered 400) 0-0", "public TLS handshake failed: version 3 () 0-0")
}

func TestIncidentsOutliveTheirRouteAndThenGo(t *testing.T) {
	var h History
	for _, step := range [][2]int{{0, 2}, {10, 5}, {50, 5}, {100, 6}} {
		h.Record(at(step[0]), &status.Snapshot{Routes: []status.Route{failing("orders", 502, uint64(step[1]))}}, nil)
	}
	h.Record(at(120), &status.Snapshot{Pools: []status.Pool{{Name: "new", Joining: true}}}, []health.Component{
		{Kind: health.Pool, Name: "new", Status: health.Down, Harm: health.Outage},
		{Kind: health.Pool, Name: "app", Status: health.Degraded, Harm: health.Impaired, Reason: "slow"},
		{Kind: health.Pool, Name: "web", Status: health.Degraded, Harm: health.Recovered},
	})
	expect(t, &h, "orders 502, answered 1 () 100-100", "orders 502, answered 5 () 0-10", "app DEGRADED 0 (slow) 120-120")
	h.Record(at(121).Add(incidentSpan), &status.Snapshot{}, nil)
	if len(h.Incidents())+len(h.latest) != 0 {
		t.Errorf("%+v stay", h.Incidents())
	}
}

func TestFloodOfClientErrorsIsBoundedAndKeepsAnError(t *testing.T) {
	var h History
	s := status.Snapshot{Routes: []status.Route{failing("orders", 500, 1)}}
	h.Record(at(0), &s, nil)
	for i := range 4 * maxIncidents {
		s.Routes = append(s.Routes, failing(strconv.Itoa(i), 404, 1))
	}
	h.Record(at(1), &s, nil)
	if got := h.Incidents(); len(got) != maxIncidents || len(h.latest) != maxIncidents || got[0].Name != "orders" {
		t.Errorf("%d incidents, the first %+v", len(got), got[0])
	}
}
