package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// drainConfig takes the endpoints for commands and for signals, the keys of the
// signal block, and those of shutdown.
const drainConfig = `
pools: {app: {endpoints: [%s]}, sink: {endpoints: [%s]}}
routes: [{name: app, pool: app}, {name: events, path: /signals, pool: sink, signal: {%s}}]
shutdown: {%s}`

// startDrain begins a drain, and returns a function that waits for its result.
func startDrain(ctx context.Context, t *testing.T, drain func(context.Context) error) func() error {
	result := make(chan error, 1)
	go func() { result <- drain(ctx) }()
	return func() error {
		t.Helper()
		gwtest.Await(t, "the drain to end", func() bool { return len(result) > 0 })
		return <-result
	}
}

func TestDelayFailsReadinessAndServesOn(t *testing.T) {
	t.Parallel()
	app := gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, drainConfig, app.Address, app.Address, "", "delay: 1h")
	gwtest.Equal(t, "closes before the drain", c.Want(200, "GET /", "").Close, false)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := startDrain(ctx, t, g.Shutdown)
	gwtest.AwaitPage(t, g, "/readyz", 503)
	gwtest.AwaitPage(t, g, "/livez", 200)
	gwtest.Await(t, "Connection: close", func() bool { return c.Want(200, "GET /", "").Close })
	c.Want(202, "POST /signals", "{}")
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
	gwtest.Contains(t, fmt.Sprint(g.ReloadYAML(noSignalsConfig)), "shutting down")
	g.AwaitMetric(0, "gw_connections")
	cancel()
	gwtest.Must(t, result())
}

func TestDrainClosesTheIdleAndFinishesTheBusy(t *testing.T) {
	t.Parallel()
	app := gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, `
pools: {app: {endpoints: [%s]}, echo: {endpoints: [%s]}}
routes: [{pool: app}, {path: /ws, pool: echo}]`, app.Address, echoUpgrade(t))
	idle := openUpgrade(t, g.Address(), "GET / HTTP/1.1\r\nHost: a\r\n\r\n", 200)
	socket := openUpgrade(t, g.Address(), upgradeRequest, 101)
	multiplexed := gwtest.Dial(t, g.Address())
	fmt.Fprint(multiplexed, http2.ClientPreface)
	frames := http2.NewFramer(multiplexed, multiplexed)
	gwtest.Must(t, frames.WriteSettings())
	_, err := frames.ReadFrame()
	gwtest.Must(t, err)
	release := app.Hold()
	c2 := gwtest.NewClient(t, c.URL)
	c2.UseHTTP2()
	running := []<-chan gwtest.Response{c.Begin("POST /", "x"), c2.Begin("POST /", "x")}
	app.Await(t, 3)

	result := startDrain(t.Context(), t, g.Shutdown)
	for _, conn := range []net.Conn{idle, socket} {
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("an idle connection or an upgrade stays open")
		}
	}
	for {
		frame, err := frames.ReadFrame()
		gwtest.Must(t, err)
		if goAway, ok := frame.(*http2.GoAwayFrame); ok {
			gwtest.Equal(t, "GOAWAY", goAway.ErrCode, http2.ErrCodeNo)
			break
		}
	}
	gwtest.AwaitPage(t, g, "/readyz", 503) // the admin port closes last
	release()
	for _, response := range running {
		gwtest.Equal(t, "status", (<-response).StatusCode, 200)
	}
	gwtest.Must(t, result())
}

func TestDrainFlushesLingeringSignalsAtOnce(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, drainConfig, sink.Address, sink.Address, "ack: delivered, ttl: 2h, linger: 1h", "timeout: 10s")
	waiting := c.Begin("POST /signals", "{}")
	gwtest.AwaitSignalCounts(g, 0, 0, 1)
	gwtest.Must(t, g.Shutdown(t.Context()))
	gwtest.Equal(t, "status", (<-waiting).StatusCode, 200)
}

func TestDrainRetriesSignalsUntilTheSinkReturns(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 503)
	g, c := gwtest.Startf(t, gwtest.SignalConfig, sink.Address, "max_retry_backoff: 50ms")
	c.Want(202, "POST /signals", "[{},{}]")
	result := startDrain(t.Context(), t, g.Shutdown)
	gwtest.AwaitPage(t, g, "/readyz", 503)
	sink.Await(t, len(sink.Requests())+2)
	sink.StatusCode.Store(200)
	gwtest.Must(t, result())
}

func TestDrainEndsAndSaysWhatItLost(t *testing.T) {
	t.Parallel()
	app, file := gwtest.NewRecorder(t, 200), filepath.Join(t.TempDir(), "dropped.ndjson")
	app.Hold()
	g, c := gwtest.Startf(t, drainConfig, app.Address, app.Address, "ack: queued, concurrency: 1, dead_letter: "+file, "timeout: 100ms")
	running := c.Begin("POST /", "x")
	c.Want(202, "POST /signals", `{"being":"sent"}`)
	app.Await(t, 2)
	c.Want(202, "POST /signals", `{"still":"waiting"}`)

	err := startDrain(t.Context(), t, g.Shutdown)()
	gwtest.Contains(t, fmt.Sprint(err), "1 connections", "2 signals")
	gwtest.Equal(t, "a second Shutdown", g.Shutdown(t.Context()), err)
	gwtest.Equal(t, "the status of a command that was cut off", (<-running).StatusCode, 0)
	gwtest.Contains(t, g.Log(), `"reason":"closed"`, "cut off")
	letters, err := os.ReadFile(file)
	gwtest.Must(t, err)
	gwtest.Equal(t, "dead letters", strings.Count(string(letters), `"reason":"closed"`), 2)
}

