package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// check puts gw alone through one trial. It fails if a request or a signal
// comes to harm; memory is reported, and only "memory" judges it.
type check struct {
	name, about string
	run         func(*trial) error
}

var checks = []check{
	{"stream", "2 GiB each way", stream},
	{"idle", "Idle client connections", idle},
	{"dead-sink", "A dead sink under wrk, queued signals", deadSink},
	{"statefun", "StateFun calls in flight", statefun},
	{"waiting", "Commands that wait for their endpoint", waitingCommands},
	{"reload", "Reloads and a binary upgrade under wrk, stored signals", reloads},
	{"plain", "The memory of a plain config", plainMemory},
	{"spool-lone", "A lone sender of stored signals, beside one sync", loneSender},
	{"spool-backlog", "A backlog of stored signals through a crash", backlog},
	{"await-reply", "From a reply to its client, on an idle gateway", replyLatency},
	{"await-h1", "Waiting clients, a connection each", waitingHTTP1},
	{"await-h2", "Waiting clients, 100 on each HTTP/2 connection", waitingHTTP2},
	{"memory", "Every load on memory at once, under a limit of 512 MiB", allLoads},
}

// trial is a check in progress.
type trial struct {
	*rig
	proxy    *proxy
	findings []finding
	cleanups []func()
	lost     error // a memory reading that failed
}

func (r *rig) runCheck(c check) error {
	t := &trial{rig: r}
	err := errors.Join(c.run(t), t.lost)
	if t.proxy != nil {
		err = t.proxy.explain(err)
	}
	for i := len(t.cleanups) - 1; i >= 0; i-- {
		t.cleanups[i]()
	}
	r.report.Checks = append(r.report.Checks, checkResult{c.name, c.about, err != nil, t.findings})
	return err
}

// cleanup runs f when the trial ends, before those that came earlier.
func (t *trial) cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

func (t *trial) found(name string, value float64, unit string) {
	t.findings = append(t.findings, finding{name, value, unit})
}

func (t *trial) startGW(s setup) (p *proxy, err error) {
	if p, err = t.start("gw", s); err == nil {
		t.proxy = p
		t.cleanup(p.stop)
	}
	return p, err
}

// megabytes reads gw's VmRSS or VmHWM.
func (t *trial) megabytes(name string) float64 {
	bytes, err := memory(t.proxy.pid, name)
	if err != nil {
		t.lost = err
	}
	return bytes / 1e6
}

// open dials n connections, and hands each to use before the next.
func (t *trial) open(n int, use func(*client) error) ([]*client, error) {
	var clients []*client
	for i := range n {
		c, err := dial(t.proxy.address, 3*time.Minute)
		if err == nil {
			t.cleanup(func() { c.Close() })
			err = errors.Join(use(c), t.ctx.Err())
		}
		if err != nil {
			return nil, fmt.Errorf("connection %d: %w", i+1, err)
		}
		clients = append(clients, c)
	}
	return clients, nil
}

// endless reads as filler that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, filler), nil }

func stream(t *trial) error {
	size := int64(t.size(2048, 64)) * mib
	p, err := t.startGW(setup{endpoints: []behaviour{{}}, edit: func(c *gwConfig) { c.route["max_request_bytes"] = size }})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(t.ctx, "POST", fmt.Sprint(p.url(), "/bytes/", size), io.LimitReader(endless{}, size))
	if err != nil {
		return err
	}
	req.ContentLength = size
	began := time.Now()
	res, err := single.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	turned := time.Now()
	down, err := io.Copy(io.Discard, res.Body)
	if up := p.upstreams[0].received.Load(); err != nil || up != size || down != size {
		return errors.Join(fmt.Errorf("%s: of %d bytes, %d went up and %d came down", res.Status, size, up, down), err)
	}
	t.found("Body, each way", float64(size/mib), "MiB")
	t.found("Upload", float64(size)/1e6/turned.Sub(began).Seconds(), "MB/s")
	t.found("Download", float64(size)/1e6/time.Since(turned).Seconds(), "MB/s")
	t.found("Peak RSS", t.megabytes("VmHWM"), "MB")
	return nil
}

