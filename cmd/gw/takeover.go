package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/observe/admin"
	"github.com/gw/gw/internal/observe/status"
)

const (
	// drainFile names the socket on which a replaced process tells the new one of its drain.
	drainFile = "drain"
	// drainReportInterval is also how long one report may take.
	drainReportInterval = time.Second

	// readyTimeout is below tableflip's minute, so that the new process can say why it gives up.
	readyTimeout = 30 * time.Second
	// joinTimeout is how long an upgrade waits for pools that readiness does not need.
	joinTimeout = 2 * time.Second
	readyPoll   = 20 * time.Millisecond
)

// awaitReady holds the new process of an upgrade back until /readyz would pass.
func awaitReady(stopping context.Context, upgrade *admin.Upgrade) error {
	for began := time.Now(); stopping.Err() == nil; time.Sleep(readyPoll) {
		joining, err := upgrade.Readiness()
		switch waited := time.Since(began); {
		case err == nil && (!joining || waited >= joinTimeout):
			return nil
		case waited >= readyTimeout:
			return fmt.Errorf("the new process is not ready after %v: %w", readyTimeout, err)
		}
	}
	return stopping.Err()
}

// drainReporter tells the new process what this one holds and drops after an upgrade,
// since this one has no admin port then.
type drainReporter struct {
	successor net.Conn
	draining  atomic.Bool

	mu    sync.Mutex // guards drain
	drain status.Former
}

func (r *drainReporter) countDrop(d gateway.Drop) {
	if !r.draining.Load() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.drain.Dropped[d.Route] == nil {
		r.drain.Dropped[d.Route] = map[string]uint64{}
	}
	r.drain.Dropped[d.Route][d.Reason]++
}

// leave is g.Leave, with reports while it runs and one at its end.
func (r *drainReporter) leave(g *gateway.Gateway, upgrade *admin.Upgrade) error {
	r.drain.Dropped = map[string]map[string]uint64{}
	r.draining.Store(true)
	left := make(chan error, 1)
	go func() { left <- g.Leave(context.Background()) }()
	for {
		select {
		case <-time.After(drainReportInterval):
			r.send(upgrade.PendingInMemory(), time.Time{}, nil)
		case err := <-left:
			r.send(nil, time.Now(), err)
			return err
		}
	}
}

func (r *drainReporter) send(pending map[string]uint64, ended time.Time, result error) {
	r.mu.Lock()
	r.drain.Pending, r.drain.Ended = pending, ended
	if result != nil {
		r.drain.Error = result.Error()
	}
	report, _ := json.Marshal(r.drain) // plain values cannot fail
	r.mu.Unlock()
	_ = r.successor.SetWriteDeadline(time.Now().Add(drainReportInterval))
	_, _ = r.successor.Write(report) // the drain's own log lines remain
}

// readDrainReports runs until the former process has ended.
func readDrainReports(former net.Conn, upgrade *admin.Upgrade) {
	defer former.Close()
	var last status.Former
	for reports := json.NewDecoder(former); last.Ended.IsZero(); {
		upgrade.SetFormer(last)
		var next status.Former
		if reports.Decode(&next) != nil {
			next = status.Former{Dropped: last.Dropped, Ended: time.Now(), Error: "it did not finish its drain"}
		}
		last = next
	}
	upgrade.SetFormer(last)
}
