package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

func storing(s *site, sink string) string {
	return s.config("pools: {app: {endpoints: [" + sink + "]}}\nroutes: [{name: events, pool: app, signal: {concurrency: 1, format: array}}]")
}

func TestSpoolOfAKilledGatewayIsShownAndReplayed(t *testing.T) {
	s := newSite(t)
	s.write("gw.yaml", storing(s, gwtest.FreeAddress(t)))
	s.expect("check", 0)
	if _, err := os.Stat(s.path("gw.state")); err == nil {
		t.Error("gw check made the folder")
	}
	gw := s.start("run")
	if got := ask(http.MethodPost, s.public, "/", `[{"n": 1},{"n": 2}]`); !strings.HasPrefix(got, "202") {
		t.Fatal(got)
	}
	s.expect("check", 0)
	s.must(gw.Process.Kill())
	exitStatus(gw)

	for _, dir := range []string{"gw.state", "gw.state/spool", "gw.state/spool/events"} {
		s.expect("spool "+dir, 0, "events  2  ")
	}
	s.expect("spool .", 1, "holds no spool")
	s.write("left", s.expect("spool gw.state --print", 0))
	sink := s.upstream(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.write("replayed", string(body))
	})
	s.expect("replay left --to http://"+sink, 0)
	if got := s.read("replayed"); got != `[{"n": 1},{"n": 2}]` {
		t.Errorf("got %q", got)
	}
}

func TestUpgradeSendsStoredSignalsOnceAndThoseOfTheOldProcessFirst(t *testing.T) {
	s := newSite(t)
	var mu sync.Mutex
	var took []int
	config := storing(s, s.upstream(func(_ http.ResponseWriter, r *http.Request) {
		var batch []struct{ N int }
		_ = json.NewDecoder(r.Body).Decode(&batch) // a bad batch shows as missing signals
		time.Sleep(20 * time.Millisecond)          // so that there is a backlog
		mu.Lock()
		defer mu.Unlock()
		for _, signal := range batch {
			took = append(took, signal.N)
		}
	}))
	s.write("gw.yaml", config)
	old := s.start("run --pid-file pid")
	s.awaitPID(0)
	// For a moment both processes accept, so the new one marks its responses.
	s.write("gw.yaml", strings.Replace(config, "signal:", "response_headers: {set: {X-Process: new}}, signal:", 1))
	sent, byProcess := 0, map[string][]int{}
	send := func() {
		response, err := client.Post("http://"+s.public, "application/json", strings.NewReader(fmt.Sprintf(`{"n":%d}`, sent)))
		s.must(err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusAccepted {
			t.Fatal(response.Status)
		}
		process := response.Header.Get("X-Process")
		byProcess[process] = append(byProcess[process], sent)
		sent++
	}
	send()
	s.must(old.Process.Signal(syscall.SIGUSR2))
	exited := make(chan int, 1)
	go func() { exited <- exitStatus(old) }()
	for len(exited) == 0 {
		send()
	}
	pid := s.awaitPID(old.Process.Pid)
	defer func() { _ = syscall.Kill(pid, syscall.SIGKILL) }()
	send()
	s.eventually("all signals", func() bool { mu.Lock(); defer mu.Unlock(); return len(took) >= sent })
	want := slices.Concat(byProcess[""], byProcess["new"])
	if status := <-exited; status != 0 || len(byProcess) != 2 || !slices.Equal(took, want) {
		t.Errorf("status %d; accepted %v, took %v", status, byProcess, took)
	}
}
