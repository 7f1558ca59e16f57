package gwtest

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Response is a response whose body is closed, or will be with its test.
// If Client.Do fails, its status is 0.
type Response struct {
	*http.Response
	Text string
	Err  error // of sending the request or reading the body
}

// ReadAll reads the body into Text.
func (a Response) ReadAll() Response {
	body, err := io.ReadAll(a.Body)
	return Response{a.Response, string(body), err}
}

// Client calls one listener, from any goroutine.
type Client struct {
	t         *testing.T
	URL       string
	Transport *http.Transport
	Dials     atomic.Int64
}

// NewClient returns an HTTP/1.1 client of a base URL.
func NewClient(t *testing.T, base string) *Client {
	c := &Client{t: t, URL: base}
	c.Transport = &http.Transport{
		MaxIdleConnsPerHost: 64, DisableCompression: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			c.Dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	t.Cleanup(c.Transport.CloseIdleConnections)
	return c
}

// UseHTTP2 makes c speak h2c.
func (c *Client) UseHTTP2() {
	c.Transport.Protocols = new(http.Protocols)
	c.Transport.Protocols.SetUnencryptedHTTP2(true)
}

// Do sends a request such as "GET /", with headers such as "Name: value".
func (c *Client) Do(request, body string, headers ...string) Response {
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequest(method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return failed(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	resp, err := (&http.Client{Transport: c.Transport, Timeout: Timeout}).Do(req)
	if err != nil {
		return failed(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return failed(err)
	}
	return Response{Response: resp, Text: string(text)}
}

// Want is Do, and reports any other status.
func (c *Client) Want(status int, request, body string, headers ...string) Response {
	c.t.Helper()
	a := c.Do(request, body, headers...)
	if a.StatusCode != status {
		c.t.Errorf("%s %.60q: %d %s (%v), want %d", request, body, a.StatusCode, a.Text, a.Err, status)
	}
	return a
}

// Begin is Do in the background.
func (c *Client) Begin(request, body string) <-chan Response {
	response := make(chan Response, 1)
	go func() { response <- c.Do(request, body) }()
	return response
}

// Load calls do from several goroutines, with a new number each time, until stop.
func Load(t *testing.T, clients int, do func(n int64)) (done *atomic.Int64, stop func()) {
	var (
		next    atomic.Int64
		stopped atomic.Bool
		running sync.WaitGroup
	)
	done = new(atomic.Int64)
	for range clients {
		running.Go(func() {
			for !stopped.Load() {
				do(next.Add(1))
				done.Add(1)
			}
		})
	}
	stop = func() { stopped.Store(true); running.Wait() }
	t.Cleanup(stop)
	return done, stop
}

// HTTPProtocols takes h1, h1-tls, h2c or h2-tls.
func HTTPProtocols(name string) *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(strings.HasPrefix(name, "h1"))
	p.SetHTTP2(name == "h2-tls")
	p.SetUnencryptedHTTP2(name == "h2c")
	return p
}

// HTTPClient speaks one protocol and follows no redirect.
func HTTPClient(t testing.TB, protocol string, secure *tls.Config) *http.Client {
	transport := &http.Transport{Protocols: HTTPProtocols(protocol), TLSClientConfig: secure, DisableCompression: true, ExpectContinueTimeout: Timeout}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// NewRequest takes header lines as "Name: value".
func NewRequest(t testing.TB, method, url string, body io.Reader, lines ...string) *http.Request {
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

// Pipe is a request body that the test writes as it goes.
func Pipe(t testing.TB) (io.Reader, *io.PipeWriter) {
	r, w := io.Pipe()
	t.Cleanup(func() { _ = w.CloseWithError(io.ErrClosedPipe) })
	return r, w
}

func failed(err error) Response { return Response{Response: new(http.Response), Err: err} }
