package admin

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/gw/gw/internal/observe/history"
	"github.com/gw/gw/internal/observe/status"
)

func TestFetchedReportPrintsAsATable(t *testing.T) {
	s, _ := start(t, io.Discard)
	r, err := Fetch(t.Context(), listen(t, s))
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(r.Snapshot, sample()) {
		t.Errorf("the snapshot changed on its way: %+v", r.Snapshot)
	}
	r.Health.Components = r.Health.Components[:4] // the queue's verdict depends on the first sample
	r.Health.Components[3].Since = r.Time.Add(-time.Minute)
	r.Incidents = []history.Incident{{
		Trouble: history.Trouble{Kind: history.Route, Name: "orders", What: "502, broken"},
		Detail:  "the endpoint broke off", Count: 4, First: r.Time.Add(-time.Minute), Last: r.Time.Add(-time.Second),
	}}
	r.Splits = map[string][]Share{"orders": {{"app", 9}}}
	r.Replays = map[string]string{"events": "gw replay /dead.ndjson --into /state"}
	r.Orphans = []status.Orphan{{Route: "old", Path: "/state/spool/old", Signals: 7, Bytes: 2048}}
	var out strings.Builder
	if err := WriteTable(&out, r); err != nil {
		t.Fatal(err)
	}
	golden(t, "table.golden", out.String())
}

func TestTableKeepsNamesAsText(t *testing.T) {
	r := &Report{Snapshot: sample()}
	r.Pools[0].Endpoints[1].Reason = "a\x1b[2Jb\tc\nd"
	r.Reload.Error = "gw.yaml:1: one\r\ngw.yaml:2: t\awo"
	var out strings.Builder
	if err := WriteTable(&out, r); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"a\uFFFD[2Jb\uFFFDc\uFFFDd\n", "failed:\n  gw.yaml:1: one\n  gw.yaml:2: t\uFFFDwo\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestFetchNamesWhatRespondedInstead(t *testing.T) {
	for _, tc := range []struct {
		code       int
		body, want string
	}{
		{404, "", "not the admin port of a gateway: /status responded with 404"},
		{200, "<html>", "sent no gateway's report"},
		{200, `{"status":"ok"}`, "/status has no health"},
		{503, "busy\n", "responded with 503: busy"},
	} {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(tc.code)
			_, _ = io.WriteString(w, tc.body)
		}))
		_, err := Fetch(t.Context(), other.URL)
		other.Close()
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%d %s: %v, want %q", tc.code, tc.body, err, tc.want)
		}
	}
}

func TestAddressAsPeopleTypeIt(t *testing.T) {
	for address, want := range map[string]string{
		"localhost:9901":           "http://localhost:9901/status",
		":9901":                    "http://127.0.0.1:9901/status",
		"0.0.0.0:9901":             "http://127.0.0.1:9901/status",
		"[::]:9901":                "http://127.0.0.1:9901/status",
		"[::1]:9901":               "http://[::1]:9901/status",
		"HTTP://localhost:9901/":   "http://localhost:9901/status",
		"https://localhost/gw/":    "https://localhost/gw/status",
		"http://localhost/status/": "http://localhost/status",
		"":                         "",
		"localhost:port":           "",
		"ftp://localhost":          "",
	} {
		if got, err := statusURL(address); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: %q, %v; want %q", address, got, err, want)
		}
	}
}

// A report comes from whatever listens at the address that a user typed.
func FuzzTableOfAnyReport(f *testing.F) {
	seed, _ := json.Marshal(Report{Snapshot: sample()})
	f.Add(seed)
	f.Add([]byte(`{"version":"\u001b","routes":[{"name":"a","duration":{"bounds":[1,2],"counts":[1]}}],"pools":[{}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r Report
		if json.Unmarshal(data, &r) != nil {
			return
		}
		var out strings.Builder
		err := WriteTable(&out, &r)
		if err != nil || strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("%q, %v", &out, err)
		}
	})
}
