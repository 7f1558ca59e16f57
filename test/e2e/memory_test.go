package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gw/gw/internal/gwtest"
)

// startWithMemory starts a gateway that cuts its shares from that much memory.
func startWithMemory(t *testing.T, memory int64, yaml string) (*gwtest.Gateway, *gwtest.Client) {
	t.Setenv("GOMEMLIMIT", "off") // which fails in a parallel test: the limit is the whole process's
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(memory))
	return gwtest.Startf(t, "%s", yaml)
}

// frameClient is an HTTP/2 client that grants no window for responses.
type frameClient struct {
	*http2.Framer
	block   bytes.Buffer
	encoder *hpack.Encoder
}

func dialWithoutWindow(t *testing.T, g *gwtest.Gateway) *frameClient {
	conn, err := net.Dial("tcp", g.Address())
	gwtest.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	gwtest.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, http2.ClientPreface)
	gwtest.Must(t, err)
	c := &frameClient{Framer: http2.NewFramer(conn, conn)}
	c.encoder = hpack.NewEncoder(&c.block)
	gwtest.Must(t, c.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
	return c
}

// open sends a head with that many fields of 4,000 bytes, which HPACK makes one byte each.
func (c *frameClient) open(t *testing.T, id uint32, method string, largeFields int) {
	c.block.Reset()
	fields := []hpack.HeaderField{{Name: ":method", Value: method}, {Name: ":scheme", Value: "http"}, {Name: ":path", Value: "/"}, {Name: ":authority", Value: "a"}}
	fields = append(fields, hpack.HeaderField{Name: "accept-encoding", Value: "gzip"})
	for range largeFields {
		fields = append(fields, hpack.HeaderField{Name: "x", Value: strings.Repeat("v", 4000)})
	}
	for _, f := range fields {
		gwtest.Must(t, c.encoder.WriteField(f))
	}
	gwtest.Must(t, c.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: c.block.Bytes(), EndHeaders: true, EndStream: method == "GET"}))
}

