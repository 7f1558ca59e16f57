package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// hardLimit is the resident memory at which gw is killed, as in a container. gw is told
// nine tenths of it, which is what it takes from a container's limit. A cgroup would
// need privileges, and an rlimit counts address space that Go never touches.
const hardLimit = 512 * mib

var memoryShares = []string{"bodies", "requests", "connections", "responses", "queues"}

// memoryTrial runs every load that asks gw for memory, all at once.
type memoryTrial struct {
	*trial
	store              string // its address
	floodSink, backlog *upstream
	jobs               chan string
	streams            *streamEndpoint
	numbered           *numbered
	storedRoutes       int

	mu       sync.Mutex
	statuses map[string]map[int]int // by load; 0 is no response
	fullest  map[string]float64     // bytes, by share
	counted  float64                // the most of all shares together
}

func allLoads(t *trial) error {
	m := &memoryTrial{trial: t, storedRoutes: t.size(200, 20), statuses: map[string]map[int]int{}, fullest: map[string]float64{}}
	if err := m.start(); err != nil {
		return err
	}
	backlogged, err := m.fillBacklogs()
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(t.ctx, time.Duration(t.size(60, 4))*time.Second)
	defer stop()
	m.numbered.start(t)
	loads := []func(context.Context) error{
		m.enforceLimit, m.ordinaryClient, m.watchShares, m.emptySignals, m.largeHeads, m.keyedResponses,
		m.unreadResults, m.slowReaders, m.hugeConfigs, m.longStreams,
	}
	failures := make([]error, len(loads))
	var running sync.WaitGroup
	for i, load := range loads {
		running.Go(func() { failures[i] = load(ctx) })
	}
	running.Wait()
	m.numbered.stop()
	if t.proxy.hasExited() {
		return errors.Join(errors.New("gw ended under the loads"), failures[0])
	}
	return errors.Join(errors.Join(failures...), m.judgeMemory(), m.restartAndDeliver(backlogged))
}

func (m *memoryTrial) start() (err error) {
	if err := errors.Join(m.need("redis-server"), m.startStore()); err != nil {
		return err
	}
	m.jobs, m.numbered, m.streams = make(chan string, 1<<16), m.newNumbered(), m.newStreamEndpoint()
	var workers *upstream
	for u, b := range map[**upstream]behaviour{&m.floodSink: {}, &m.backlog: {}, &workers: {jobs: m.jobs}} {
		if *u, err = newUpstream(b, nil); err != nil {
			return err
		}
		m.cleanup(func() { (*u).stop() })
	}
	m.backlog.stop()
	env := []string{fmt.Sprint("GOMEMLIMIT=", hardLimit*9/10)}
	_, err = m.startGW(setup{ack: "stored", endpoints: []behaviour{{}}, env: env, edit: func(c *gwConfig) { m.configure(c, workers) }})
	return err
}

// configure leaves every limit on memory at its default.
func (m *memoryTrial) configure(c *gwConfig, workers *upstream) {
	m.numbered.route(c)
	c.top["store"] = object{"url": "redis://" + m.store}
	for name, u := range map[string]*upstream{"flood": m.floodSink, "backlog": m.backlog, "workers": workers} {
		c.pools[name] = object{"endpoints": []string{u.address}}
	}
	c.pools["large"] = object{"endpoints": c.pool["endpoints"]}
	c.pools["streams"] = object{"endpoints": []string{"h2c://" + m.streams.address}, "transport": object{"pool_size": streamPoolSize, "pool_ttl": "200ms"}}
	c.routes = append(c.routes,
		object{"name": "flood", "host": "flood.test", "path": "/signals", "pool": "flood", "signal": object{"spool_bytes": "64MiB", "max_batch": 8192}},
		object{"name": "keyed", "host": "keyed.test", "pool": "large", "idempotency": object{"ttl": "5s"}},
		object{"name": "large", "host": "large.test", "pool": "large"},
		object{"name": "own", "path": "/own", "respond": object{"status": 200, "body": "ok"}},
		object{"name": "await", "path": "/await", "pool": "workers", "await": object{"replies": "done", "timeout": "5s"}},
		object{"name": "done", "path": "/done", "replies": object{}},
		object{"name": "streams", "path": "/streams", "pool": "streams"})
	for i := range m.storedRoutes {
		c.routes = append(c.routes, object{"name": fmt.Sprint("stored", i), "host": fmt.Sprintf("stored%d.test", i), "path": "/signals", "pool": "backlog", "signal": object{}})
	}
	for i := range m.size(5000, 100) {
		c.routes = append(c.routes, object{"name": fmt.Sprint("pattern", i), "path_regex": fmt.Sprintf(`^/p%d/\d+$`, i), "pool": "app"})
	}
}

func (m *memoryTrial) startStore() (err error) {
	if m.store, _, err = freeAddresses(); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(m.store)
	cmd := exec.Command("redis-server", "--bind", host, "--port", port, "--save", "", "--dir", m.dir)
	if err := cmd.Start(); err != nil {
		return err
	}
	m.cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGKILL)
		_ = cmd.Wait() // it was killed
	})
	return m.await("the store to listen", func() (bool, error) {
		c, err := net.Dial("tcp", m.store)
		return err == nil && c.Close() == nil, nil
	})
}

// fillBacklogs gives each stored route 2 MB while its sink is down, and returns the number of signals.
func (m *memoryTrial) fillBacklogs() (signals int64, err error) {
	const perRequest, requests = 1000, 2
	body := strings.Repeat(jsonBody(1000)+"\n", perRequest)
	_, err = m.open(1, func(c *client) error {
		for i := range m.storedRoutes * requests {
			request := postTo(fmt.Sprintf("stored%d.test", i%m.storedRoutes), "/signals", "Content-Type: application/x-ndjson", body)
			if err := errors.Join(c.roundTrip(request, http.StatusAccepted), m.killOverLimit()); err != nil {
				return fmt.Errorf("a backlog: %w", err)
			}
			signals += perRequest
		}
		return nil
	})
	return signals, err
}

