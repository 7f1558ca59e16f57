package replay

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gw/gw/internal/signal/deadletter"
)

// receiver responds with status(body), and took lists "origin body" for what it took.
func receiver(t *testing.T, status func(w http.ResponseWriter, r *http.Request, body string) int) (url string, took func() []string) {
	var mu sync.Mutex
	var bodies []string
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, code := string(must(io.ReadAll(r.Body))), 202
		if status != nil {
			code = status(w, r, body)
		}
		if code == 202 {
			bodies = append(bodies, strings.TrimSpace(r.Header.Get("Gw-Origin")+" "+body))
		}
		w.WriteHeader(code)
	}))
	t.Cleanup(s.Close)
	return s.URL, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return bodies
	}
}

func TestVersion1IsReplayedByteForByte(t *testing.T) {
	for name, tc := range map[string]struct {
		opts Options
		want []string
	}{
		"bare":        {Options{Route: "clicks"}, []string{`node:80 {"n":2}`}},
		"route":       {Options{Route: "events"}, []string{pretty}},
		"no envelope": {Options{Route: "events", Envelope: true}, []string{pretty}},
		"envelope":    {Options{Route: "clicks", Envelope: true}, []string{`node:80 {"client":"192.0.2.1","signal":{"n":2}}`}},
	} {
		url, took := receiver(t, nil)
		if _, err := Post(t.Context(), "../signal/deadletter/testdata/version1.ndjson", url, tc.opts); err != nil || !slices.Equal(took(), tc.want) {
			t.Errorf("%s: got %q, %v", name, took(), err)
		}
	}
}

func TestDamagedAndRefusedLettersHoldBackNoOther(t *testing.T) {
	content := "\ufeff" + strings.ReplaceAll(string(lines(0, 2)), "\n", "\r\n") + "\n{\"version\":1,\"ti\n" + strings.TrimSpace(string(lines(2, 4)))
	url, took := receiver(t, func(_ http.ResponseWriter, _ *http.Request, body string) int {
		if strings.Contains(body, `{"n":2}`) {
			return 422
		}
		return 202
	})
	var progress bytes.Buffer
	got, err := Post(t.Context(), fileOf(t, content), url, Options{Progress: &progress})
	if err == nil || got != (Summary{Queued: 3, Refused: 1, Damaged: 1, Next: 7}) || !slices.Equal(took(), []string{`[{"n":0},{"n":1}]`, `{"n":3}`}) {
		t.Errorf("got %+v, %v, %q", got, err, took())
	}
	if p := progress.String(); !strings.Contains(p, ":4: not a whole") || !strings.Contains(p, ":5: the response was 422") {
		t.Errorf("progress: %s", p)
	}
}

func TestReplayWaitsAfter429AndResumesAfterAFailure(t *testing.T) {
	path, statuses := fileOf(t, string(lines(0, 100))), []int{429, 202, 302, 202}
	url, took := receiver(t, func(w http.ResponseWriter, r *http.Request, _ string) (code int) {
		if r.Host != "shop.example" || r.Header.Get("Authorization") != "Bearer x" {
			return 401
		}
		w.Header().Set("Location", "/login")
		code, statuses = statuses[0], statuses[1:]
		return code
	})
	opts := Options{Headers: http.Header{"host": {"shop.example"}, "Authorization": {"Bearer x"}}}
	first, err := Post(t.Context(), path, url, opts)
	if err == nil || !strings.Contains(err.Error(), "resume with --from 65") {
		t.Fatalf("got %v", err)
	}
	opts.From = first.Next
	second, err := Post(t.Context(), path, url, opts)
	if err != nil || first.Queued+second.Queued != 100 || strings.Count(strings.Join(took(), ""), "{") != 100 {
		t.Errorf("%v, then %v: %v", first, second, err)
	}
}

func TestReplayDoesNotChaseWhatIsAppended(t *testing.T) {
	path := fileOf(t, string(lines(0, 500)))
	f := must(deadletter.Open(path, 1<<20))
	url, _ := receiver(t, func(http.ResponseWriter, *http.Request, string) int {
		must(f.Write(lines(0, 10)))
		return 202
	})
	if got, err := Post(t.Context(), path, url, Options{}); err != nil || got != (Summary{Queued: 500, Next: 501}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestReplayErrorsNameTheirCause(t *testing.T) {
	url, _ := receiver(t, nil)
	busy, _ := receiver(t, func(w http.ResponseWriter, _ *http.Request, _ string) int {
		w.Header().Set("Retry-After", "3600")
		return 503
	})
	one := fileOf(t, string(lines(0, 1)))
	for want, tc := range map[string]struct{ path, url, route string }{
		":2: format version 2 is newer": {fileOf(t, string(lines(0, 1))+`{"version":2,"signal":{}}`), url, ""},
		"must look like":                {one, "localhost:8080", ""},
		"no such file":                  {one + ".absent", url, ""},
		`no letter is of route "event"; the file has ["events"]`: {one, url, "event"},
		":1: the response was 503":                               {one, busy, ""},
	} {
		if _, err := Post(t.Context(), tc.path, tc.url, Options{Route: tc.route}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
