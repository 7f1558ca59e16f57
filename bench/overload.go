package main

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

// The endpoints of the overload scenarios, and what their clients put up with.
const (
	overloadEndpoints = 2
	overloadWorkers   = 4 // of each endpoint
	serviceTime       = 40 * time.Millisecond
	capacity          = overloadEndpoints * overloadWorkers * float64(time.Second/serviceTime) // a second
	patience          = time.Second
	normalLatency     = 3 * serviceTime
)

// overloads offer commands, and then signals, at multiples of the endpoints' capacity.
func overloads() (all []scenario) {
	for _, kind := range []string{"commands", "signals"} {
		for _, multiple := range []float64{0.5, 1, 2, 10} {
			s := scenario{
				name:  fmt.Sprintf("overload-%s-%gx", kind, multiple),
				about: fmt.Sprintf("Open loop: %s at %g× the capacity of %g a second", kind, multiple, capacity),
				judge: goodput, setup: setup{offered: multiple, prepare: limitEndpoints}, contestants: usualThree,
			}
			if kind == "signals" {
				s.setup.signals, s.contestants = true, bothAcks
			}
			all = append(all, s)
		}
	}
	return all
}

func limitEndpoints(p *proxy) error {
	for range overloadEndpoints {
		p.endpoints = append(p.endpoints, behaviour{delay: serviceTime, workers: make(chan struct{}, overloadWorkers)})
	}
	p.edit = func(c *gwConfig) {
		c.pool["transport"] = object{"pool_size": overloadWorkers, "call": patience.String()}
		// A full batch of the default size would keep this sink busy for longer than the ttl.
		c.signal["ttl"], c.signal["max_batch"] = "2s", 4
	}
	return nil
}

// attempt is one request of an open loop. Its times run from the loop's start.
type attempt struct {
	due, ended time.Duration
	late       time.Duration // how long after due the load began it
	status     int           // 0 with no response within patience
}

func (a attempt) succeeded() bool { return a.status/100 == 2 }

// openLoop sends each request when it is due, on a new connection if all others still wait.
type openLoop struct {
	address  string
	request  []byte
	began    time.Time
	patience time.Duration
	idle     chan *client
	running  sync.WaitGroup
	mu       sync.Mutex
	attempts []attempt
}

func newOpenLoop(address, path string) *openLoop {
	request := post(path, "application/json", jsonBody(smallBody))
	return &openLoop{address: address, request: request, began: time.Now(), patience: patience, idle: make(chan *client, 4096)}
}

// offer returns at the time to, when responses may still be outstanding.
func (l *openLoop) offer(ctx context.Context, perSecond float64, from, to time.Duration) {
	for due := from; due < to; due += time.Duration(float64(time.Second) / perSecond) {
		if ctx.Err() != nil {
			return
		}
		time.Sleep(due - time.Since(l.began))
		l.running.Go(func() {
			a := attempt{due: due, late: time.Since(l.began) - due}
			a.status = l.send(l.began.Add(due + l.patience))
			a.ended = time.Since(l.began)
			l.mu.Lock()
			defer l.mu.Unlock()
			l.attempts = append(l.attempts, a)
		})
	}
	time.Sleep(to - time.Since(l.began))
}

func (l *openLoop) send(deadline time.Time) (status int) {
	var c *client
	select {
	case c = <-l.idle:
	default:
		conn, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", l.address)
		if err != nil {
			return 0
		}
		c = newClient(conn)
	}
	err := c.SetDeadline(deadline)
	if err == nil {
		_, err = c.Write(l.request)
	}
	if err == nil {
		status, err = c.status()
	}
	if err != nil {
		c.Close()
		return 0
	}
	if c.closing {
		c.Close()
		return status
	}
	select {
	case l.idle <- c:
	default:
		c.Close()
	}
	return status
}

func (l *openLoop) finish() []attempt {
	l.running.Wait()
	close(l.idle)
	for c := range l.idle {
		c.Close()
	}
	return l.attempts
}

// judgeOverload gives the figures of a load that ended at end. Later attempts
// show only when the proxy was back to normal.
func judgeOverload(attempts []attempt, end time.Duration) figures {
	f := figures{goodput: 0, refusals: 0, errorCount: 0}
	var latencies []float64
	for _, a := range attempts {
		f[loadLag] = max(f[loadLag], float64(a.late.Milliseconds()))
		switch took := a.ended - a.due; {
		case a.due >= end && a.succeeded() && took <= normalLatency:
			f[recovery] = max(f[recovery], 0)
		case a.due >= end:
			f[recovery] = max(f[recovery], (a.due - end).Seconds())
		case a.succeeded():
			latencies = append(latencies, float64(took.Microseconds()))
			if a.ended <= end {
				f[goodput] += shareOfCapacity(1, end)
			}
		case a.status == 0:
			f[errorCount]++
		default:
			f[refusals]++
		}
	}
	var t tally
	t.setLatencies(latencies)
	f[p50], f[p99] = t.P50/1000, t.P99/1000
	return f
}

func shareOfCapacity(done float64, d time.Duration) float64 {
	return 100 * done / d.Seconds() / capacity
}

// measureOverload offers the load, and after an excess goes on at half the capacity.
func (p *proxy) measureOverload() (figures, error) {
	end, calm := p.rig.duration, 2*time.Second
	if p.rig.quick {
		end, calm = 300*time.Millisecond, 100*time.Millisecond
	}
	path := smallCommand.path
	if p.signals {
		path = smallSignal.path
	}
	responded := p.responses()
	loop := newOpenLoop(p.address, path)
	loop.offer(p.rig.ctx, p.offered*capacity, 0, end)
	counted := p.counted()
	if p.offered > 1 {
		loop.offer(p.rig.ctx, capacity/2, end, end+calm)
	}
	f := judgeOverload(loop.finish(), end)
	if p.responses() == responded {
		return nil, fmt.Errorf("nothing got through: %v", f)
	}
	f[offered] = p.offered
	if p.admin != "" && p.signals {
		l, err := p.settle()
		if err != nil {
			return nil, err
		}
		f[goodput] = shareOfCapacity(float64(counted), end) // a 202 is not yet work done
		f[delivered] = 100 * min(l.delivered, float64(p.counted())) / max(1, l.accepted)
	}
	if p.admin != "" {
		m, err := p.metrics()
		if err != nil {
			return nil, err
		}
		f[ejections] = m.sum("gw_endpoint_ejections_total", "")
	}
	peak, err := memory(p.pid, "VmHWM")
	f[rss] = peak / 1e6
	return f, err
}
