package gateway_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

func httpSame[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %.300q, want %.300q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func httpAwait[T any](t testing.TB, what string, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(gwtest.Patience):
		t.Fatalf("no %s", what)
	}
	return v
}

// httpKeys are further keys of a config's one listener, pool and route, and of its top level.
type httpKeys struct{ listener, pool, route, top string }

func (k httpKeys) yaml(endpoint string) string {
	more := func(keys string) string { return strings.TrimSuffix(", "+strings.TrimPrefix(keys, ", "), ", ") }
	return fmt.Sprintf("listeners: {main: {address: \"127.0.0.1:0\"%s}}\npools: {app: {endpoints: [%q]%s}}\nroutes: [{name: app, pool: app%s}]\n%s",
		more(k.listener), endpoint, more(k.pool), more(k.route), k.top)
}

// httpPairing is the protocols on the two sides of gw.
type httpPairing struct{ in, out string }

func httpEachPairing(t *testing.T, test func(*testing.T, httpPairing)) {
	t.Parallel()
	for _, in := range []string{"h1", "h1-tls", "h2c", "h2-tls"} {
		for _, out := range []string{"h1", "h1-tls", "h2c", "h2-tls"} {
			t.Run(in+" to "+out, func(t *testing.T) {
				t.Parallel()
				test(t, httpPairing{in, out})
			})
		}
	}
}

// httpRig is a net/http client, gw and a net/http endpoint.
type httpRig struct {
	*gwtest.Gateway
	t           *testing.T
	client      *http.Client
	url, direct string
	authority   *gwtest.Authority
}

func httpProtocols(name string) *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(strings.HasPrefix(name, "h1"))
	p.SetHTTP2(name == "h2-tls")
	p.SetUnencryptedHTTP2(name == "h2c")
	return p
}

func httpClient(t testing.TB, protocol string, secure *tls.Config) *http.Client {
	transport := &http.Transport{Protocols: httpProtocols(protocol), TLSClientConfig: secure, DisableCompression: true, ExpectContinueTimeout: gwtest.Patience}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: gwtest.Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func httpServe(t testing.TB, protocol string, secure *tls.Config, handler http.HandlerFunc) string {
	s := httptest.NewUnstartedServer(handler)
	s.Config.Protocols, s.Config.ErrorLog = httpProtocols(protocol), log.New(io.Discard, "", 0)
	if strings.HasSuffix(protocol, "-tls") {
		s.TLS, s.EnableHTTP2 = secure, protocol == "h2-tls"
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s.URL
}

func (p httpPairing) start(t *testing.T, keys httpKeys, handler http.HandlerFunc) *httpRig {
	r := &httpRig{t: t, authority: gwtest.NewAuthority(t), url: "http://"}
	cert := r.authority.Issue(t, "127.0.0.1")
	r.direct = httpServe(t, p.out, &tls.Config{Certificates: []tls.Certificate{cert.Certificate}}, handler)
	endpoint := r.direct
	if p.out == "h2c" {
		endpoint = strings.Replace(endpoint, "http", "h2c", 1)
	} else if p.out != "h1" {
		keys.pool += fmt.Sprintf(", tls: {ca: %q}", r.authority.CertFile)
	}
	if strings.HasSuffix(p.in, "-tls") {
		keys.listener += fmt.Sprintf(", tls: {cert: %q, key: %q}", cert.CertFile, cert.KeyFile)
		r.url = "https://"
	}
	r.Gateway = gwtest.Start(t, keys.yaml(endpoint))
	r.url += r.Address()
	r.client = httpClient(t, p.in, &tls.Config{RootCAs: r.authority.Pool})
	return r
}

// httpRequest takes header lines as "Name: value".
func httpRequest(t testing.TB, method, url string, body io.Reader, lines ...string) *http.Request {
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		req.Header.Add(name, value)
	}
	return req
}

// httpAnswer is a response whose body is closed, or will be with its test.
type httpAnswer struct {
	*http.Response
	text string
	err  error // of reading the body
}

func (a httpAnswer) whole() httpAnswer {
	body, err := io.ReadAll(a.Body)
	return httpAnswer{a.Response, string(body), err}
}

// open returns when the head has come.
func (r *httpRig) open(req *http.Request) httpAnswer {
	r.t.Helper()
	resp, err := r.client.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = resp.Body.Close() })
	return httpAnswer{Response: resp}
}

