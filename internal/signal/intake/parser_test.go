package intake

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.uber.org/goleak"

	"github.com/gw/gw/internal/budget"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const sample = `{"id":"0b9f6c1e-6d1b-4c55-9a1e-3f2f4f7d8a10","stage":"PROCESSED","aggregate":{"context":"orders","name":"order","version":42},"ok":true,"error":null,"amounts":[2.50,-1e3],"note":"caf\u00e9 ☕","time":1767225600000}`

func pack(body string) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(body))
	w.Close()
	return b.Bytes()
}

func nested(depth int) string {
	return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

func TestBodiesAsPeopleSendThem(t *testing.T) {
	var p Parser
	for body, want := range map[string][]string{
		sample:                          {sample},
		"\ufeff {\"a\": 2.50}\r\n":      {`{"a": 2.50}`},
		"[ {\"a\":1} ,\n\t{} ]\n":       {`{"a":1}`, `{}`},
		"[ ]":                           nil,
		"\n{\"a\":1}\r\n\r\n{\"b\":[]}": {`{"a":1}`, `{"b":[]}`},
		"{\n \"a\": 1\n}\n{\n}\n":       {"{\n \"a\": 1\n}", "{\n}"},
		"\ufeff{}\n\ufeff{\"a\":\"}\"}": {`{}`, `{"a":"}"}`},
		`{"a":1}{"b":2} {}`:             {`{"a":1}`, `{"b":2}`, `{}`},
		nested(MaxDepth):                {nested(MaxDepth)},
	} {
		for coding, sent := range map[string][]byte{"": []byte(body), "Identity": []byte(body), "GZip": pack(body), " ": pack(body), "identity": packZstd(body), "deflate": packZlib(body), "zstd": packZstd(body)} {
			got, err := p.Split(sent, []byte(coding), &Rules{MaxUnpacked: len(body), MaxSignal: len(body)})
			if err != nil || !slices.EqualFunc(got, want, func(g []byte, w string) bool { return string(g) == w }) {
				t.Errorf("%.40q as %q: got %q, %v", body, coding, got, err)
			}
		}
	}
}

func TestMalformedBodyNamesOffsetAndCause(t *testing.T) {
	for body, want := range map[string]string{
		"":                    "offset 0: the body is empty",
		`{"n":5`:              "offset 6: the body ends, expected ',' or '}'",
		`{"n":5},{"n":6}`:     "offset 7: found ','",
		`[{"n":5},]`:          "offset 9: found ']'",
		`[{"n":5}] x`:         "offset 10: found 'x'",
		`[{} {}]`:             "offset 4: found '{', expected ',' or ']'",
		`[1]`:                 "offset 1: found '1', expected '{'",
		`{n:1}`:               "offset 1: found 'n', expected a name",
		`{"n":01}`:            "offset 6",
		`{"n":[1}}`:           "offset 7",
		"{}\n{\"n\":NaN}":     "offset 8: found 'N', expected a value",
		"{\"n\":\"a\nb\"}":    "offset 7: found byte 0x0a",
		"{\"n\":\"caf\xe9\"}": "offset 9: found byte 0xe9, expected UTF-8",
		`{"n":"\u12g4"}`:      "offset 10",
		"\xff\xfe{\x00}\x00":  "UTF-16",
		nested(MaxDepth + 1):  "levels of nesting",
	} {
		got, err := new(Parser).Split([]byte(body), nil, &Rules{MaxUnpacked: 1 << 20, MaxSignal: 1 << 20})
		if got != nil || err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrTooLarge) {
			t.Errorf("%.40q: got %q, %v; want %q", body, got, err, want)
		}
	}
}

