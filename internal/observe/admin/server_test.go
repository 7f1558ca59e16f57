package admin

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gw/gw/internal/observe/health"
	"github.com/gw/gw/internal/observe/status"
)

func expect(t *testing.T, s *Server, path string, code int, text string) {
	t.Helper()
	if w := get(s, path); w.Code != code || !strings.Contains(w.Body.String(), text) {
		t.Errorf("%s: %d %.300q, want %d with %q", path, w.Code, w.Body, code, text)
	}
}

func TestReadinessDoesNotWaitForASample(t *testing.T) {
	s, src := start(t, io.Discard)
	expect(t, s, "/readyz", 200, "ready")

	src.change(func(s *source) {
		s.snapshot.Pools = []status.Pool{{Name: "app", Required: true, Endpoints: []status.Endpoint{{Address: "a:1", Health: "DOWN", Reason: "probe got 503"}}}}
	})
	expect(t, s, "/readyz", 503, "pool app is DOWN: every endpoint is DOWN (a:1: probe got 503)")
	expect(t, s, "/livez", 200, "live")
	w := get(s, "/health")
	var r health.Report
	if err := json.Unmarshal(w.Body.Bytes(), &r); err != nil || w.Code != 200 || r.Status != health.Down || r.Ready || !r.Live {
		t.Errorf("/health: %d %s, %v", w.Code, w.Body, err)
	}

	src.change(func(s *source) { s.snapshot = status.Snapshot{Draining: true} })
	expect(t, s, "/readyz", 503, "draining")
	expect(t, s, "/livez", 200, "live")
}

func TestHungSnapshotFailsLivenessInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, src := start(t, io.Discard)
		synctest.Wait()
		hang := make(chan struct{})
		src.change(func(s *source) { s.hang = hang })

		expect(t, s, "/readyz", 503, "cannot be read")
		expect(t, s, "/metrics", 503, "cannot be read")
		time.Sleep(3 * time.Minute)
		expect(t, s, "/livez", 200, "live")
		time.Sleep(10 * time.Second)
		began := time.Now()
		expect(t, s, "/livez", 503, "no health sample")
		if waited := time.Since(began); waited != 0 {
			t.Errorf("/livez waited %v", waited)
		}

		close(hang)
		synctest.Wait()
		expect(t, s, "/livez", 200, "live")
	})
}

func TestCloseOutlastsAHungSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, src := start(t, io.Discard)
		hang := make(chan struct{})
		defer close(hang)
		src.change(func(s *source) { s.hang = hang })
		time.Sleep(time.Minute)
		began := time.Now()
		s.Close()
		if took := time.Since(began); took != closeTimeout {
			t.Errorf("Close took %v", took)
		}
	})
}

func TestSamplerFollowsAReloadAndLogsEachChangeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		s, src := start(t, &log)
		synctest.Wait()
		src.change(func(s *source) {
			s.snapshot = status.Snapshot{Serving: true, MaxInflight: 100}
			s.config.Health.SampleInterval = time.Hour
		})
		time.Sleep(2 * configPoll)
		src.change(func(s *source) { s.snapshot.Inflight = 95 })
		time.Sleep(30 * time.Minute)
		expect(t, s, "/health", 200, `{"status":"UP"`)
		expect(t, s, "/livez", 200, "live")

		src.change(func(s *source) { s.config.Health.SampleInterval = 100 * time.Millisecond })
		time.Sleep(2 * time.Second)
		expect(t, s, "/health", 200, `{"status":"DEGRADED"`)
		src.change(func(s *source) { s.snapshot.Inflight = 0 })
		time.Sleep(time.Second)
		s.Close()

		want := `{"level":"warn","status":"DEGRADED","ready":true,"cause":"commands is DEGRADED: 95 of at most 100 commands are in flight","message":"health changed"}
{"level":"info","status":"UP","ready":true,"message":"health changed"}
`
		if log.String() != want {
			t.Errorf("log:\n%s", &log)
		}
	})
}

func TestServeMovesToAnotherListener(t *testing.T) {
	s, _ := start(t, io.Discard)
	responses := func(address string) bool {
		_, err := Fetch(t.Context(), address)
		return err == nil
	}
	first := listen(t, s)
	if !responses(first) {
		t.Fatal("the first listener does not respond")
	}
	second := listen(t, s)
	if responses(first) || !responses(second) {
		t.Error("only the second listener should respond")
	}

	silent, err := net.Dial("tcp", second)
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	s.Close()
	s.Close()
	if responses(second) || responses(listen(t, s)) {
		t.Error("a closed server responds")
	}
}

func TestProfilesAreOptIn(t *testing.T) {
	s, src := start(t, io.Discard)
	for _, name := range []string{"", "goroutine", "profile", "trace", "symbol"} {
		expect(t, s, "/debug/pprof/"+name, http.StatusNotFound, "admin.pprof")
	}
	src.change(func(s *source) { s.config.Admin.Pprof = true })
	expect(t, s, "/debug/pprof/goroutine?debug=1", 200, "goroutine profile")
	expect(t, s, "/debug/pprof/cmdline", http.StatusNotFound, "") // arguments may hold secrets
}

func TestPageIsWholeAndSelfContained(t *testing.T) {
	s, _ := start(t, io.Discard)
	w := get(s, "/")
	if csp := w.Header().Get("Content-Security-Policy"); w.Code != 200 || !strings.HasPrefix(csp, "default-src 'none'") || strings.Contains(csp, "unsafe") {
		t.Errorf("/: %d with policy %q", w.Code, csp)
	}
	expect(t, s, "/elsewhere", http.StatusNotFound, "")

	links := regexp.MustCompile(`(?:href|src)="([^"]+)"|from '\./([^']+)'`)
	files, _ := fs.Glob(page, "page/*")
	reached := map[string]bool{"page/index.html": true}
	for _, file := range files {
		text, _ := page.ReadFile(file)
		for _, m := range links.FindAllStringSubmatch(string(text), -1) {
			path := m[1]
			if path == "" {
				path = "page/" + m[2]
			}
			reached[path] = true
			w := get(s, "/"+path)
			// Browsers refuse a module of any other type.
			if kind := w.Header().Get("Content-Type"); w.Code != 200 || strings.HasSuffix(path, ".js") && !strings.Contains(kind, "javascript") {
				t.Errorf("%s links to %s: %d %s", file, path, w.Code, kind)
			}
		}
	}
	for _, file := range files {
		if !reached[file] {
			t.Errorf("nothing links to %s", file)
		}
	}
}
