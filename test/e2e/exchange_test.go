package e2e_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/gw/gw/internal/gwtest"
)

// message is what one end sends, or sees of the other.
type message struct {
	Line            string
	Status          int
	Header, Trailer http.Header
	Body            []byte
	Sized           bool
}

func drawMessage(t *rapid.T, names ...string) message {
	value := rapid.StringMatching(`([!-~é]([ -~\té]{0,30}[!-~])?)?`)
	fields := func(names ...string) http.Header {
		return rapid.MapOfN(rapid.SampledFrom(names), rapid.SliceOfN(value, 1, 3), 0, len(names)).Draw(t, "fields")
	}
	m := message{
		Header: fields(append(names, "X-A", "X_b", "Content-Type", "Cache-Control")...), Trailer: http.Header{},
		Body:  gwtest.Noise(rapid.SampledFrom([]int{0, 1, 100, 4096, 65535, 65536, 65537, 150_000}).Draw(t, "size")),
		Sized: rapid.Bool().Draw(t, "sized"),
	}
	if !m.Sized && len(m.Body) > 0 {
		m.Trailer = fields("X-Sum", "X-Took")
	}
	return m
}

func (m message) String() string {
	return fmt.Sprintf("%s %d %q, %d bytes, %q", m.Line, m.Status, m.Header, len(m.Body), m.Trailer)
}

func TestExchangesAreTheSameThroughTheGateway(t *testing.T) {
	t.Parallel()
	var script, seen atomic.Pointer[message]
	handler := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, name := range []string{"X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Request-Id", "Connection", "Via"} {
			r.Header.Del(name)
		}
		seen.Store(&message{Line: r.Method + " " + r.Host + " " + r.RequestURI, Header: r.Header, Body: body, Trailer: r.Trailer})
		m, header := script.Load(), w.Header()
		header["Date"], header["Content-Type"] = []string{"Wed, 01 Jan 2031 00:00:00 GMT"}, nil
		for name, values := range m.Header {
			header[name] = values
		}
		if m.Sized {
			header.Set("Content-Length", fmt.Sprint(len(m.Body)))
		}
		w.WriteHeader(m.Status)
		_ = http.NewResponseController(w).Flush()
		_, _ = w.Write(m.Body)
		for name, values := range m.Trailer {
			header[http.TrailerPrefix+name] = values
		}
	}
	// net/http's two versions differ in small ways, so the direct exchange has the endpoint's.
	protocols := []string{"h1", "h1-tls", "h2c", "h2-tls"}
	for _, in := range protocols {
		t.Run(in, func(t *testing.T) {
			rigs, direct := map[string]*gwtest.Chain{}, map[string]*http.Client{}
			for _, out := range protocols {
				rigs[out] = gwtest.Protocols{In: in, Out: out}.Start(t, gwtest.Keys{}, handler)
				direct[out] = gwtest.HTTPClient(t, out, &tls.Config{RootCAs: rigs[out].Authority.Pool})
			}
			rapid.Check(t, func(rt *rapid.T) {
				out := rapid.SampledFrom(protocols).Draw(rt, "out")
				method := rapid.SampledFrom([]string{"GET", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "PROPFIND", "HEAD"}).Draw(rt, "method")
				target := rapid.StringMatching(`(/([a-zA-Z~;=,:@]|%2F|%20|%c3%A9){1,6}){1,3}/?(\?[a-z&=+;%/?]{0,10})?`).Draw(rt, "target")
				question, response := drawMessage(rt, "Accept", "Authorization", "Range"), drawMessage(rt, "Set-Cookie", "Location", "Etag")
				response.Status = rapid.SampledFrom([]int{200, 201, 204, 206, 304, 400, 404, 418, 500, 503, 599}).Draw(rt, "status")
				question.Sized = question.Sized || len(question.Body) == 0
				if method == "HEAD" || response.Status == 204 || response.Status == 304 {
					response.Trailer = nil
					if method != "HEAD" || response.Status == 204 {
						response.Body, response.Sized = nil, false
					}
				}
				if len(response.Body) == 0 && len(response.Trailer) > 0 {
					response.Sized = false // gw drops a length of 0 to make room for trailers
				}
				script.Store(&response)
				exchange := func(client *http.Client, url string) [2]message {
					req := gwtest.NewRequest(t, method, url+target, bytes.NewReader(question.Body))
					req.Host, req.Header = "app.test", question.Header.Clone()
					if req.Header.Set("User-Agent", "test"); !question.Sized {
						req.ContentLength, req.Trailer = -1, question.Trailer.Clone()
					}
					resp, err := client.Do(req)
					if err != nil {
						rt.Fatal(err)
					}
					defer resp.Body.Close()
					body, err := io.ReadAll(resp.Body)
					if err != nil {
						rt.Fatal(err)
					}
					return [2]message{*seen.Swap(nil), {Status: resp.StatusCode, Header: resp.Header, Body: body, Trailer: resp.Trailer}}
				}
				want, got := exchange(direct[out], rigs[out].UpstreamURL), exchange(rigs[out].Client, rigs[out].URL)
				for i := range got {
					if got[i].String() != want[i].String() || !bytes.Equal(got[i].Body, want[i].Body) {
						rt.Fatalf("through gw: %v\ndirect: %v", got[i], want[i])
					}
				}
			})
		})
	}
}