// flood opens 250 streams, and returns how many got a response's head and how many were refused.
func (c *frameClient) flood(t *testing.T, largeFields int) (served, refused int) {
	for id := uint32(1); id < 500; id += 2 {
		c.open(t, id, "GET", largeFields)
	}
	for served+refused < 250 {
		frame, err := c.ReadFrame()
		gwtest.Must(t, err)
		switch f := frame.(type) {
		case *http2.HeadersFrame:
			served++
		case *http2.RSTStreamFrame:
			if f.ErrCode == http2.ErrCodeRefusedStream {
				refused++
			}
		}
	}
	return served, refused
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // which empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

const respondConfig = `
routes: [{name: ok, respond: {status: 200, body: ok}}]
`

func TestHeadThatIsOwedA431IsNotKept(t *testing.T) {
	g, _ := gwtest.Startf(t, respondConfig)
	before := liveHeap()
	served, _ := dialWithoutWindow(t, g).flood(t, 16)
	gwtest.Equal(t, "responses begun", served, 250)
	if each := (liveHeap() - before) / 250; each > 16<<10 {
		t.Errorf("each holds %d bytes", each)
	}
}

func TestUnreadResponsesOfGwItselfAreBoundedAndMakeRoom(t *testing.T) {
	for name, largeFields := range map[string]int{"small heads": 0, "large heads": 7, "heads that get 431": 16} {
		t.Run(name, func(t *testing.T) {
			g, c := startWithMemory(t, 8<<20, respondConfig) // under 2 MiB for requests
			served, refused := dialWithoutWindow(t, g).flood(t, largeFields)
			if served == 0 || refused == 0 {
				t.Errorf("%d were served and %d refused", served, refused)
			}
			large := "X: " + strings.Repeat("v", 30_000)
			gwtest.Await(t, "room for a large head", func() bool { return c.Do("GET /", "", large).StatusCode == 200 })
			other := gwtest.NewClient(t, "http://"+g.Address())
			other.UseHTTP2()
			other.Want(200, "GET /", "")
			if n := g.Metric("gw_memory_shortages_total", `share="requests"`); int(n) < refused {
				t.Errorf("%v shortages are counted, and %d were refused", n, refused)
			}
		})
	}
}

func TestUnfinishedHeadsMakeRoom(t *testing.T) {
	g, c := startWithMemory(t, 8<<20, respondConfig)
	var first *gwtest.RawConn
	for i := range 60 {
		conn := gwtest.Dial(t, g.Address()).Send("GET / HTTP/1.1\r\nX: " + strings.Repeat("v", 20_000))
		if i == 0 {
			first = conn
		}
	}
	gwtest.Contains(t, first.ReadResponse().Text, "others need its share")
	gwtest.Await(t, "a request passes", func() bool { return c.Do("GET /", "").StatusCode == 200 })
}

func TestIdleConnectionsMakeRoom(t *testing.T) {
	g, _ := startWithMemory(t, 1<<20, respondConfig)
	for range 40 {
		gwtest.Dial(t, g.Address())
	}
	fit := int(g.Metric("gw_memory_max_bytes", `share="connections"`)) / (8 << 10)
	g.AwaitMetric(float64(40-fit), "gw_connections_refused_total")
	client := gwtest.HTTPClient(t, "h1", nil)
	gwtest.Await(t, "a new client passes", func() bool {
		response, err := client.Get("http://" + g.Address())
		return err == nil && response.Body.Close() == nil
	})
}

func endless(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	for piece := make([]byte, 64<<10); ; {
		if _, err := w.Write(piece); err != nil {
			return
		}
	}
}

func TestSlowReaderKeepsNoSentBody(t *testing.T) {
	gwtest.Cases(t, map[string]string{"HTTP/1": "h1", "HTTP/2": "h2c"}, func(t *testing.T, protocol string) {
		g, _ := gwtest.Startf(t, gwtest.PoolConfig, gwtest.Upstream(t, endless), "")
		client := gwtest.HTTPClient(t, protocol, nil)
		for _, size := range []int{5000, 65000, 1 << 20} {
			response, err := client.Post("http://"+g.Address(), "text/plain", bytes.NewReader(make([]byte, size)))
			gwtest.Must(t, err)
			defer response.Body.Close()
			g.AwaitMetric(0, "gw_buffer_bytes")
		}
	})
}

func TestStalledReaderOfHTTP1MakesRoom(t *testing.T) {
	g, _ := startWithMemory(t, 1<<20, fmt.Sprintf(gwtest.PoolConfig, gwtest.Upstream(t, endless), "")) // about 200 KiB for requests
	const request = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	gwtest.Await(t, "20 readers have been served", func() bool {
		gwtest.Dial(t, g.Address()).Send(request).ReadHead()
		return g.Metric("gw_endpoint_attempts_total")+g.Metric("gw_commands_inflight") >= 20
	})
}

func TestStreamsLeaveRoomInPoolSize(t *testing.T) {
	for name, c := range map[string]struct{ method, label string }{
		"events": {"GET", "text/event-stream"}, "quiet events of a POST": {"POST", "text/event-stream"}, "a quiet watch": {"GET", "application/json"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/stream" {
					w.Header().Set("Content-Type", c.label)
					w.(http.Flusher).Flush()
					<-r.Context().Done()
				}
			})
			g, client := gwtest.Startf(t, "%s", gwtest.Keys{Pool: "transport: {pool_size: 2}"}.YAML(endpoint))
			for range 2 {
				gwtest.Dial(t, g.Address()).Send(c.method + " /stream HTTP/1.1\r\nHost: a\r\n\r\n").ReadHead()
			}
			client.Want(200, "GET /page", "")
		})
	}
}

func TestEndedStreamGivesItsConnectionBack(t *testing.T) {
	endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		_, _ = io.WriteString(w, r.RemoteAddr)
	})
	_, c := gwtest.Startf(t, "%s", gwtest.Keys{Pool: "transport: {pool_size: 1}"}.YAML(endpoint))
	gwtest.Equal(t, "the connection", c.Want(200, "GET /", "").Text, c.Want(200, "GET /", "").Text)
}

