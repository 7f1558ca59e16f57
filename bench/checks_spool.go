package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// timeInTurn runs each step n times, one after the other, so that a drift of
// the machine falls on all alike. It returns the latencies of each.
func (t *trial) timeInTurn(n int, steps ...func() error) ([]tally, error) {
	micros := make([][]float64, len(steps))
	for range n {
		for i, step := range steps {
			// The pause lets what the last step set off come to an end.
			if err := t.sleep(time.Millisecond); err != nil {
				return nil, err
			}
			began := time.Now()
			if err := step(); err != nil {
				return nil, err
			}
			micros[i] = append(micros[i], float64(time.Since(began).Microseconds()))
		}
	}
	tallies := make([]tally, len(steps))
	for i := range steps {
		tallies[i].setLatencies(micros[i])
	}
	return tallies, nil
}

// loneSender shows what a stored signal waits for beyond a queued one, beside
// a synced write of its size to the same disk.
func loneSender(t *trial) error {
	_, err := t.startGW(setup{ack: "stored", edit: func(c *gwConfig) {
		c.routes = []object{{"name": "queued", "path": "/queued", "pool": "app", "signal": object{"ack": "queued"}}}
	}})
	if err != nil {
		return err
	}
	c, err := dial(t.proxy.address, 5*time.Minute)
	if err != nil {
		return err
	}
	defer c.Close()
	file, err := os.OpenFile(filepath.Join(t.dir, "synced"), os.O_CREATE|os.O_WRONLY|syscall.O_DSYNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	body := jsonBody(smallBody)
	send := func(path string) func() error {
		request := post(path, "application/json", body)
		return func() error { return c.roundTrip(request, http.StatusAccepted) }
	}
	appendSynced := func() error {
		_, err := file.WriteString(body)
		return err
	}
	overwriteSynced := func() error {
		_, err := file.WriteAt([]byte(body), 0)
		return err
	}
	took, err := t.timeInTurn(t.size(500, 20), send(smallSignal.path), send("/queued"), appendSynced, overwriteSynced)
	if err != nil {
		return err
	}
	for i, name := range []string{"A stored signal", "A queued signal", "A synced append", "A synced write in place"} {
		t.found(name+", p50", took[i].P50, "µs")
		t.found(name+", p99", took[i].P99, "µs")
	}
	t.found("Stored less queued, at p50", (took[0].P50-took[1].P50)/max(1, took[2].P50), "synced appends")
	return nil
}

// backlog fills the spool while the sink is down, kills gw, and starts both again.
func backlog(t *trial) error {
	size := t.size(1024, 8) * mib
	p, err := t.startGW(setup{ack: "stored", endpoints: []behaviour{{}}, edit: func(c *gwConfig) { c.signal["spool_bytes"] = "2GiB" }})
	if err != nil {
		return err
	}
	sink := p.upstreams[0]
	sink.stop()
	const perRequest = 2000
	request, accepted := post(smallSignal.path, "application/x-ndjson", strings.Repeat(jsonBody(smallBody)+"\n", perRequest)), 0
	_, err = t.open(1, func(c *client) error {
		for ; accepted*smallBody < size; accepted += perRequest {
			if err := errors.Join(c.roundTrip(request, http.StatusAccepted), t.ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	t.found("Backlog", float64(accepted*smallBody/mib), "MiB")
	t.found("Signals", float64(accepted), "")
	t.found("Peak RSS while it grows", t.megabytes("VmHWM"), "MB")
	p.kill()
	if err := sink.start(); err != nil {
		return err
	}

	began := time.Now()
	if err := p.launch(); err != nil {
		return err
	}
	one := post(smallSignal.path, "application/json", jsonBody(smallBody))
	if _, err := t.open(1, func(c *client) error { return c.roundTrip(one, http.StatusAccepted) }); err != nil {
		return err
	}
	accepted++
	t.found("From the start to a new 202", time.Since(began).Seconds(), "s")
	if err := t.await("delivery to resume", func() (bool, error) { return p.counted() > 0, nil }); err != nil {
		return err
	}
	t.found("To the first delivery, at most", time.Since(began).Seconds(), "s")
	if err := t.await("the backlog to arrive", func() (bool, error) { return p.counted() >= int64(accepted), nil }); err != nil {
		return fmt.Errorf("%w: %d of %d signals did", err, p.counted(), accepted)
	}
	t.found("To the last", time.Since(began).Seconds(), "s")
	t.found("Peak RSS after the start", t.megabytes("VmHWM"), "MB")
	l, err := p.settle()
	if err == nil && l.dropped > 0 {
		err = fmt.Errorf("gw dropped %.0f signals", l.dropped)
	}
	return err
}