func (r *httpRig) ask(method, target string, body io.Reader, lines ...string) httpAnswer {
	r.t.Helper()
	return r.open(httpRequest(r.t, method, r.url+target, body, lines...)).whole()
}

// httpPipe is a request body that the test writes as it goes.
func httpPipe(t testing.TB) (io.Reader, *io.PipeWriter) {
	r, w := io.Pipe()
	t.Cleanup(func() { _ = w.CloseWithError(io.ErrClosedPipe) })
	return r, w
}

// httpWire is a connection on which a test spells out the bytes.
type httpWire struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func httpDial(t testing.TB, address string) *httpWire {
	t.Helper()
	c, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return httpWrap(t, c)
}

func httpWrap(t testing.TB, c net.Conn) *httpWire {
	t.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(gwtest.Patience))
	return &httpWire{c, t, bufio.NewReader(c)}
}

// send leaves a failure for the next read to show.
func (w *httpWire) send(text string) *httpWire {
	_, _ = io.WriteString(w, text)
	return w
}

// head returns the lines up to a blank one, or as many as there are.
func (w *httpWire) head() (head string) {
	for {
		line, err := w.in.ReadString('\n')
		if head += line; err != nil || line == "\r\n" {
			return head
		}
	}
}

func (w *httpWire) take(n int) string {
	p := make([]byte, n)
	n, _ = io.ReadFull(w.in, p)
	return string(p[:n])
}

func (w *httpWire) answer() httpAnswer {
	w.t.Helper()
	resp, err := http.ReadResponse(w.in, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	defer resp.Body.Close()
	return httpAnswer{Response: resp}.whole()
}

func (w *httpWire) ask(line string, lines ...string) httpAnswer {
	w.t.Helper()
	head := strings.Join(append([]string{line + " HTTP/1.1"}, lines...), "\r\n")
	if !strings.Contains(head, "\nHost:") {
		head += "\r\nHost: app.test"
	}
	return w.send(head + "\r\n\r\n").answer()
}

// closes fails unless the other side ends the connection with nothing more.
func (w *httpWire) closes() {
	w.t.Helper()
	if rest, err := io.ReadAll(w.in); len(rest) > 0 || err != nil {
		w.t.Errorf("got %.200q and %v, want a close", rest, err)
	}
}

// httpScripted is an endpoint that runs script on each connection, then closes it.
func httpScripted(t testing.TB, script func(*httpWire)) string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() { _ = ln.Close(); running.Wait() })
	running.Go(func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			running.Go(func() {
				defer c.Close()
				_ = c.SetDeadline(time.Now().Add(gwtest.Patience))
				script(&httpWire{c, t, bufio.NewReader(c)})
			})
		}
	})
	return ln.Addr().String()
}

// httpMirror answers with the request's body, and its head in Got-* headers.
func httpMirror(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	for name, values := range r.Header {
		w.Header()["Got-"+name] = values
	}
	w.Header().Set("Got-Line", r.Method+" "+r.RequestURI)
	w.Header().Set("Got-Host", r.Host)
	_, _ = w.Write(body)
}

func httpMirrored(t testing.TB, keys httpKeys) *gwtest.Gateway {
	return gwtest.Start(t, keys.yaml(gwtest.Upstream(t, httpMirror)))
}

// httpCases runs a table's rows as parallel subtests.
func httpCases[T any](t *testing.T, rows map[string]T, test func(*testing.T, T)) {
	t.Parallel()
	for name, row := range rows {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, row)
		})
	}
}
