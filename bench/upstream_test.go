package main

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func testUpstream(t *testing.T, b behaviour, config *tls.Config) *upstream {
	t.Helper()
	u, err := newUpstream(b, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { u.stop() })
	return u
}

func fetch(t *testing.T, c *http.Client, url, body string) (*http.Response, string) {
	t.Helper()
	res, err := c.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return res, string(text)
}

//nolint:bodyclose // fetch closes it
func TestUpstreamServesEveryProtocol(t *testing.T) {
	cert, _, err := selfSigned()
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		alpn   string
		major  int
		enable func(*http.Protocols, bool)
	}{
		"h1":     {"", 1, (*http.Protocols).SetHTTP1},
		"h1 TLS": {"http/1.1", 1, (*http.Protocols).SetHTTP1},
		"h2c":    {"", 2, (*http.Protocols).SetUnencryptedHTTP2},
		"h2 TLS": {"h2", 2, (*http.Protocols).SetHTTP2},
	} {
		t.Run(name, func(t *testing.T) {
			scheme, config := "http://", (*tls.Config)(nil)
			if tc.alpn != "" {
				scheme, config = "https://", &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{tc.alpn}}
			}
			u := testUpstream(t, behaviour{}, config)
			transport := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
			tc.enable(transport.Protocols, true)
			defer transport.CloseIdleConnections()
			body := jsonBody(mib)
			for range h2Window/mib + 2 { // more than one window
				res, text := fetch(t, &http.Client{Transport: transport, Timeout: time.Minute}, scheme+u.address+"/orders", body)
				if res.StatusCode != 200 || res.ProtoMajor != tc.major || text != responseBody || res.Header.Get("Date") != responseDate {
					t.Fatalf("got %s %s %v %q", res.Proto, res.Status, res.Header, text)
				}
			}
		})
	}
}

//nolint:bodyclose // fetch closes it
func TestFailingUpstreamPassesProbesAndCountsNothing(t *testing.T) {
	u := testUpstream(t, behaviour{status: 500}, nil)
	probe, _ := fetch(t, single, "http://"+u.address+"/healthz", "")
	res, _ := fetch(t, single, "http://"+u.address+"/signals", "{}")
	if probe.StatusCode != 200 || res.StatusCode != 500 || u.signals.Load() != 0 {
		t.Errorf("probe %s, signal %s, %d counted", probe.Status, res.Status, u.signals.Load())
	}
	u.stop()
	if err := restore(u); err != nil {
		t.Fatal(err)
	}
	if _, text := fetch(t, single, "http://"+u.address+"/bytes/3000000", ""); len(text) != 3000000 {
		t.Errorf("got %d bytes after a restart", len(text))
	}
}

func respond(in []byte, step int) (out string, signals int64, err error) {
	var conn bytes.Buffer
	s := &responder{upstream: new(upstream), conn: &conn}
	s.behaviour.Store(&behaviour{})
	for part := range slices.Chunk(in, step) {
		if _, err := s.Write(part); err != nil {
			return "", 0, err
		}
	}
	return conn.String(), s.signals.Load(), nil
}

var pipeline = slices.Concat(post("/signals", "application/json", `[{"a":1},{"a":2}]`), smallRequest,
	[]byte("GET / HTTP/1.1\r\nX: "+strings.Repeat("y", 700)+"\r\n\r\nPOST /signals HTTP/1.1\r\ncontent-LENGTH:2\r\n\r\n{}"))

func TestResponderCountsSignalsHoweverBytesArrive(t *testing.T) {
	for step := 1; step <= len(pipeline); step++ {
		if out, signals, err := respond(pipeline, step); err != nil || signals != 3 || out != strings.Repeat(string(plainResponse), 4) {
			t.Fatalf("in steps of %d: %d signals, %v, %q", step, signals, err, out)
		}
	}
}

func FuzzResponder(f *testing.F) {
	f.Add(pipeline)
	f.Add([]byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x01\x01\x05\x00\x00\x00\x01\x82"))
	f.Fuzz(func(t *testing.T, in []byte) {
		if bytes.Contains(in, []byte("/bytes/")) {
			t.Skip("the response could be of any size")
		}
		_, whole, err1 := respond(in, len(in)+1)
		_, split, err2 := respond(in, 3)
		if err1 == nil && err2 == nil && whole != split {
			t.Errorf("%d signals at once, %d in pieces", whole, split)
		}
	})
}

// A closed loop on one connection would record the stall once, and a fast median.
func TestPaceChargesAStallToEveryRequestItHoldsUp(t *testing.T) {
	var first sync.Once
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		first.Do(func() { time.Sleep(300 * time.Millisecond) })
	}))
	defer server.Close()
	got, err := pace(t.Context(), server.Listener.Addr().String(), load{connections: 1, rate: 200}, 100*time.Millisecond)
	if err != nil || got.Succeeded != 20 || got.P50 < 200_000 {
		t.Errorf("got %+v, %v; want 20 requests, each at least 200 ms late", got, err)
	}
}

func TestNumberedSinkStrikesOffOnlyWhatArrived(t *testing.T) {
	n := &numbered{owed: map[int]bool{1: true, 2: true, 3: true, 4: true}}
	for _, body := range []string{`{"number":1}`, `[{"number":1},{"number":3}]`, `[{"number":4}`} {
		n.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("POST", "/", strings.NewReader(body)))
	}
	if len(n.owed) != 2 || !n.owed[2] || !n.owed[4] {
		t.Errorf("still owed: %v, want 2 and 4", n.owed)
	}
}