func TestPoolSizeCountsRetiringHTTP2Connections(t *testing.T) {
	var open, most atomic.Int64
	endpoint := &http.Server{
		Protocols: gwtest.HTTPProtocols("h2c"),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				most.Store(open.Add(1))
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}),
	}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	gwtest.Must(t, err)
	go endpoint.Serve(ln) //nolint:errcheck // it ends with Close
	t.Cleanup(func() { endpoint.Close() })
	g := gwtest.Start(t, gwtest.Keys{Pool: "transport: {pool_size: 2, pool_ttl: 1ms}"}.YAML("h2c://"+ln.Addr().String()))
	pace := time.NewTicker(150 * time.Millisecond) // gw looks at the ages every 125 ms
	defer pace.Stop()
	for range 6 {
		head := gwtest.Dial(t, g.Address()).Send("GET / HTTP/1.1\r\nHost: a\r\n\r\n").ReadHead()
		gwtest.Contains(t, head, " 200 ")
		<-pace.C
	}
	if got := most.Load(); got > 2 {
		t.Errorf("%d connections", got)
	}
}

// TestUploadWindowGrowsWithinTheBudget sends frame by frame, so that gw always waits for it, as for a distant client.
func TestUploadWindowGrowsWithinTheBudget(t *testing.T) {
	for limit, want := range map[string][2]int{"128MiB": {1 << 20, 2 << 20}, "256KiB": {1, 256 << 10}} {
		t.Run(limit, func(t *testing.T) {
			g, _ := gwtest.Startf(t, "limits: {buffer_bytes: "+limit+"}"+gwtest.PoolConfig, gwtest.Upstream(t, endless), "")
			c := dialWithoutWindow(t, g)
			c.open(t, 1, "POST", 0)
			window, largest := 256<<10, 0
			for piece, sent := make([]byte, 16<<10), 0; sent < 8<<20; {
				if window >= len(piece) {
					gwtest.Must(t, c.WriteData(1, false, piece))
					window, sent = window-len(piece), sent+len(piece)
				}
				gwtest.Must(t, c.WritePing(false, [8]byte{}))
				for acked := false; !acked || window < len(piece); {
					frame, err := c.ReadFrame()
					gwtest.Must(t, err)
					_, pong := frame.(*http2.PingFrame)
					acked = acked || pong
					if update, ok := frame.(*http2.WindowUpdateFrame); ok && update.StreamID == 1 {
						window += int(update.Increment)
					}
				}
				largest = max(largest, window)
			}
			if largest < want[0] || largest > want[1] {
				t.Errorf("the largest window is %d, want %d to %d", largest, want[0], want[1])
			}
			gwtest.Must(t, c.WriteRSTStream(1, http2.ErrCodeCancel))
			g.AwaitMetric(0, "gw_buffer_bytes")
		})
	}
}

func TestResponseOver4GiBStartsByDefault(t *testing.T) {
	endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(int64(5<<30)))
		endless(w, r)
	})
	g, _ := gwtest.Startf(t, gwtest.PoolConfig, endpoint, "")
	gwtest.Contains(t, gwtest.Dial(t, g.Address()).Send("GET / HTTP/1.1\r\nHost: a\r\n\r\n").ReadHead(), " 200 ")
}

func TestWhatAResponseNeedsIsCountedWhileItsClientReadsNothing(t *testing.T) {
	large := strings.Repeat("x", 200<<10)
	endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, large)
	})
	folder := filepath.Dir(gwtest.File(t, "index.html", large))
	for name, c := range map[string]struct {
		route, share string
		least        int
	}{
		"a file":           {"files: {dir: " + folder + "}", "requests", 64 << 10},
		"an encoder":       {"pool: app, compress: {}", "responses", 1 << 20},
		"a sign-in's page": {"pool: app, forward_auth: {pool: app}", "requests", len(large)},
	} {
		t.Run(name, func(t *testing.T) {
			g, _ := gwtest.Startf(t, "pools: {app: {endpoints: [%q]}}\nroutes: [{name: a, %s}]", endpoint, c.route)
			client, label := dialWithoutWindow(t, g), fmt.Sprintf("share=%q", c.share)
			client.open(t, 1, "GET", 0)
			gwtest.Await(t, "the count", func() bool { return g.Metric("gw_memory_bytes", label) >= float64(c.least) })
			gwtest.Must(t, client.WriteRSTStream(1, http2.ErrCodeCancel))
			g.AwaitMetric(0, "gw_memory_bytes", label)
		})
	}
}
