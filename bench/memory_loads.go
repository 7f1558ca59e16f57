package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	emptySignalsEach = 65_000
	streamPoolSize   = 2
	// holdFor is how long a client of a load reads nothing, before it leaves and comes again.
	holdFor = 3 * time.Second
)

func postTo(host, path, header, body string) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\n%s\r\nContent-Length: %d\r\n\r\n%s", path, host, header, len(body), body)
}

func h2cTransport() *http.Transport {
	t := &http.Transport{Protocols: new(http.Protocols)}
	t.Protocols.SetUnencryptedHTTP2(true)
	return t
}

// repeat has n clients do a step, each time on a new connection, until ctx ends. A step
// returns the status that it got, or 0. gw may refuse or cut any of them.
func (m *memoryTrial) repeat(ctx context.Context, load string, n int, step func(i int, c *client) int) error {
	var clients sync.WaitGroup
	for i := range n {
		clients.Go(func() {
			for ctx.Err() == nil {
				again := time.After(holdFor)
				c, err := dial(m.proxy.address, 20*time.Second)
				if err == nil {
					m.note(load, step(i, c))
				}
				select {
				case <-again:
				case <-ctx.Done():
				}
				if c != nil {
					c.Close()
				}
			}
		})
	}
	clients.Wait()
	return nil
}

func (m *memoryTrial) note(load string, status int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.statuses[load] == nil {
		m.statuses[load] = map[int]int{}
	}
	m.statuses[load][status]++
}

// statusOf reads the whole response.
func statusOf(c *client, request []byte) int {
	_, _ = c.Write(request) // a refusal can come before the end of it
	status, err := c.status()
	if err != nil {
		return 0
	}
	return status
}

// headOf reads only the head of the response.
func headOf(c *client, request []byte) int {
	_, _ = c.Write(request)                  // as in statusOf
	res, err := http.ReadResponse(c.in, nil) //nolint:bodyclose // closing would read it
	if err != nil {
		return 0
	}
	return res.StatusCode
}

func (m *memoryTrial) emptySignals(ctx context.Context) error {
	var body bytes.Buffer
	w := gzip.NewWriter(&body)
	_, _ = w.Write(bytes.Repeat([]byte("{}"), emptySignalsEach)) // Close reports it
	if err := w.Close(); err != nil {
		return err
	}
	request := postTo("flood.test", "/signals", "Content-Encoding: gzip", body.String())
	return m.repeat(ctx, "empty signals", m.size(1000, 100), func(_ int, c *client) int { return statusOf(c, request) })
}

// largeHeads opens 250 streams on each connection and no window. Half of the connections
// send heads that are owed a 431, and half the largest that gw takes.
func (m *memoryTrial) largeHeads(ctx context.Context) error {
	openings := [][]byte{manyHeads(16), manyHeads(7)}
	return m.repeat(ctx, "large heads", m.size(40, 8), func(i int, c *client) int {
		_, _ = c.Write(openings[i%2]) // gw may end the connection
		return 0
	})
}

// manyHeads repeats a field of 4,000 bytes, which HPACK makes one byte.
func manyHeads(largeFields int) []byte {
	var block bytes.Buffer
	out := bytes.NewBufferString(http2.ClientPreface)
	framer, encoder := http2.NewFramer(out, nil), hpack.NewEncoder(&block)
	fields := []hpack.HeaderField{{Name: ":method", Value: "GET"}, {Name: ":scheme", Value: "http"}, {Name: ":path", Value: "/own"}, {Name: ":authority", Value: "a"}}
	for range largeFields {
		fields = append(fields, hpack.HeaderField{Name: "x", Value: strings.Repeat("v", 4000)})
	}
	// Writes to a buffer do not fail.
	_ = framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize})
	for id := uint32(1); id < 500; id += 2 {
		block.Reset()
		for _, f := range fields {
			_ = encoder.WriteField(f)
		}
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
	}
	return out.Bytes()
}

// keyedResponses are new and repeated in turn, since a key outlives one step and not two.
func (m *memoryTrial) keyedResponses(ctx context.Context) error {
	return m.repeat(ctx, "keyed responses", m.size(300, 30), func(i int, c *client) int {
		return statusOf(c, postTo("keyed.test", "/bytes/1000000", fmt.Sprint("Idempotency-Key: ", i), ""))
	})
}

