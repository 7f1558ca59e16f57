package main

import (
	"encoding/xml"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

func TestJudgeOverload(t *testing.T) {
	const ms = time.Millisecond
	got := judgeOverload([]attempt{
		{0, 40 * ms, 7 * ms, 200}, {100 * ms, 150 * ms, 0, 202},
		{990 * ms, 1050 * ms, 0, 200}, // ends after the load, so it is no goodput
		{200 * ms, 201 * ms, 0, 503}, {300 * ms, 1300 * ms, 0, 0},
		{1100 * ms, 1101 * ms, 0, 503}, {1250 * ms, 1500 * ms, 0, 200}, // not yet normal
		{1500 * ms, 1540 * ms, 0, 200},
	}, time.Second)
	want := figures{goodput: 1, loadLag: 7, refusals: 1, errorCount: 1, recovery: 0.25, p50: 50, p99: 60}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOpenLoopDoesNotWaitForResponses(t *testing.T) {
	const requests = 5
	var arrived sync.WaitGroup
	arrived.Add(requests)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	}))
	defer server.Close()
	loop := newOpenLoop(server.Listener.Addr().String(), "/")
	loop.patience = time.Minute
	loop.offer(t.Context(), 100, 0, requests*10*time.Millisecond)
	attempts := loop.finish()
	for _, a := range attempts {
		if !a.succeeded() {
			t.Errorf("got %+v", a)
		}
	}
	if len(attempts) != requests {
		t.Errorf("%d attempts, want %d", len(attempts), requests)
	}
}

func TestGoodputChartHasACurveForEachContestant(t *testing.T) {
	step := func(name string, multiple, gw, nginx float64) result {
		return result{Name: name, Judge: goodput, Rows: []row{
			{Name: "gw", Median: figures{offered: multiple, goodput: gw}}, {Name: "nginx", Median: figures{offered: multiple, goodput: nginx}},
		}}
	}
	rep := report{Scenarios: []result{step("overload-commands-0.5x", 0.5, 50, 50), step("overload-commands-10x", 10, 100, 0)}}
	var picture struct {
		Curves []struct {
			Points string `xml:"points,attr"`
		} `xml:"polyline"`
	}
	if err := xml.Unmarshal([]byte(rep.charts()["overload-commands.svg"]), &picture); err != nil {
		t.Fatal(err)
	}
	if c := picture.Curves; len(c) != 2 || c[0].Points != "70.0,160.0 570.0,50.0 " || c[1].Points != "70.0,160.0 570.0,270.0 " {
		t.Errorf("got %v", c)
	}
}