func TestBodiesFlowBothWaysAtOnce(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		r := p.Start(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			w.Header().Set("Version", r.Proto[5:6])
			for buf := make([]byte, 100); control.Flush() == nil; {
				n, err := r.Body.Read(buf)
				if _, _ = w.Write(buf[:n]); err != nil {
					return
				}
			}
		})
		body, upload := gwtest.Pipe(t)
		a := r.Open(gwtest.NewRequest(t, "POST", r.URL, body))
		gwtest.Equal(t, "versions", a.Proto[5:6]+a.Header.Get("Version"), p.In[1:2]+p.Out[1:2])
		for _, piece := range []string{"a", "second", "and a third"} {
			_, _ = io.WriteString(upload, piece)
			got := make([]byte, len(piece))
			_, _ = io.ReadFull(a.Body, got)
			gwtest.Equal(t, "piece", string(got), piece)
		}
		_ = upload.Close()
		gwtest.Equal(t, "end", a.ReadAll().Err, nil)
	})
}

func TestLargeBodiesPassWholeOrVisiblyCut(t *testing.T) {
	data := gwtest.Noise(1 << 20)
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		r := p.Start(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(data)))
			if r.Method == "GET" {
				_, _ = w.Write(data[:len(data)-1])
				panic(http.ErrAbortHandler)
			}
			gwtest.Echo(w, r)
		})
		if a := r.Ask("PUT", "/", bytes.NewReader(data)); a.Err != nil || a.Text != string(data) {
			t.Errorf("status %d, %d bytes, %v", a.StatusCode, len(a.Text), a.Err)
		}
		if a := r.Ask("GET", "/", nil); a.Err == nil || !bytes.HasPrefix(data, []byte(a.Text)) {
			t.Errorf("a cut response has %d bytes and ends in %v", len(a.Text), a.Err)
		}
	})
}

func TestInterimResponsesAndCookiesPass(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		r := p.Start(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Link", "</a.css>")
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Del("Link")
			gwtest.Echo(w, r)
		})
		var interim []string
		req := gwtest.NewRequest(t, "POST", r.URL, strings.NewReader("data"), "Expect: 100-continue", `Cookie: a=1; b="2"; c={}`)
		a := r.Open(req.WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(code int, header textproto.MIMEHeader) error {
				interim = append(interim, fmt.Sprint(code, header["Link"]))
				return nil
			},
		}))).ReadAll()
		gwtest.Equal(t, "interim responses", interim, []string{"100 []", "103 [</a.css>]"})
		gwtest.Equal(t, "body and final Link", a.Text+a.Header.Get("Link"), "data")
		gwtest.Equal(t, "cookies", a.Header["Got-Cookie"], []string{`a=1; b="2"; c={}`})
	})
}

func TestEarlyRefusalReachesAnUploader(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		r := p.Start(t, gwtest.Keys{}, func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			http.Error(w, "sign in", http.StatusUnauthorized)
		})
		body, upload := gwtest.Pipe(t)
		go func() { _, _ = upload.Write(make([]byte, 1000)) }()
		req := gwtest.NewRequest(t, "PUT", r.URL, body)
		req.ContentLength = 20 << 20
		a := r.Open(req)
		_ = upload.CloseWithError(io.ErrClosedPipe)
		gwtest.Equal(t, "status", a.StatusCode, 401)
	})
}

func TestCutResponseNeverLooksWhole(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		cut := make(chan struct{}, 1)
		r := p.Start(t, gwtest.Keys{Pool: "transport: {payload_max_bytes: 1000}"}, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/sized" {
				w.Header().Set("Content-Length", "8")
			}
			_, _ = io.WriteString(w, "half")
			_ = http.NewResponseController(w).Flush()
			if <-cut; r.URL.Path != "/oversized" {
				panic(http.ErrAbortHandler)
			}
			_, _ = w.Write(make([]byte, 1000))
		})
		defer close(cut)
		for _, path := range []string{"/sized", "/unsized", "/oversized"} {
			a := r.Open(gwtest.NewRequest(t, "GET", r.URL+path, nil))
			cut <- struct{}{}
			if a = a.ReadAll(); a.Err == nil {
				t.Errorf("%s: %q looks whole", path, a.Text)
			}
		}
		r.AwaitMetric(3, "gw_requests_total", `code="200"`)
	})
}