func TestDrainEndsThoughAnEndpointSaidYesAndStoppedReading(t *testing.T) {
	t.Parallel()
	for _, request := range []string{"POST /", "POST /signals"} {
		var responded atomic.Bool
		app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			c, _, _ := http.NewResponseController(w).Hijack()
			defer c.Close()
			_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
			responded.Store(true)
			<-t.Context().Done()
		}))
		t.Cleanup(app.Close)
		address := app.Listener.Addr().String()
		g, c := gwtest.Startf(t, `
pools: {app: {endpoints: [%s]}}
routes:
  - {pool: app}
  - {name: events, path: /signals, pool: app, max_request_bytes: 16MiB, signal: {ack: queued, max_signal_bytes: 16MiB, max_batch_bytes: 16MiB, ttl: 1h}}
shutdown: {timeout: 100ms}`, address)
		running := c.Begin(request, `{"a":"`+strings.Repeat("x", 12<<20)+`"}`) // more than the sockets hold
		gwtest.Await(t, "the endpoint to respond to "+request, responded.Load)
		_ = startDrain(t.Context(), t, g.Shutdown)() // fails the test if it does not end
		<-running
	}
}

func TestDrainCountsDropsWhileCommandsFinish(t *testing.T) {
	t.Parallel()
	app, sink := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 503)
	release := app.Hold()
	g, c := gwtest.Startf(t, drainConfig, app.Address, sink.Address, "max_retry_backoff: 50ms", "")
	running := c.Begin("POST /", "x")
	c.Want(202, "POST /signals", "{}")
	app.Await(t, 1)
	result := startDrain(t.Context(), t, g.Shutdown)
	gwtest.Await(t, "the drain", func() bool { return strings.Contains(g.Log(), "draining") })
	sink.StatusCode.Store(400)
	gwtest.AwaitSignalCounts(g, 0, 1, 0)
	release()
	gwtest.Equal(t, "status", (<-running).StatusCode, 200)
	gwtest.Contains(t, fmt.Sprint(result()), "0 connections", "1 signals")
}

func TestDrainCountsTheSignalsOfARemovedRoute(t *testing.T) {
	t.Parallel()
	g, c := gwtest.Startf(t, gwtest.SignalConfig, gwtest.RefusingAddress(t), "ack: queued")
	c.Want(202, "POST /signals", "{}")
	gwtest.Reloadf(t, g, noSignalsConfig+"\nshutdown: {timeout: 50ms}")
	gwtest.Contains(t, fmt.Sprint(g.Shutdown(t.Context())), "1 signals")
}

func TestDrainWaitsForNoReload(t *testing.T) {
	t.Parallel()
	g, _ := gwtest.Startf(t, noSignalsConfig)
	loading, reloaded := make(chan struct{}), make(chan error)
	go func() {
		reloaded <- g.Reload(func() (*config.Config, error) {
			close(loading)
			<-t.Context().Done()
			return &config.Config{
				Admin:     config.Admin{Address: "127.0.0.1:0"},
				Listeners: map[string]config.Listener{"late": {Address: "127.0.0.1:0"}},
				Routes:    []config.Route{{Respond: &config.Respond{}}},
			}, nil
		})
	}()
	t.Cleanup(func() { gwtest.Contains(t, fmt.Sprint(<-reloaded), "shutting down") })
	<-loading
	gwtest.Must(t, startDrain(t.Context(), t, g.Shutdown)())
}

// watchedListener is a listener that tells when it is closed.
type watchedListener struct {
	net.Listener
	closed context.CancelFunc
}

func (l watchedListener) Close() error {
	l.closed()
	return l.Listener.Close()
}

func TestLeaveStopsAcceptingAtOnce(t *testing.T) {
	t.Parallel()
	app := gwtest.NewRecorder(t, 200)
	release := app.Hold()
	var sockets []context.Context
	g := gwtest.StartWith(t, fmt.Sprintf(drainConfig, app.Address, app.Address, "", "delay: 1h"), gateway.Options{
		Listen: func(network, address string) (net.Listener, error) {
			ln, err := net.Listen(network, address)
			open, closed := context.WithCancel(t.Context())
			sockets = append(sockets, open)
			return watchedListener{ln, closed}, err
		},
	})
	running := gwtest.NewClient(t, "http://"+g.Address()).Begin("POST /", "x")
	app.Await(t, 1)
	result := startDrain(t.Context(), t, g.Leave)
	gwtest.Await(t, "the listener and the admin port to close", func() bool { return sockets[0].Err() != nil && sockets[1].Err() != nil })
	release()
	gwtest.Equal(t, "status", (<-running).StatusCode, 200)
	gwtest.Must(t, result())
}
