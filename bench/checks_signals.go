package main

import (
	"errors"
	"fmt"
	"time"
)

// deadSink sends signals large enough that queue_bytes is the limit they meet.
func deadSink(t *trial) error {
	queue := t.size(64, 1) * mib
	p, err := t.startGW(setup{ack: "queued", endpoints: []behaviour{{}}, edit: func(c *gwConfig) { c.signal["queue_bytes"] = queue }})
	if err != nil {
		return err
	}
	sink := p.upstreams[0]
	sink.stop()
	if _, err := p.drive(load{calls: []call{{path: smallSignal.path, size: 2 * kib}}}, time.Duration(t.size(5, 2))*time.Second); err != nil {
		return err
	}
	m, err := p.metrics()
	if err != nil {
		return err
	}
	refused := m.sum("gw_requests_total", `code="429"`)
	t.found("queue_bytes", float64(queue/mib), "MiB")
	t.found("Signals held", m.sum("gw_signals_pending", ""), "")
	t.found("Responses of 429", refused, "")
	if err := sink.start(); err != nil {
		return err
	}
	returned := time.Now()
	if err := t.await("delivery to resume", func() (bool, error) { return p.counted() > 0, nil }); err != nil {
		return err
	}
	t.found("Delivery resumes after", time.Since(returned).Seconds(), "s")
	l, err := p.settle()
	t.found("Signals dropped", l.dropped, "")
	t.found("Peak RSS", t.megabytes("VmHWM"), "MB")
	switch {
	case err != nil:
		return err
	case refused == 0:
		return errors.New("no client got a 429")
	case float64(p.counted()) < l.accepted:
		return fmt.Errorf("%.0f signals were accepted, and the sink counted %d", l.accepted, p.counted())
	}
	return nil
}

func reloads(t *trial) error {
	numbers := t.newNumbered()
	p, err := t.startGW(setup{edit: numbers.route})
	if err != nil {
		return err
	}
	finish, err := t.background(load{calls: []call{smallCommand, smallSignal}}, time.Hour)
	if err != nil {
		return err
	}
	numbers.start(t)
	count := t.size(100, 5)
	if err := t.sleep(500 * time.Millisecond); err != nil {
		return err
	}
	for n := 1; n <= count; n++ {
		if err := errors.Join(p.reload(n), t.sleep(30*time.Millisecond)); err != nil {
			return err
		}
	}
	t.found("Reloads", float64(count), "")
	if err := errors.Join(p.upgrade(), t.sleep(time.Second)); err != nil {
		return err
	}
	t.found("Binary upgrades", 1, "")
	seen, err := finish()
	if err != nil {
		return err
	}
	t.found("Requests from wrk", seen.Succeeded+seen.errors(), "")
	t.found("Errors", seen.errors(), "")
	_, err = numbers.finish(t)
	if seen.errors() > 0 || seen.Succeeded == 0 {
		err = errors.Join(err, fmt.Errorf("wrk saw %.0f successes, %.0f error responses and %.0f broken connections", seen.Succeeded, seen.Refused, seen.Broken))
	}
	return err
}

// background runs wrk until finish is called, the trial ends or limit has passed.
func (t *trial) background(l load, limit time.Duration) (finish func() (tally, error), err error) {
	w, err := t.proxy.startWrk(l, limit)
	if err != nil {
		return nil, err
	}
	t.cleanup(func() { _, _ = w.interrupt() }) // it has ended already, unless the trial failed
	return w.interrupt, nil
}
