package idempotency

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/molecule-man/go-brrr"

	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
)

func encoded(coding, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "br":
		w, _ = brrr.NewWriter(&out, 3)
	case "zstd":
		w, _ = zstd.NewWriter(&out)
	}
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func readAll(t *testing.T, body wire.Download) string {
	t.Helper()
	var all []byte
	for {
		p, err := body.Next()
		if errors.Is(err, io.EOF) {
			return string(all)
		}
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, p...)
	}
}

func TestReplayTakesOffACodingThatTheRepeatRefuses(t *testing.T) {
	plain := strings.Repeat("made", 50_000)
	for name, tc := range map[string]struct{ coding, body, accepted, wantCoding, want string }{
		"gzip":        {"GZIP", encoded("gzip", plain), "", "", plain},
		"deflate":     {"deflate", encoded("deflate", plain), "gzip", "", plain},
		"br":          {"br", encoded("br", plain), "*, br;q=0", "", plain},
		"zstd":        {"zstd", encoded("zstd", plain), "identity", "", plain},
		"two":         {"br, gzip", encoded("gzip", encoded("br", plain)), "gzip", "", plain},
		"taken":       {"other", "bytes", "*", "other", "bytes"},
		"unknown":     {"UTF-8", "bytes", "gzip", "UTF-8", "bytes"},
		"not as said": {"gzip", "bytes", "", "gzip", "bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			stored := Response{Status: 201, Kept: Whole, Fields: fieldsOf("Content-Encoding: " + tc.coding), Body: []byte(tc.body)}
			resp, err := stored.Replay(fieldsOf("Accept-Encoding: "+tc.accepted), nil)
			if err != nil {
				t.Fatal(err)
			}
			coding, _ := resp.Fields.Get(wire.ContentEncoding)
			if body := readAll(t, resp.Body); body != tc.want || string(coding) != tc.wantCoding {
				t.Errorf("got %d bytes in %q; want %d in %q", len(body), coding, len(tc.want), tc.wantCoding)
			}
		})
	}
}

func TestCaptureWaitsForRoomAndThenLetsTheBodyFlow(t *testing.T) {
	for name, tc := range map[string]struct {
		size         int
		sized, whole bool
		fullFor      time.Duration
	}{
		"room comes":             {500_000, true, true, 3 * time.Second},
		"room comes, no length":  {500_000, false, true, 3 * time.Second},
		"none comes":             {500_000, true, false, time.Hour},
		"none comes, no length":  {500_000, false, false, time.Hour},
		"a small one needs none": {1000, false, true, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var b budget.Budget
				var others, own budget.Account
				b.SetLimits(budget.Limits{budget.Responses: 2 << 20})
				others.Open(&b, nil)
				own.Open(&b, nil)
				others.Overdraw(budget.Responses, 2<<20)
				defer time.AfterFunc(tc.fullFor, others.Close).Stop()

				body := strings.Repeat("0123456789", tc.size/10)
				resp := new(held.Response).Set(200, nil, []byte(body))
				if !tc.sized {
					resp.Length = wire.Unknown
				}
				c, err := NewCapture(resp, "", &own)
				if err != nil {
					t.Fatal(err)
				}
				stored, err := Decode(c.Ending.Response)
				if err != nil || c.Whole != tc.whole || (stored.Kept == Whole && string(stored.Body) == body) != tc.whole {
					t.Errorf("stored %d bytes, whole %v, %v; want whole %v", len(c.Ending.Response), c.Whole, err, tc.whole)
				}
				if got := readAll(t, c.Head.Body); got != body {
					t.Errorf("the first client got %d bytes of %d, or others", len(got), len(body))
				}
				if counted := own.Held(budget.Responses); tc.whole && tc.size > held.SmallBytes && counted < tc.size {
					t.Errorf("%d bytes count as %d", tc.size, counted)
				}
			})
		})
	}
}
