package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"syscall"
)

// object is a block of gw's config file. The suite writes the file's keys,
// not the config package's types, so that it can run any commit of gw.
type object = map[string]any

// gwConfig is a config file, with handles on the blocks that scenarios change.
type gwConfig struct {
	top, pools, pool object
	route, signal    object   // the catch-all command route; the signal block of /signals
	routes           []object // further routes
}

func (p *proxy) writeConfig(edit func(*gwConfig)) error {
	scheme := ""
	if p.tlsOut {
		scheme = "https://"
	} else if p.h2Out {
		scheme = "h2c://"
	}
	var endpoints []string
	for _, u := range p.upstreams {
		endpoints = append(endpoints, scheme+u.address)
	}
	listener := object{"address": p.address}
	c := gwConfig{pool: object{"endpoints": endpoints}, route: object{"name": "commands", "path": "/", "pool": "app"}, signal: object{}}
	c.pools = object{"app": c.pool}
	c.top = object{"listeners": object{"public": listener}, "admin": object{"address": p.admin, "pprof": p.pprof}, "pools": c.pools}
	if p.tlsIn {
		secure := object{"cert": p.rig.certFile, "key": p.rig.certFile}
		if p.tool == "http3" {
			secure["http3"] = true
		}
		listener["tls"] = secure
	}
	if p.tlsOut {
		c.pool["tls"] = object{"ca": p.rig.certFile}
	}
	if p.ack != "" {
		c.signal["ack"] = p.ack
	}
	if p.faults {
		c.pool["probe"] = object{"path": "/healthz"}
	}
	for _, change := range []func(*gwConfig){p.edit, edit} {
		if change != nil {
			change(&c)
		}
	}
	if p.broker != nil {
		c.useBroker(p.broker, p.keyed)
	}
	c.routes = append(c.routes, c.route)
	if c.signal != nil {
		c.routes = append(c.routes, object{"name": "signals", "path": "/signals", "pool": "app", "signal": c.signal})
	}
	if p.tcp {
		listener["tcp"] = object{"pool": "app"}
	} else {
		c.top["routes"] = c.routes
	}
	text, err := json.MarshalIndent(c.top, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(p.config, text, 0o600)
}

func launchGW(p *proxy) (args []string, err error) {
	p.config, err = p.rig.write("*.yaml", "")
	if err != nil {
		return nil, err
	}
	return []string{cmp.Or(p.bin, p.rig.gw), "run", "-c", p.config}, p.writeConfig(nil)
}

// reload changes gw's config, sends SIGHUP and waits until reload n has been counted.
func (p *proxy) reload(n int) error {
	err := p.writeConfig(func(c *gwConfig) {
		c.route["response_headers"] = object{"set": object{"X-Reload": fmt.Sprint(n)}}
	})
	if err != nil {
		return err
	}
	if err := syscall.Kill(p.pid, syscall.SIGHUP); err != nil {
		return err
	}
	return p.rig.await(fmt.Sprint("reload ", n), func() (bool, error) {
		m, err := p.metrics()
		if m.sum("gw_config_reloads_total", `result="error"`) > 0 {
			return false, fmt.Errorf("gw refused reload %d", n)
		}
		return m.sum("gw_config_reloads_total", `result="ok"`) >= float64(n), err
	})
}

// upgrade sends SIGUSR2 and waits until another process has taken over.
func (p *proxy) upgrade() error {
	if err := syscall.Kill(p.pid, syscall.SIGUSR2); err != nil {
		return err
	}
	if err := p.rig.await("the old process to end", func() (bool, error) { return p.hasExited(), nil }); err != nil {
		return err
	}
	heirs := groupMembers(p.group)
	if len(heirs) != 1 {
		return fmt.Errorf("%d processes after the upgrade, want 1", len(heirs))
	}
	p.pid = heirs[0]
	return nil
}

// ledger is gw's account of its signals, over all routes.
type ledger struct{ accepted, delivered, dropped float64 }

// settle waits until no signal is pending, and fails unless the ledger balances.
func (p *proxy) settle() (l ledger, err error) {
	// A page is not one instant, and the load's last requests may still come in. So two pages must agree.
	last := ledger{accepted: -1}
	err = p.rig.await("pending signals to be delivered", func() (bool, error) {
		m, err := p.metrics()
		l = ledger{m.sum("gw_signals_accepted_total", ""), m.sum("gw_signals_delivered_total", ""), m.sum("gw_signals_dropped_total", "")}
		atRest := l == last && m.sum("gw_signals_pending", "") == 0
		last = l
		return atRest, err
	})
	if err != nil {
		return l, err
	}
	if l.accepted != l.delivered+l.dropped {
		err = fmt.Errorf("the ledger does not balance: %.0f accepted, %.0f delivered, %.0f dropped, none pending", l.accepted, l.delivered, l.dropped)
	}
	return l, err
}
