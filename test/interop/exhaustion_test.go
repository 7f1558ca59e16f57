package interop

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

var exhaustFor = flag.Duration("exhaust", time.Minute, "how long TestExhaustion loads gw")

const exhaustionConfig = `
listeners: {main: {address: "127.0.0.1:0"}}
admin: {address: "127.0.0.1:0"}
pools:
  app: {endpoints: [%q], probe: {path: /healthz}}
  sink: {endpoints: [%q]}
routes:
  - {name: app, pool: app}
  - {name: stored, path: /stored, pool: sink, signal: {}}
  - {name: queued, path: /queued, pool: sink, signal: {ack: queued}}
  - {name: delivered, path: /delivered, pool: sink, signal: {ack: delivered}}
`

// crowd is clients that repeat their work until ctx ends.
type crowd struct {
	ctx     context.Context
	running sync.WaitGroup
	address string

	lastSignal atomic.Int64
	accepted   sync.Map // of signal numbers

	mu       sync.Mutex
	statuses map[string]map[int]int // by kind of client; 0 is no response
}

func (c *crowd) add(clients int, pause time.Duration, work func()) {
	for range clients {
		c.running.Go(func() {
			for ; c.ctx.Err() == nil; time.Sleep(pause) {
				work()
			}
		})
	}
}

func (c *crowd) count(kind string, status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.statuses[kind] == nil {
		c.statuses[kind] = map[int]int{}
	}
	c.statuses[kind][status]++
}

// stall sends start and then nothing, until gw closes the connection.
func (c *crowd) stall(start []byte) {
	conn, err := new(net.Dialer).DialContext(c.ctx, "tcp", c.address)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(c.ctx, func() { conn.Close() })()
	_, _ = conn.Write(start) // gw may refuse it midway
	_, _ = io.Copy(io.Discard, conn)
}

// signal posts one signal with a new number, and then padding.
func (c *crowd) signal(kind string, client *http.Client, path string, padding []byte) {
	n := c.lastSignal.Add(1)
	body, header := fmt.Appendf(nil, `{"n":%d}`, n), http.Header{}
	if padding != nil {
		body = append([]byte(gwtest.Gzip(string(body))), padding...) // a gzip file may have several members
		header.Set("Content-Encoding", "gzip")
	}
	got, _ := call(client, http.MethodPost, "http://"+c.address+path, header, bytes.NewReader(body))
	if got.Status/100 == 2 {
		c.accepted.Store(n, true)
	}
	c.count(kind, got.Status)
}

// stallStream is stall for one request over HTTP/2.
func (c *crowd) stallStream(client *http.Client, start []byte) {
	rest, _ := io.Pipe()
	defer rest.Close()
	defer context.AfterFunc(c.ctx, func() { rest.Close() })()
	body := struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), rest), rest}
	got, _ := call(client, http.MethodPost, "http://"+c.address+"/queued", nil, body)
	c.count("stalled HTTP/2 uploads", got.Status)
}

// numberSink notes the signals that it gets. It closes each connection, so each batch needs a new descriptor.
func numberSink(t *testing.T, delivered *sync.Map) string {
	return gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		var batch []struct{ N int64 }
		text, err := io.ReadAll(r.Body)
		if bytes.HasPrefix(text, []byte("{")) { // a batch of one
			text = fmt.Appendf(nil, "[%s]", text)
		}
		if err != nil || json.Unmarshal(text, &batch) != nil {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		for _, signal := range batch {
			delivered.Store(signal.N, true)
		}
		w.Header().Set("Connection", "close")
	})
}

func peakMiB(t *testing.T, pid int) int {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	gwtest.Must(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(text)[1]))
	gwtest.Must(t, err)
	return kib >> 10
}

