// Package demo is the world around the gateway in gw demo: upstreams on
// loopback, a config for them, lines to try, and traffic if wanted.
package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/server/simple"
)

// Listener is the name of the demo's one listener.
const Listener = "public"

// Options shape a demo.
type Options struct {
	// Out gets the lines to try, and a line for each batch that arrives.
	Out io.Writer
	// Traffic sends steady commands and signals, and adds a slow and a flapping endpoint.
	Traffic bool
}

// Demo is a set of running upstreams.
type Demo struct {
	opts    Options
	app     []config.Endpoint
	sink    config.Endpoint
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start starts the upstreams on free loopback ports.
func Start(opts Options) (*Demo, error) {
	ctx, stop := context.WithCancel(context.Background())
	d := &Demo{opts: opts, stop: stop}
	handlers := []fasthttp.RequestHandler{(&sink{out: opts.Out}).handle, app("app-1", 0), app("app-2", 0), app("app-3", 0)}
	if opts.Traffic {
		handlers = append(handlers[:1], app("app-1", usual), app("app-2", usual), app("slow", slow), flapping(app("flapping", usual), time.Now))
	}
	var endpoints []config.Endpoint
	for _, handler := range handlers {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			d.Close()
			return nil, err
		}
		// It takes whatever the gateway lets through.
		server := &fasthttp.Server{Handler: handler, ReadBufferSize: 64 << 10, StreamRequestBody: true, DisablePreParseMultipartForm: true}
		d.running.Go(func() { simple.Serve(ctx, ln, server, 0) })
		endpoints = append(endpoints, config.Endpoint{Address: ln.Addr().String()})
	}
	d.sink, d.app = endpoints[0], endpoints[1:]
	return d, nil
}

// Config returns a gateway in front of the upstreams.
func (d *Demo) Config(listen, admin string) *config.Config {
	probe := &config.Probe{Path: "/healthz", Interval: time.Second, DownAfter: new(3 * time.Second)}
	replies := new(config.Replies)
	cfg := &config.Config{
		Listeners: map[string]config.Listener{Listener: {Address: listen}},
		Admin:     config.Admin{Address: admin},
		Pools: map[string]config.Pool{
			"app":  {Endpoints: d.app, Probe: probe},
			"sink": {Endpoints: []config.Endpoint{d.sink}},
		},
		Routes: []config.Route{
			{Name: "commands", Pool: "app"},
			{Name: "awaited", Path: "/later", Pool: "app", Await: &config.Await{Replies: "replies"}},
			{Name: "replies", Path: "/replies", Replies: replies},
			// One request at a time, so that even curl's pace makes batches.
			{Name: "signals", Path: "/signals", Pool: "sink", Signal: &config.Signal{Concurrency: 1}},
		},
	}
	if cfg.ReplyListener(&config.Route{}) == "" {
		_, port := netaddr.CutPort(listen)
		replies.Advertise = "http://127.0.0.1:" + port + "/replies"
	}
	return cfg
}

const guide = `gw is serving on %[1]s. In another terminal:

  # A command: proxied to the endpoint that p2c picks
  curl %[1]s/orders -d '{"item":"tea"}'

  # A burst of 200 signals: each gets 202 at once, and the batches show up here
  curl -s '%[1]s/signals?n=[1-200]' -d '{"event":"click"}' -w '%%{http_code} '

  # A command that waits: the endpoint responds with 202 at once, and a worker sends the result later
  curl %[1]s/later -d '{"item":"tea"}'

  # All of them, counted
  curl -s %[2]s/metrics | grep -E '^gw_(requests|signals_[a-z]+)_total'

The status page is at %[2]s/. Ctrl-C drains and stops.

`

// Show prints what to try on a gateway that serves Config, and starts the
// traffic, which runs until ctx ends.
func (d *Demo) Show(ctx context.Context, listen, admin net.Addr) {
	fmt.Fprintf(d.opts.Out, guide, urlOf(listen), urlOf(admin))
	if d.opts.Traffic {
		fmt.Fprintf(d.opts.Out, "Traffic is running: %s is slow, and %s fails for %v in every %v.\n\n", d.app[2].Address, d.app[3].Address, flapDown, flapPeriod)
		d.running.Go(func() { sendTraffic(ctx, urlOf(listen)) })
	}
}

// Close stops the upstreams. The context given to Show must have ended.
func (d *Demo) Close() {
	d.stop()
	d.running.Wait()
}

func urlOf(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return "http://127.0.0.1:" + strconv.Itoa(tcp.Port)
	}
	return "http://" + addr.String()
}
