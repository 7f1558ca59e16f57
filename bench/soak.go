package main

import (
	"errors"
	"fmt"
	"os"
	"time"
)

func soak(r *rig) error {
	if r.quick {
		r.duration = 8 * time.Second
	}
	if r.duration < 8*time.Second {
		return errors.New("a soak needs a -duration of at least 8s")
	}
	if err := r.needGW(); err != nil {
		return err
	}
	return r.runAll(nil, []check{{"soak", fmt.Sprintf("%v of mixed traffic, reloads and faults", r.duration), endure}})
}

// faults befall one endpoint after another, for a second each.
var faults = []func(*upstream){
	func(u *upstream) { u.behaviour.Store(&behaviour{status: 503}) },
	func(u *upstream) { u.behaviour.Store(&behaviour{delay: 50 * time.Millisecond}) },
	func(u *upstream) { u.stop() },
	func(*upstream) {},
}

// gauges must stay flat; slack is what each may wander by.
var gauges = []struct {
	name, unit string
	slack      float64
	read       func(*trial) (float64, error)
}{
	{"RSS", "MB", 8, func(t *trial) (float64, error) { return t.megabytes("VmRSS"), nil }},
	{"Goroutines", "", 32, func(t *trial) (float64, error) {
		m, err := t.proxy.metrics()
		if err == nil && m["go_goroutines"] == 0 {
			err = errors.New("/metrics has no go_goroutines")
		}
		return m["go_goroutines"], err
	}},
	{"Descriptors", "", 32, func(t *trial) (float64, error) {
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", t.proxy.pid))
		return float64(len(open)), err
	}},
}

func endure(t *trial) error {
	h2, err := newUpstream(behaviour{}, nil)
	if err != nil {
		return err
	}
	t.cleanup(func() { h2.stop() })
	numbers := t.newNumbered()
	p, err := t.startGW(setup{faults: true, edit: func(c *gwConfig) {
		numbers.route(c)
		c.pools["h2"] = object{"endpoints": []string{"h2c://" + h2.address}}
		c.routes = append(c.routes, object{"name": "h2", "path": "/h2", "pool": "h2"})
	}})
	if err != nil {
		return err
	}
	var running []func() (tally, error)
	for _, l := range []load{
		{connections: 48, calls: []call{smallCommand, smallSignal, {path: "/h2", size: smallBody}, {path: smallSignal.path, size: 4 * kib}, exchange(4*kib, 16*kib)}},
		{connections: 4, calls: []call{exchange(256*kib, smallBody), exchange(0, mib)}},
		{connections: 4, reconnect: true},
	} {
		finish, err := t.background(l, t.duration+time.Hour)
		if err != nil {
			return err
		}
		running = append(running, finish)
	}
	numbers.start(t)

	series, victims := make([][]float64, len(gauges)), append([]*upstream{h2}, p.upstreams...)
	n := 0
	for end := time.Now().Add(t.duration); time.Now().Before(end) || n < 8; n++ {
		u := victims[(n+n/len(victims))%len(victims)]
		faults[n%len(faults)](u)
		if err := errors.Join(p.reload(n+1), t.sleep(time.Second), restore(u)); err != nil {
			return err
		}
		for i, g := range gauges {
			v, err := g.read(t)
			if err != nil {
				return err
			}
			series[i] = append(series[i], v)
		}
		if n%30 == 0 {
			progress("  %v left: RSS %.1f MB, %.0f goroutines, %.0f descriptors", time.Until(end).Round(time.Second), series[0][n], series[1][n], series[2][n])
		}
	}

	var succeeded, failed float64
	for _, finish := range running {
		seen, err := finish()
		if err != nil {
			return err
		}
		succeeded, failed = succeeded+seen.Succeeded, failed+seen.errors()
	}
	t.found("Reloads", float64(n), "")
	t.found("Requests that succeeded", succeeded, "")
	t.found("Errors, faults included", failed, "")
	l, err := numbers.finish(t)
	t.found("Signals accepted", l.accepted, "")
	t.found("Signals delivered", l.delivered, "")
	t.found("Signals dropped", l.dropped, "")
	if counted := float64(p.counted() + int64(numbers.accepted)); counted < l.delivered {
		err = errors.Join(err, fmt.Errorf("gw delivered %.0f signals, and the sinks counted %.0f", l.delivered, counted))
	}
	if succeeded <= failed {
		err = errors.Join(err, errors.New("most requests failed"))
	}
	for i, g := range gauges {
		early, late := drift(series[i])
		t.found(g.name+", second quarter", early, g.unit)
		t.found(g.name+", last quarter", late, g.unit)
		// A quick soak is over before pools have reached their size.
		if !t.quick && !flat(early, late, g.slack) {
			err = errors.Join(err, fmt.Errorf("%s rose from %s to %s", g.name, number(early), number(late)))
		}
	}
	return err
}

// restore ends a fault.
func restore(u *upstream) error {
	u.behaviour.Store(&behaviour{})
	if u.stopped {
		return u.start()
	}
	return nil
}