// TestExhaustion offers gw more than 512 MiB and 1,024 descriptors can hold. A
// cgroup would need root, so Go gets the limit that gw sets in one, and the test checks the peak.
func TestExhaustion(t *testing.T) {
	var delivered sync.Map
	app := gwtest.Upstream(t, says("ok"))
	file := gwtest.File(t, "gw.yaml", fmt.Sprintf(exhaustionConfig, app, numberSink(t, &delivered)))
	cmd := exec.Command(program(t, "prlimit", "util-linux"), "--nofile=1024:1024", gwBinary, "run", "-c", file)
	cmd.Env = append(os.Environ(), "GOMEMLIMIT=460MiB")
	g := &gateway{process: start(t, cmd)}
	g.admin = g.await(t, `"address":"([^"]+)".*"admin port open"`)
	address := g.listener(t, "main")

	g.until(t, "the first probe", func() bool {
		got, _ := call(newClient(&http.Transport{DisableKeepAlives: true}), http.MethodGet, "http://"+address, nil, nil)
		return got.Status == http.StatusOK
	})

	ctx, cancel := context.WithTimeout(t.Context(), *exhaustFor)
	defer cancel()
	c := &crowd{ctx: ctx, address: address, statuses: map[string]map[int]int{}}
	fresh := newClient(&http.Transport{DisableKeepAlives: true})
	multiplexed := newClient(newTransport(t, h2c))
	spaces := bytes.Repeat([]byte(" "), 3_900_000)
	unfinished := append([]byte("POST /queued HTTP/1.1\r\nHost: a\r\nContent-Length: 4000000\r\n\r\n"), spaces...)
	padding := []byte(gwtest.Gzip(string(spaces)))
	ask := func(kind, url string) {
		got, _ := call(fresh, http.MethodGet, url, nil, nil)
		c.count(kind, got.Status)
		if got.Status != http.StatusOK {
			t.Logf("%s: %d %.300s", kind, got.Status, got.Body)
		}
	}

	c.add(150, time.Second, func() { c.stall(unfinished) })
	c.add(50, time.Second, func() { c.stallStream(multiplexed, spaces) })
	c.add(50, time.Second, func() { c.signal("gzip signals", fresh, "/delivered", padding) })
	c.add(600, time.Second, func() { c.stall(nil) })
	c.add(600, time.Second, func() { c.stall([]byte("GET / HTTP/1.1\r\nHost: a\r\n\r\n")) })
	c.add(4, 20*time.Millisecond, func() { c.signal("small signals", fresh, "/stored", nil) })
	c.add(4, 20*time.Millisecond, func() { c.signal("small signals", fresh, "/queued", nil) })
	c.add(4, 20*time.Millisecond, func() { ask("commands", "http://"+address) })
	c.add(1, 200*time.Millisecond, func() { ask("/readyz", "http://"+g.admin+"/readyz") })
	c.add(1, time.Second, func() { _ = cmd.Process.Signal(syscall.SIGHUP) }) // an exit shows below
	c.running.Wait()

	accepted := 0
	for n := range c.accepted.Range {
		accepted++
		g.until(t, fmt.Sprint("accepted signal ", n), func() bool {
			_, ok := delivered.Load(n)
			return ok
		})
	}
	peak := peakMiB(t, cmd.Process.Pid)
	t.Logf("peak %d MiB; %d signals accepted and delivered; statuses %v", peak, accepted, c.statuses)
	if peak >= 512 {
		t.Errorf("gw took %d MiB", peak)
	}
	for kind, want := range map[string]int{"small signals": 202, "commands": 200, "/readyz": 200} {
		all := 0
		for _, n := range c.statuses[kind] {
			all += n
		}
		if good := c.statuses[kind][want]; good == 0 || good < all*99/100 {
			t.Errorf("%s: %d of %d got %d", kind, good, all, want)
		}
	}
	metrics := get(t, "http://"+g.admin+"/metrics")
	for _, series := range []string{"gw_connections_reclaimed_total", `gw_buffer_requests_ended_total{reason="stalled"}`, `gw_config_reloads_total{result="ok"}`} {
		line := regexp.MustCompile(regexp.QuoteMeta(series) + ` [1-9]\d*`).FindString(metrics)
		if t.Log(line); line == "" {
			t.Errorf("%s is 0, so the load has missed its aim", series)
		}
	}
	if lines := regexp.MustCompile(`.*(too many open files|reload failed).*`).FindAllString(g.output(t), 5); lines != nil {
		t.Errorf("gw logged:\n%s", strings.Join(lines, "\n"))
	}
	eventually(t, "an empty budget", func() bool { return strings.Contains(get(t, "http://"+g.admin+"/metrics"), "\ngw_buffer_bytes 0\n") })
	if !g.end(syscall.SIGTERM) {
		t.Error("gw did not exit 0 on SIGTERM")
	}
}