func TestCutUploadNeverLooksWhole(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		began, ended := make(chan struct{}, 4), make(chan error, 4)
		r := p.Start(t, gwtest.Keys{Route: "max_request_bytes: 200000"}, func(_ http.ResponseWriter, r *http.Request) {
			began <- struct{}{}
			_, err := io.Copy(io.Discard, r.Body)
			ended <- err
		})
		for _, tc := range []struct {
			length   int64
			oversize bool
		}{{-1, false}, {100_000, false}, {-1, true}} {
			body, upload := gwtest.Pipe(t)
			go func() {
				_, _ = upload.Write(make([]byte, 10_000))
				if <-began; tc.oversize {
					_, _ = upload.Write(make([]byte, 190_001))
					_ = upload.Close()
				}
				_ = upload.CloseWithError(io.ErrClosedPipe)
			}()
			req := gwtest.NewRequest(t, "POST", r.URL, body)
			req.ContentLength = tc.length
			if tc.oversize {
				gwtest.Equal(t, "status", r.Open(req).StatusCode, 413)
			} else if resp, err := r.Client.Do(req); err == nil {
				_ = resp.Body.Close()
			}
			if gwtest.Receive(t, "end of the upload", ended) == nil {
				t.Errorf("%+v looks whole", tc)
			}
		}
	})
}

func TestLeavingClientEndsTheCall(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		began, ended := make(chan struct{}, 2), make(chan struct{}, 2)
		r := p.Start(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/events" {
				w.Header().Set("Content-Type", "text/event-stream")
				_ = http.NewResponseController(w).Flush()
			}
			began <- struct{}{}
			<-r.Context().Done()
			ended <- struct{}{}
		})
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		r.Open(gwtest.NewRequest(t, "GET", r.URL+"/events", nil).WithContext(ctx))
		go func() { <-began; <-began; leave() }()
		if resp, err := r.Client.Do(gwtest.NewRequest(t, "GET", r.URL, nil).WithContext(ctx)); err == nil {
			_ = resp.Body.Close()
			t.Errorf("status %d from a silent endpoint", resp.StatusCode)
		}
		gwtest.Receive(t, "end of one call", ended)
		gwtest.Receive(t, "end of both calls", ended)
		r.AwaitMetric(1, "gw_requests_total", `code="499"`)
		r.AwaitMetric(0, "gw_endpoint_inflight")
	})
}

// An endless response that nobody reads fills the buffers on its way and no more.
func TestStalledReaderHoldsBackTheEndpointAndIsDropped(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		const bound = 64 << 20
		written := make(chan int, 1)
		r := p.Start(t, gwtest.Keys{Listener: "body_timeout: 150ms"}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream") // so that only the client's silence counts
			total := 0
			for piece := make([]byte, 64<<10); total < bound; total += len(piece) {
				if _, err := w.Write(piece); err != nil {
					break
				}
			}
			written <- total
		})
		a := r.Open(gwtest.NewRequest(t, "GET", r.URL, nil))
		if gwtest.Receive(t, "end of the response", written) >= bound {
			t.Error("the endpoint was not held back")
		}
		if _, err := io.Copy(io.Discard, a.Body); err == nil {
			t.Error("the response looks whole")
		}
	})
}

func TestSilenceHasItsLimits(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		r := p.Start(t, gwtest.Keys{Listener: "body_timeout: 100ms"}, func(w http.ResponseWriter, r *http.Request) {
			if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/stall" {
				_ = http.NewResponseController(w).Flush()
			}
			<-r.Context().Done()
		})
		if r.Ask("GET", "/stall", nil).Err == nil {
			t.Error("a stalled response looks whole")
		}
		gwtest.Equal(t, "status of a silent endpoint", r.Ask("GET", "/", nil, "Gw-Timeout: 200ms").StatusCode, 504)
		body, upload := gwtest.Pipe(t)
		a := r.Open(gwtest.NewRequest(t, "POST", r.URL, body))
		_ = upload.Close()
		gwtest.Equal(t, "status of a silent upload", a.StatusCode, 408)
	})
}

func TestEventStreamsHaveTheirOwnLimits(t *testing.T) {
	t.Parallel()
	speak := make(chan struct{})
	keys := gwtest.Keys{Listener: "body_timeout: 50ms, stream_idle_timeout: 2s", Pool: "transport: {payload_max_bytes: 8}"}
	r := gwtest.Protocols{In: "h1", Out: "h1"}.Start(t, keys, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-speak:
		case <-r.Context().Done():
		}
		_, _ = io.WriteString(w, "data: over the payload limit\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	a := r.Open(gwtest.NewRequest(t, "GET", r.URL, nil))
	outlastBodyTimeout(t, r.Gateway)
	close(speak)
	a = a.ReadAll()
	gwtest.Equal(t, "events", a.Text, "data: over the payload limit\n\n")
	gwtest.Equal(t, "end", a.Err, io.ErrUnexpectedEOF)
}
