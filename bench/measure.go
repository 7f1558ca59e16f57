package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// reading is the state of a proxy's counters.
type reading struct {
	at                          time.Time
	cpu                         time.Duration
	responses, signals, mallocs float64
}

// read waits until the proxy has sent on its signals. The CPU time is taken
// before the scrape, which would add to it.
func (p *proxy) read() (now reading, err error) {
	if p.signals && p.admin != "" {
		if _, err := p.settle(); err != nil {
			return now, err
		}
	}
	now.at, now.responses, now.signals = time.Now(), float64(p.responses()), float64(p.counted())
	if p.pid == 0 {
		return now, nil
	}
	now.cpu, err = p.cpuTime()
	if err != nil || p.admin == "" {
		return now, err
	}
	m, err := p.metrics()
	mallocs, ok := m["go_memstats_mallocs_total"]
	if err == nil && !ok {
		err = errors.New("/metrics has no go_memstats_mallocs_total")
	}
	now.mallocs = mallocs
	return now, err
}

// cpuTime returns what the proxy has spent since some moment.
func (p *proxy) cpuTime() (total time.Duration, err error) {
	if p.wholeCore {
		return busyTime(p.rig.proxyCPU)
	}
	pids := []int{p.pid}
	if p.unpinned {
		pids = groupMembers(p.group) // nginx's workers
	}
	for _, pid := range pids {
		spent, err := processTime(pid)
		if err != nil {
			return 0, err
		}
		total += spent
	}
	return total, nil
}

// span is a stretch of load, with the counters at its ends.
type span struct {
	tally
	before, after reading
	done          float64 // successful requests, or signals counted
}

// begin reads the counters, leaving the scrape that this takes out of the CPU time.
func (p *proxy) begin() (s span, err error) {
	s.before, err = p.read()
	if cpu, err := p.cpuTime(); err == nil {
		s.before.cpu, s.before.responses, s.before.at = cpu, float64(p.responses()), time.Now()
	}
	return s, err
}

// wholeRun spans a run of the load from its first connection to its last.
func (p *proxy) wholeRun() (s span, err error) {
	if s, err = p.begin(); err != nil {
		return s, err
	}
	s.tally, err = p.drive(p.load, p.rig.duration)
	if err != nil {
		return s, err
	}
	s.after, err = p.read()
	s.done = s.Succeeded
	if p.signals {
		s.done = s.after.signals - s.before.signals
	}
	return s, err
}

// steadyRun spans the part of a run in which wrk's connections are all open.
func (p *proxy) steadyRun() (s span, err error) {
	w, err := p.startWrk(p.load, time.Hour)
	if err != nil {
		return s, err
	}
	defer func() {
		t, failure := w.interrupt()
		s.tally, err = t, errors.Join(err, failure)
		s.done, s.Seconds = s.after.responses-s.before.responses, s.after.at.Sub(s.before.at).Seconds()
	}()
	if err := p.rig.sleep(2 * time.Second); err != nil {
		return s, err
	}
	if s, err = p.begin(); err != nil {
		return s, err
	}
	if err := p.rig.sleep(p.rig.duration); err != nil {
		return s, err
	}
	s.after, err = p.read()
	return s, err
}

// measure makes one run.
func (p *proxy) measure() (figures, error) {
	if p.offered > 0 {
		return p.measureOverload()
	}
	f, err := p.measureCost()
	if err == nil && p.verify != nil {
		err = p.verify(p, f)
	}
	return f, err
}

func (p *proxy) measureCost() (figures, error) {
	run := p.wholeRun
	if p.steady {
		run = p.steadyRun
	}
	s, err := run()
	if err != nil {
		return nil, err
	}
	t, before, after, done := s.tally, s.before, s.after, s.done
	if done == 0 || t.Succeeded == 0 {
		return nil, fmt.Errorf("nothing got through: %+v", t)
	}
	f := figures{
		rate: done / t.Seconds, p50: t.P50 / 1000, p99: t.P99 / 1000, p999: t.P999 / 1000,
		errorCount: t.errors(), errorRate: 1e6 * t.errors() / (t.Succeeded + t.errors()),
	}
	if p.admin != "" {
		scrape, err := p.scrapeAllocations()
		if err != nil {
			return nil, err
		}
		f[allocs] = max(after.mallocs-before.mallocs-scrape, 0) / done
	}
	if p.pid != 0 {
		f[cpu] = float64((after.cpu - before.cpu).Microseconds()) / done
		peak, err := memory(p.pid, "VmHWM")
		f[rss] = peak / 1e6
		return f, err
	}
	return f, nil
}

// scrapeAllocations returns those of one scrape, which lie between any two readings.
func (p *proxy) scrapeAllocations() (float64, error) {
	first, err := p.read()
	if err != nil {
		return 0, err
	}
	second, err := p.read()
	return second.mallocs - first.mallocs, err
}

// steadyAllocations makes a run of its own, and counts from when the handshakes
// are over. Its scrapes would disturb a run that is timed.
func (p *proxy) steadyAllocations() (float64, error) {
	d := time.Duration(p.rig.size(2, 1)) * time.Second
	driven := make(chan error)
	go func() {
		_, err := p.drive(p.load, d)
		driven <- err
	}()
	var failure error
	scrapeAfter := func(wait time.Duration) samples {
		slept := p.rig.sleep(wait)
		m, err := p.metrics()
		failure = errors.Join(failure, slept, err)
		return m
	}
	first, last := scrapeAfter(d/4), scrapeAfter(d/2)
	if err := errors.Join(failure, <-driven); err != nil {
		return 0, err
	}
	rise := func(family string) float64 { return last.sum(family, "") - first.sum(family, "") }
	return rise("go_memstats_mallocs_total") / max(1, rise("gw_requests_total")), nil
}

func (r *rig) saveProfile(name string, s setup) error {
	s.pprof = true
	p, err := r.startWarm("gw", s)
	if err != nil {
		return err
	}
	defer p.stop()
	driven := make(chan error)
	go func() {
		_, err := p.drive(p.load, r.duration)
		driven <- err
	}()
	profile, err := get(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", p.admin, r.duration.Seconds()))
	if err := errors.Join(err, <-driven, os.MkdirAll(r.profile, 0o755)); err != nil {
		return err
	}
	file := filepath.Join(r.profile, name+".prof")
	progress("  saved %s", file)
	return os.WriteFile(file, profile, 0o644)
}
