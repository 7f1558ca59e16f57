package main

import (
	"encoding/json"
	"testing"
	"time"
)

const (
	statLine    = "41 (a) b) S 1 40 40 0 -1 4194560 900 0 0 0 150 25 7 7 20 0 5 0 100"
	wrkOutput   = "Requests/sec: 10\n" + `{"Succeeded":90,"Refused":7,"Broken":3,"Seconds":2.5,"P50":10,"P99":20,"P999":30}` + "\n"
	h2Summary   = "requests: 9 total, 12 started, 9 done, 4 succeeded, 5 failed, 2 errored, 0 timeout\n"
	h2Log       = "1700\t200\t300\n1701\t200\t100\n1702\t503\t900\n1703\t200\t200\n"
	metricsPage = "# TYPE a counter 9\na{route=\"x y\",code=\"429\"} 2\na{code=\"200\"} 1e3\nab 7\nb 5"
)

func TestParseStat(t *testing.T) {
	if got, err := parseStat(statLine); err != nil || got != (stat{group: 40}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parseStat("41 (a) S 1"); err == nil {
		t.Error("took a cut line")
	}
}

func TestField(t *testing.T) {
	if got := field("VmRSSx:\t1 kB\nVmRSS:\t  12 kB\n", "VmRSS"); got != "12 kB" {
		t.Errorf("got %q", got)
	}
}

func TestParseWrk(t *testing.T) {
	if got, err := parseWrk(wrkOutput); err != nil || got != (tally{90, 7, 3, 2.5, 10, 20, 30}) || got.errors() != 10 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parseWrk("unable to connect"); err == nil {
		t.Error("took output with no result")
	}
}

func TestParseH2load(t *testing.T) {
	if got, err := parseH2load(h2Summary, h2Log, 2*time.Second); err != nil || got != (tally{4, 3, 2, 2, 200, 900, 900}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parseH2load("usage", "", time.Second); err == nil {
		t.Error("took output with no result")
	}
}

func TestMetricsSumByFamilyAndLabel(t *testing.T) {
	s := parseMetrics(metricsPage)
	if got := [...]float64{s.sum("a", ""), s.sum("a", `code="429"`), s.sum("b", ""), s.sum("c", "")}; got != [...]float64{1002, 2, 5, 0} {
		t.Errorf("got %v", got)
	}
}

func TestBodiesAreJSONOfTheSizeAsked(t *testing.T) {
	for _, size := range []int{smallBody, 200 * kib} {
		if body := jsonBody(size); len(body) != size || !json.Valid([]byte(body)) {
			t.Errorf("%d bytes asked, %d made: %.100s", size, len(body), body)
		}
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{statLine, wrkOutput, h2Summary + h2Log, metricsPage} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseStat(text)
		_, _ = parseWrk(text)
		parseMetrics(text).sum("a", "")
		if got, err := parseH2load(text, text, time.Second); err == nil && (got.P50 > got.P99 || got.P99 > got.P999) {
			t.Errorf("percentiles out of order: %+v", got)
		}
	})
}