func idle(t *trial) error {
	if _, err := t.startGW(setup{}); err != nil {
		return err
	}
	n, before := min(t.size(10000, 500), 2*t.room()), t.megabytes("VmRSS")
	clients, err := t.open(n, func(c *client) error { return c.roundTrip(smallRequest, 200) })
	if err != nil {
		return err
	}
	if err := t.sleep(time.Duration(t.size(5, 1)) * time.Second); err != nil {
		return err
	}
	after := t.megabytes("VmRSS")
	t.found("Connections", float64(n), "")
	t.found("RSS", after, "MB")
	t.found("Each connection", (after-before)*1e6/kib/float64(n), "KiB")
	for _, c := range clients {
		if err := c.roundTrip(smallRequest, 200); err != nil {
			return fmt.Errorf("an idle connection no longer serves: %w", err)
		}
	}
	return nil
}

const statefunModule = `kind: io.statefun.endpoints.v2/http
spec:
  functions: shop/*
  urlPathTemplate: http://%s/fn/{function.name}
  transport:
    type: io.statefun.transports.v1/async
    call: 2 min
    pool_size: %d
`

// toFunction is a StateFun ToFunction message with one invocation of shop/cart.
func toFunction() string {
	nest := func(tag, data string) string { return tag + string([]byte{byte(len(data))}) + data }
	address := nest("\x0a", "shop") + nest("\x12", "cart") + nest("\x1a", "id-1")
	return nest("\xa2\x06", nest("\x0a", address)+nest("\x1a", ""))
}

func statefun(t *trial) error {
	return heldCalls(t, post("/statefun", "application/octet-stream", toFunction()), func(address string, n int) (func(*gwConfig), error) {
		module, err := t.write("*.yaml", fmt.Sprintf(statefunModule, address, n))
		return func(c *gwConfig) {
			c.routes = []object{{"name": "functions", "path": "/statefun", "statefun": object{"module": module}}}
		}, err
	})
}

func waitingCommands(t *trial) error {
	return heldCalls(t, smallRequest, func(address string, n int) (func(*gwConfig), error) {
		return func(c *gwConfig) {
			c.pool["endpoints"], c.pool["transport"] = []string{address}, object{"pool_size": n}
		}, nil
	})
}

// heldCalls measures the memory of many requests, each with its two connections, that an endpoint holds.
func heldCalls(t *trial, request []byte, configure func(address string, n int) (func(*gwConfig), error)) error {
	n, gate := min(t.size(8000, 500), t.room()), make(chan struct{})
	endpoint, err := newUpstream(behaviour{gate: gate}, nil)
	if err != nil {
		return err
	}
	release := sync.OnceFunc(func() { close(gate) })
	t.cleanup(endpoint.stop)
	t.cleanup(release)
	edit, err := configure(endpoint.address, n)
	if err != nil {
		return err
	}
	if _, err := t.startGW(setup{edit: edit}); err != nil {
		return err
	}
	before := t.megabytes("VmRSS")
	clients, err := t.open(n, func(c *client) error { _, err := c.Write(request); return err })
	if err != nil {
		return err
	}
	if err := t.await("every call to reach the endpoint", func() (bool, error) { return endpoint.held.Load() >= int64(n), nil }); err != nil {
		return fmt.Errorf("%w: %d of %d did", err, endpoint.held.Load(), n)
	}
	if err := t.sleep(time.Duration(t.size(2, 0)) * time.Second); err != nil {
		return err
	}
	after := t.megabytes("VmRSS")
	t.found("Calls in flight", float64(n), "")
	t.found("RSS", after, "MB")
	t.found("Each call", (after-before)*1e6/kib/float64(n), "KiB")
	release()
	for _, c := range clients {
		if err := c.expect(200); err != nil {
			return fmt.Errorf("a held call: %w", err)
		}
	}
	return nil
}