// unreadResults has clients wait for results of 8 MB, and read none.
func (m *memoryTrial) unreadResults(ctx context.Context) error {
	n, result := m.size(60, 6), bytes.Repeat([]byte("x"), 8_000_000)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	waiting.Go(func() {
		_ = m.repeat(ctx, "waiting clients", n, func(_ int, c *client) int {
			status := headOf(c, post("/await", "application/json", "{}"))
			time.Sleep(holdFor)
			return status
		})
	})
	return m.repeat(ctx, "results", n, func(_ int, c *client) int {
		select {
		case id := <-m.jobs:
			start, end := fmt.Sprintf(`{"waitId":%q,"result":"`, id), `"}`
			_, _ = fmt.Fprintf(c, "POST /done HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", len(start)+len(result)+len(end), start)
			_, _ = c.Write(result) // as in statusOf
			return statusOf(c, []byte(end))
		case <-time.After(holdFor):
			return 0
		}
	})
}

func (m *memoryTrial) slowReaders(ctx context.Context) error {
	request := postTo("large.test", fmt.Sprint("/bytes/", 12*mib), "Content-Type: text/plain", strings.Repeat("y", 65_000))
	return m.repeat(ctx, "slow readers", m.size(60, 6), func(_ int, c *client) int { return headOf(c, request) })
}

// hugeConfigs has gw read configs that it must refuse.
func (m *memoryTrial) hugeConfigs(ctx context.Context) error {
	var routes, patterns strings.Builder
	for i := range 100_001 {
		fmt.Fprintf(&routes, "  - {name: r%d, host: h%d.test, path: /p%d, respond: {status: 200}}\n", i, i, i)
	}
	for i := range 100 {
		fmt.Fprintf(&patterns, "  - {name: r%d, path_regex: '^/%d%s', respond: {status: 200}}\n", i, i, strings.Repeat("[a-z]{1000}", 60))
	}
	configs := []string{routes.String(), patterns.String()}
	for n := 0; ctx.Err() == nil; n++ {
		text := fmt.Sprintf("listeners: {public: {address: %q}}\nroutes:\n%s", m.proxy.address, configs[n%2])
		if err := os.WriteFile(m.proxy.config, []byte(text), 0o600); err != nil {
			return err
		}
		if err := syscall.Kill(m.proxy.pid, syscall.SIGHUP); err != nil {
			return err
		}
		err := m.await("a huge config to be refused", func() (bool, error) {
			time.Sleep(holdFor / 2)
			page, err := m.proxy.metrics()
			if err != nil && !m.proxy.hasExited() {
				return false, nil // as in watchShares
			}
			return page.sum("gw_config_reloads_total", `result="error"`) > float64(n), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// streamEndpoint speaks h2c, ends no response, and counts its connections.
type streamEndpoint struct {
	address string
	open    atomic.Int64
}

func (t *trial) newStreamEndpoint() *streamEndpoint {
	e := new(streamEndpoint)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "begun")
		_ = http.NewResponseController(w).Flush() // gw may have left
		<-r.Context().Done()
	}))
	server.Config.Protocols = h2cTransport().Protocols
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			e.open.Add(1)
		case http.StateClosed:
			e.open.Add(-1)
		}
	}
	server.Start()
	t.cleanup(server.Close)
	e.address = server.Listener.Addr().String()
	return e
}

// longStreams opens a stream on each connection that pool_ttl lets gw make, and keeps them all.
func (m *memoryTrial) longStreams(ctx context.Context) error {
	for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
		c, err := dial(m.proxy.address, 20*time.Second)
		if err != nil {
			return err
		}
		defer c.Close()
		m.note("long streams", headOf(c, post("/streams", "text/plain", "")))
		// One more may be on its way out, with no streams.
		if open := m.streams.open.Load(); open > streamPoolSize+1 {
			return fmt.Errorf("%d connections at a pool_size of %d", open, streamPoolSize)
		}
	}
	return nil
}