// ordinaryClient must get 200 every time: on a kept connection, on a new one, and over HTTP/2.
func (m *memoryTrial) ordinaryClient(ctx context.Context) error {
	clients := []*http.Client{{Transport: &http.Transport{}}, {Transport: &http.Transport{DisableKeepAlives: true}}, {Transport: h2cTransport()}}
	for _, c := range clients {
		c.Timeout = 10 * time.Second
		defer c.CloseIdleConnections()
	}
	var micros []float64
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		began := time.Now()
		res, err := clients[len(micros)%len(clients)].Post(m.proxy.url()+smallCommand.path, "application/json", strings.NewReader(jsonBody(smallBody)))
		if err != nil {
			return fmt.Errorf("the ordinary client: %w", err)
		}
		body, err := io.ReadAll(res.Body)
		res.Body.Close()
		if err != nil || string(body) != responseBody {
			return errors.Join(fmt.Errorf("the ordinary client got %s: %s", res.Status, body), err)
		}
		micros = append(micros, float64(time.Since(began).Microseconds()))
	}
	var took tally
	took.setLatencies(micros)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.found("Ordinary requests, all served", float64(len(micros)), "")
	m.found("Their p50", took.P50/1000, "ms")
	m.found("Their p99", took.P99/1000, "ms")
	return nil
}

func (m *memoryTrial) enforceLimit(ctx context.Context) (err error) {
	for ; ctx.Err() == nil && err == nil; time.Sleep(20 * time.Millisecond) {
		err = m.killOverLimit()
	}
	return err
}

// killOverLimit reads the kernel's own record of the peak, so it misses none between two looks.
func (m *memoryTrial) killOverLimit() error {
	peak, err := memory(m.proxy.pid, "VmHWM")
	if peak > hardLimit {
		m.proxy.kill()
		return fmt.Errorf("gw was killed at %.0f MiB", peak/mib)
	}
	return err
}

func (m *memoryTrial) watchShares(ctx context.Context) error {
	for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		page, err := m.proxy.metrics()
		if err != nil {
			continue // the admin port gives up after 10 s, which a shared core can take
		}
		for _, share := range memoryShares {
			m.fullest[share] = max(m.fullest[share], page.sum("gw_memory_bytes", share))
		}
		m.counted = max(m.counted, page.sum("gw_memory_bytes", ""))
	}
	if m.counted == 0 {
		return errors.New("/metrics never showed the shares")
	}
	return nil
}

// judgeMemory holds the run to the sum in docs/limits.md, and fails if a load did not reach gw.
func (m *memoryTrial) judgeMemory() error {
	page, err := m.proxy.metrics()
	if err != nil {
		return err
	}
	for _, share := range memoryShares {
		m.found(fmt.Sprintf("Fullest sample of %s, of %.0f MiB", share, page.sum("gw_memory_max_bytes", share)/mib), m.fullest[share]/mib, "MiB")
	}
	sum := page.sum("gw_memory_max_bytes", "")
	m.found(fmt.Sprintf("Fullest sample of all shares, of %.0f MiB", sum/mib), m.counted/mib, "MiB")
	if m.counted > sum {
		err = fmt.Errorf("the shares held %.0f MiB, and their sizes add up to %.0f", m.counted/mib, sum/mib)
	}
	for load, status := range map[string]int{"empty signals": 202, "keyed responses": 200, "slow readers": 200, "long streams": 200} {
		if m.statuses[load][status] == 0 {
			err = errors.Join(err, fmt.Errorf("%s: none got %d, but %v", load, status, m.statuses[load]))
		}
	}
	// Beside the other bodies, few results find room, and in some runs none may.
	if results := m.statuses["results"]; results[http.StatusNoContent]+results[http.StatusServiceUnavailable] == 0 {
		err = errors.Join(err, fmt.Errorf("results: none got 204 or 503, but %v", results))
	}
	m.found("Results of 8 MB that found room", float64(m.statuses["results"][http.StatusNoContent]), "")
	progress("statuses by load: %v", m.statuses)
	return errors.Join(err, m.judgePeak("Peak RSS"))
}

func (m *memoryTrial) judgePeak(name string) error {
	m.found(name, m.megabytes("VmHWM")*1e6/mib, "MiB")
	return m.killOverLimit()
}

// restartAndDeliver kills gw with its backlogs, and waits for every signal that got a 202.
func (m *memoryTrial) restartAndDeliver(backlogged int64) error {
	m.proxy.kill()
	if err := errors.Join(m.proxy.writeConfig(nil), m.proxy.launch(), m.sleep(time.Duration(m.size(3, 0))*time.Second), m.backlog.start()); err != nil {
		return err
	}
	flooded := int64(m.statuses["empty signals"][http.StatusAccepted]) * emptySignalsEach
	m.found("Other signals accepted", float64(backlogged+flooded), "")
	err := m.await("the accepted signals to arrive", func() (bool, error) {
		return m.backlog.signals.Load() >= backlogged && m.floodSink.signals.Load() >= flooded, nil
	})
	if err != nil {
		return fmt.Errorf("%w: %d of %d, and %d of %d", err, m.backlog.signals.Load(), backlogged, m.floodSink.signals.Load(), flooded)
	}
	_, err = m.numbered.finish(m.trial)
	return errors.Join(err, m.judgePeak("Peak RSS after a kill and a new start"))
}
