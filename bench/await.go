package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

// awaiting is a route with await, whose endpoint responds with 202 and puts each wait's id into jobs.
func awaiting() (s setup, jobs chan string) {
	jobs = make(chan string, 1<<16)
	return setup{endpoints: []behaviour{{jobs: jobs}, {jobs: jobs}, {jobs: jobs}}, edit: func(c *gwConfig) {
		c.route["await"] = object{"replies": "done", "timeout": "2m"}
		c.routes = []object{{"name": "done", "path": "/done", "replies": object{}}}
	}}, jobs
}

func reply(ids ...string) []byte {
	var lines strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&lines, `{"waitId":%q,"result":%s}`+"\n", id, responseBody)
	}
	return post("/done", "application/json", lines.String())
}

// awaitWithWorkers replies to each job at once, in a request of its own.
func awaitWithWorkers(s *setup) {
	var jobs chan string
	*s, jobs = awaiting()
	ctx, stop := context.WithCancelCause(context.Background())
	s.prepare = func(p *proxy) error {
		var workers sync.WaitGroup
		for range 64 {
			workers.Go(func() { stop(work(ctx, p, jobs)) })
		}
		p.afterStop = func() {
			stop(nil)
			workers.Wait()
		}
		return nil
	}
	s.verify = func(p *proxy, _ figures) error {
		m, err := p.metrics()
		if n := m.sum("gw_waits_timed_out_total", "") + m.sum("gw_waits_skipped_total", ""); n > 0 {
			err = fmt.Errorf("%.0f clients got a 202 and no reply", n)
		}
		return errors.Join(err, context.Cause(ctx))
	}
}

func work(ctx context.Context, p *proxy, jobs <-chan string) (err error) {
	var c *client
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case id := <-jobs:
			if c == nil {
				if c, err = dial(p.address, 24*time.Hour); err != nil {
					return err
				}
				defer c.Close()
			}
			err = c.roundTrip(reply(id), http.StatusNoContent)
		}
	}
	return fmt.Errorf("a reply: %w", err)
}

func (t *trial) nextJob(jobs <-chan string) (string, error) {
	select {
	case id := <-jobs:
		return id, nil
	case <-time.After(time.Minute):
		return "", errors.New("waited a minute for a command to reach its endpoint")
	case <-t.ctx.Done():
		return "", t.ctx.Err()
	}
}

// replyLatency runs from the worker's write to the end of the client's read.
func replyLatency(t *trial) error {
	s, jobs := awaiting()
	if _, err := t.startGW(s); err != nil {
		return err
	}
	clients, err := t.open(2, func(*client) error { return nil })
	if err != nil {
		return err
	}
	client, worker, n := clients[0], clients[1], t.size(1000, 20)
	var request []byte
	call := func() error {
		if _, err := client.Write(smallRequest); err != nil {
			return err
		}
		id, err := t.nextJob(jobs)
		request = reply(id)
		return err
	}
	deliver := func() error {
		_, err := worker.Write(request)
		return errors.Join(err, client.expect(http.StatusOK))
	}
	took, err := t.timeInTurn(n, call, deliver, func() error { return worker.expect(http.StatusNoContent) })
	if err != nil {
		return err
	}
	t.found("Replies", float64(n), "")
	t.found("p50", took[1].P50, "µs")
	t.found("p99", took[1].P99, "µs")
	return nil
}

// holdClients reads gw's memory once n clients wait, and then replies to them all.
func (t *trial) holdClients(n int, jobs <-chan string, before float64) error {
	ids := make([]string, n)
	for i := range ids {
		id, err := t.nextJob(jobs)
		if err != nil {
			return fmt.Errorf("client %d: %w", i+1, err)
		}
		ids[i] = id
	}
	if err := t.sleep(time.Duration(t.size(2, 0)) * time.Second); err != nil {
		return err
	}
	after := t.megabytes("VmRSS")
	t.found("Waiting clients", float64(n), "")
	t.found("RSS", after, "MB")
	t.found("Each client", (after-before)*1e6/kib/float64(n), "KiB")
	_, err := t.open(1, func(worker *client) (err error) {
		for ; len(ids) > 0 && err == nil; ids = ids[min(len(ids), 100):] {
			err = worker.roundTrip(reply(ids[:min(len(ids), 100)]...), http.StatusNoContent)
		}
		return err
	})
	return err
}

// waitingHTTP1 is bounded by the ports that one address has for a client.
func waitingHTTP1(t *trial) error {
	s, jobs := awaiting()
	if _, err := t.startGW(s); err != nil {
		return err
	}
	n, before := min(t.size(20000, 300), t.descriptors*3/4), t.megabytes("VmRSS")
	clients, err := t.open(n, func(c *client) error {
		_, err := c.Write(smallRequest)
		return err
	})
	if err != nil {
		return err
	}
	if err := t.holdClients(n, jobs, before); err != nil {
		return err
	}
	for _, c := range clients {
		if err := c.expect(http.StatusOK); err != nil {
			return fmt.Errorf("a waiting client: %w", err)
		}
	}
	return nil
}

func waitingHTTP2(t *trial) error {
	const streams = 100
	s, jobs := awaiting()
	if err := t.need("h2load"); err != nil {
		return err
	}
	p, err := t.startGW(s)
	if err != nil {
		return err
	}
	body, err := t.write("*.json", jsonBody(smallBody))
	if err != nil {
		return err
	}
	n, before, log := t.size(50000, 500), t.megabytes("VmRSS"), body+".log"
	// A connection every 10 ms, so that the clients wait for replies and not for the pool.
	cmd := exec.CommandContext(t.ctx, "h2load", "-n", strconv.Itoa(n), "-c", strconv.Itoa(n/streams), "-m", strconv.Itoa(streams),
		"--rate", "1", "--rate-period", "10ms", "-d", body, "-H", "content-type: application/json", "--log-file", log, p.url()+smallCommand.path)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := t.holdClients(n, jobs, before); err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	err = cmd.Wait()
	if responded := strings.Count(readText(log), "\t200\t"); err != nil || responded != n {
		return errors.Join(err, fmt.Errorf("%d of %d clients got their reply:\n%s", responded, n, &out))
	}
	return nil
}