func TestLimitsAndEncodings(t *testing.T) {
	var p Parser
	for name, tc := range map[string]struct {
		body   []byte
		coding string
		want   error
	}{
		"signal":      {[]byte(`[{},{"a":"123"}]`), "", ErrTooLarge},
		"count":       {[]byte(`[{},{},{}]`), "", ErrTooLarge},
		"brotli":      {[]byte(`{}`), "br", ErrEncoding},
		"two members": {append(pack("{}\n"), pack("{}")...), "x-gzip", nil},
	} {
		if _, err := p.Split(tc.body, []byte(tc.coding), &Rules{MaxUnpacked: 100, MaxSignal: 10, MaxSignals: 2}); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func TestUnwrap(t *testing.T) {
	rules := Rules{MaxSignal: 24, Unwrap: ParsePointer("/data/batch")}
	for body, want := range map[string]string{
		`{"key":"longer than a signal may be","data":{"batch":[ {"n":1} , {"n":2} ]}}`: `[{"n":1} {"n":2}] <nil>`,
		`{"data":{"batch":[{"n":1}]}}{"n":2} {"data":{"batch":[{"n":3}]}}`:             `[{"n":1} {"n":2} {"n":3}] <nil>`,
		`{"data":{"batch":[]}}`:                                    `[] <nil>`,
		`{"data":{"batch":7}}`:                                     `[{"data":{"batch":7}}] <nil>`,
		`[{"data":{"batch":[]}}]`:                                  `[{"data":{"batch":[]}}] <nil>`,
		`{"n":1}[{"n":2}]`:                                         "offset 7: found '['",
		`{"data":{"batch":[{},7]}}`:                                "offset 21: found '7'",
		`{"data":{"batch":[{}]},}`:                                 "offset 23: found '}'",
		`{"data":{"batch":[{"n":"longer than a signal may be"}]}}`: "too large: the signal at byte offset 18",
	} {
		signals, err := new(Parser).Split([]byte(body), nil, &rules)
		if got := fmt.Sprintf("%s %v", signals, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func TestWrappersAreKeptWithTheirSignals(t *testing.T) {
	rules := Rules{MaxUnpacked: 1000, MaxSignal: 100, Unwrap: ParsePointer("/d/b"), KeepWrappers: true}
	var p Parser
	for body, want := range map[string]string{
		"{\"k\":1,\r\n\"d\":{\"b\":[{},\n{}]},\"z\":\"\\n\"}":                          `[{{"k":1,"d":{"b":[]},"z":"\n"} [{} {}]}]`,
		`{"n":1}{"d":{"b":[{"n":2}]}}{"d":{"b":[]}}{"k":2,"d":{"b":[{"n":3}]}}{"n":4}`: `[{ [{"n":1}]} {{"d":{"b":[]}} [{"n":2}]} {{"k":2,"d":{"b":[]}} [{"n":3}]} { [{"n":4}]}]`,
		`{"d":{"b":[]}}`: `[{ []}]`,
		`[{},{}]`:        `[{ [{} {}]}]`,
	} {
		_, err := p.Split([]byte(body), nil, &rules)
		if got := fmt.Sprintf("%s", slices.Collect(p.Groups())); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", body, got, err, want)
		}
	}
}

func TestWrappersAreBounded(t *testing.T) {
	rules := Rules{MaxUnpacked: 20_000, MaxSignal: 100, Unwrap: ParsePointer("/b"), KeepWrappers: true}
	long := `{"k":"` + strings.Repeat("x", 10_000) + `","b":[{}`
	for body, want := range map[string]error{
		strings.Repeat(`{"b":[{}]}`, MaxWrappers):   nil,
		strings.Repeat(`{"b":[{}]}`, MaxWrappers+1): ErrTooLarge,
		long + strings.Repeat(",{}", 30) + "]}":     nil,
		long + strings.Repeat(",{}", 31) + "]}":     ErrTooLarge,
	} {
		if _, err := new(Parser).Split([]byte(body), nil, &rules); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", len(body), err, want)
		}
	}
}

func TestParserCountsWhatItHolds(t *testing.T) {
	var all budget.Budget
	var account budget.Account
	account.Open(&all, nil)
	rules := Rules{MaxUnpacked: 1 << 20, MaxSignal: 1 << 20, Unwrap: ParsePointer("/b"), KeepWrappers: true}
	for name, body := range map[string][]byte{
		"empty signals":  []byte(strings.Repeat("{}", 65_000)),
		"ever smaller":   []byte(strings.Repeat(sample, 600) + strings.Repeat("{}", 65_000)),
		"packed":         pack(strings.Repeat("{}", 65_000)),
		"a long wrapper": packZstd(`{"b":[{}],"k":"` + strings.Repeat("x", 100_000) + `"}`),
	} {
		p := Parser{Memory: &account}
		if _, err := p.Split(body, nil, &rules); err != nil {
			t.Fatal(err)
		}
		holds := cap(p.text)
		if len(p.signals) > shortList {
			holds += cap(p.signals) * entrySize
		}
		if p.unpacked != nil {
			holds += cap(p.unpacked.B)
		}
		if got := all.Usage(budget.Bodies).Used; got != int64(holds) {
			t.Errorf("%s: %d bytes are counted, and %d held", name, got, holds)
		}
		p.Release()
		if got := all.Usage(budget.Bodies).Used; got != 0 {
			t.Errorf("%s: %d bytes are counted after Release", name, got)
		}
	}
}

// splitSlowly is the same grammar in terms of encoding/json.
func splitSlowly(body []byte) (signals []json.RawMessage, ok bool) {
	start := func(b []byte) []byte { return bytes.TrimLeft(bytes.TrimPrefix(b, []byte("\ufeff")), " \t\r\n") }
	rest := start(body)
	if len(rest) == 0 || !utf8.Valid(body) {
		return nil, false
	}
	if rest[0] == '[' {
		if json.Unmarshal(rest, &signals) != nil {
			return nil, false
		}
		rest = nil
	}
	for len(rest) > 0 {
		var s json.RawMessage
		if json.NewDecoder(bytes.NewReader(rest)).Decode(&s) != nil {
			return nil, false
		}
		signals = append(signals, s)
		rest = start(bytes.TrimLeft(rest[len(s):], " \t\r\n"))
	}
	return signals, !slices.ContainsFunc(signals, func(s json.RawMessage) bool { return s[0] != '{' })
}

func agreeWithEncodingJSON(t *testing.T, body []byte) {
	if packed, _ := findCoding(nil, body); packed != nil {
		return
	}
	got, err := new(Parser).Split(body, nil, &Rules{MaxUnpacked: len(body), MaxSignal: len(body)})
	if err != nil && strings.Contains(err.Error(), wantShallow) {
		return
	}
	var p Parser
	unwrapped, unwrapErr := p.Split(body, nil, &Rules{MaxUnpacked: len(body), MaxSignal: len(body), Unwrap: Pointer{"a"}, KeepWrappers: true})
	if unwrapErr == nil {
		for group := range p.Groups() {
			if len(group.Wrapper) > 0 && !json.Valid(group.Wrapper) {
				t.Fatalf("%q: the wrapper is %q", body, group.Wrapper)
			}
		}
	}
	if slices.ContainsFunc(unwrapped, func(signal []byte) bool { return !json.Valid(signal) }) {
		t.Fatalf("%q: unwrapped to %q", body, unwrapped)
	}
	want, ok := splitSlowly(body)
	if ok != (err == nil) || ok && !slices.EqualFunc(got, want, func(g []byte, w json.RawMessage) bool { return bytes.Equal(g, w) }) {
		t.Fatalf("%q: got %q, %v; want %q, %v", body, got, err, want, ok)
	}
}

var seeds = []string{sample, `{"a":[{},{"b":1}]}`, `[{"a":[{},[-0.1E+2,false]]} , {"\"\\\/":""}]`, "\ufeff{}\r\n\n{\"a\":{\"b\":0}}\n"}

func TestEveryChangeOfOneByteAgreesWithEncodingJSON(t *testing.T) {
	for _, seed := range seeds {
		for i := range len(seed) {
			agreeWithEncodingJSON(t, []byte(seed[:i]))
			for c := range 256 {
				body := []byte(seed)
				body[i] = byte(c)
				agreeWithEncodingJSON(t, body)
			}
		}
	}
}

func FuzzSplit(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(agreeWithEncodingJSON)
}

func FuzzAppendEscaped(f *testing.F) {
	f.Add("plain text, \"quoted\" \\ \r\n\t\x00\x1f\x7f é \u2028 \ufffd \xff")
	f.Fuzz(func(t *testing.T, text string) {
		var got string
		quoted := fmt.Appendf(nil, `"%s"`, AppendEscaped(nil, []byte(text)))
		if err := json.Unmarshal(quoted, &got); err != nil || got != string([]rune(text)) || !utf8.Valid(quoted) {
			t.Fatalf("%q became %s: %v", text, quoted, err)
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	var p Parser
	body := []byte(sample)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := p.Split(body, nil, &Rules{MaxUnpacked: 1 << 20, MaxSignal: 1 << 20}); err != nil {
			b.Fatal(err)
		}
		p.Release()
	}
}
