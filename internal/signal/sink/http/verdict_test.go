package httpsink

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/sink"
)

func newSink(signal config.Signal) *Sink {
	cfg := config.Config{Routes: []config.Route{{Signal: &signal}}}
	cfg.SetDefaults()
	return &Sink{Config: &signal}
}

func TestVerdictOfEachStatus(t *testing.T) {
	outage := []int{0, 401, 408, 429, 502, 503, 504}
	for name, tc := range map[string]struct {
		cfg    config.Signal
		stored bool
		want   map[sink.Verdict][]int
	}{
		"stored": {config.Signal{}, true, map[sink.Verdict][]int{
			sink.Retry: outage, sink.Split: {400, 413, 422}, sink.Suspect: {301, 402, 403, 404, 405, 409, 415, 500, 501, 507, 521, 530},
		}},
		"in memory": {config.Signal{}, false, map[sink.Verdict][]int{
			sink.Retry: outage, sink.Split: {400, 413, 422}, sink.Suspect: {403, 404, 500, 507, 521}, sink.Refused: {301, 402, 405, 409},
		}},
		"retry_on stated": {config.Signal{RetryOn: []int{403, 507}}, true, map[sink.Verdict][]int{
			sink.Retry: {0, 507}, sink.Split: {400, 404, 500}, sink.Suspect: {403}, sink.Refused: {405, 503},
		}},
		"split_on stated": {config.Signal{SplitOn: []int{409}}, true, map[sink.Verdict][]int{
			sink.Retry: {403, 500}, sink.Split: {400, 409}, sink.Suspect: {507},
		}},
	} {
		for want, codes := range tc.want {
			for _, code := range codes {
				if got := newSink(tc.cfg).verdict(code, tc.stored, false); got != want {
					t.Errorf("%s, %d: got verdict %d, want %d", name, code, got, want)
				}
			}
		}
	}
}

func verdictsOfBulk(code int, body string, signals ...sink.Signal) (verdicts []sink.Verdict) {
	outcomes := make([]sink.Outcome, len(signals))
	newSink(config.Signal{Format: "bulk"}).setOutcomes(&sink.Batch{Signals: signals, Stored: true}, &response{status: code, body: []byte(body)}, outcomes)
	for _, outcome := range outcomes {
		verdicts = append(verdicts, outcome.Verdict)
	}
	return verdicts
}

func TestBulkResponseIsReadItemByItem(t *testing.T) {
	item := func(code int, kind, reason string) string {
		return fmt.Sprintf(`{"errors":true,"items":[{"create":{"status":%d,"error":{"type":%q,"reason":%q}}},{"create":{"status":201}}]}`, code, kind, reason)
	}
	type verdicts = []sink.Verdict
	for _, tc := range []struct {
		code     int
		body, id string
		want     verdicts
	}{
		{200, `{ "errors" : false }`, "", verdicts{sink.Delivered, sink.Delivered}},
		{200, `<html>in maintenance</html>`, "", verdicts{sink.Retry, sink.Retry}},
		{200, `{"errors":true,"items":[{"create":{"status":201}}]}`, "", verdicts{sink.Retry, sink.Retry}},
		{200, item(429, "es_rejected_execution_exception", ""), "", verdicts{sink.Retry, sink.Delivered}},
		{200, item(403, "cluster_block_exception", ""), "", verdicts{sink.Suspect, sink.Delivered}},
		{200, item(409, "version_conflict_engine_exception", ""), "a", verdicts{sink.Delivered, sink.Delivered}},
		{200, item(409, "version_conflict_engine_exception", ""), "", verdicts{sink.Suspect, sink.Delivered}},
		{200, item(400, "mapper_parsing_exception", "index_closed_exception"), "", verdicts{sink.Refused, sink.Delivered}},
		{200, item(400, "index_closed_exception", "closed"), "", verdicts{sink.Suspect, sink.Delivered}},
		{200, item(400, "illegal_argument_exception", "no write index is defined for alias [a]"), "", verdicts{sink.Suspect, sink.Delivered}},
		{400, `{"error":{"type":"index_closed_exception"},"status":400}`, "", verdicts{sink.Suspect, sink.Suspect}},
		{400, `{"error":{"type":"parse_exception"},"status":400}`, "", verdicts{sink.Split, sink.Split}},
	} {
		if got := verdictsOfBulk(tc.code, tc.body, sink.Signal{ID: []byte(tc.id)}, sink.Signal{}); !slices.Equal(got, tc.want) {
			t.Errorf("%d %s: got %v, want %v", tc.code, tc.body, got, tc.want)
		}
	}
}

func FuzzBulkResponse(f *testing.F) {
	f.Add(200, `{"errors":true,"items":[{"create":{"status":400,"error":{"type":"a"}}}]}`)
	f.Fuzz(func(t *testing.T, code int, body string) {
		if got := verdictsOfBulk(code, body, sink.Signal{}); got[0] == sink.Delivered && code/100 != 2 {
			t.Errorf("%d delivered a signal", code)
		}
	})
}

func TestFormats(t *testing.T) {
	signals := []sink.Signal{{Data: []byte("{\r\n\"a\":\"\\n\"}"), ID: []byte("x")}, {Data: []byte("{}")}}
	for format, want := range map[string]string{
		"json":   "[{\r\n\"a\":\"\\n\"},{}]",
		"ndjson": `{  "a":"\n"}` + "\n{}\n",
		"bulk":   `{"create":{"_id":"x"}}` + "\n" + `{  "a":"\n"}` + "\n" + `{"create":{}}` + "\n{}\n",
	} {
		packed, _ := encode(&config.Signal{Format: format, Gzip: true}, signals, 1, false)
		r, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(r); string(got) != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", format, got, err, want)
		}
	}
}
