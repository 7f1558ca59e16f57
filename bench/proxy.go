package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// setup is what a proxy stands between, and how it is configured for that.
type setup struct {
	load
	endpoints     []behaviour // the default is three that respond at once
	signals       bool        // the figure is per signal that the endpoints counted
	ack           string      // of the signal route; by default gw's own
	faults        bool        // health checking on, and every run from a cold start
	leastTime     bool        // nginx picks by least_time, if it has that
	steady        bool        // the figure leaves out the opening and closing of connections
	large         bool        // peers get their settings for large bodies
	unpinned      bool        // the proxy has two workers, and shares all cores with the load
	wholeCore     bool        // the figure is all that the proxy's core spends, with the kernel's threads
	tcp           bool        // the proxy passes the bytes on unread
	tlsIn         bool
	tlsOut, h2Out bool
	bin           string          // the gw to run, in place of -gw
	env           []string        // further variables
	edit          func(*gwConfig) // changes to gw's default config
	pprof         bool

	offered        float64 // the load is an open loop, at this multiple of the endpoints' capacity
	site           string  // a folder to serve files from
	cacheDir       string  // where nginx keeps its cache, if it has one
	sendfile, gzip bool    // nginx's settings

	broker *broker // takes the signals in place of the endpoints; prepare starts it
	keyed  bool    // the broker's signals have a key

	prepare func(*proxy) error          // completes the set-up before the start
	verify  func(*proxy, figures) error // fails if a run did not do the work; it may add figures
}

// proxy is a running contestant with upstreams of its own.
type proxy struct {
	setup
	rig            *rig
	address, admin string // only gw has an admin port
	upstreams      []*upstream
	config, log    string // file names
	pid, group     int    // 0 with no proxy; they differ after an upgrade
	exited         chan struct{}
	args           []string // the command line
	afterStop      func()
}

// launchers write a program's config and return its command line.
var launchers = map[string]func(*proxy) ([]string, error){
	"gw": launchGW, "nginx": launchNginx, "haproxy": launchHAProxy, "traefik": launchTraefik, "producer": launchProducer, "caddy": launchCaddy,
}

// start runs program, pinned to the proxy's core. "direct" runs none.
func (r *rig) start(program string, s setup) (_ *proxy, err error) {
	p := &proxy{setup: s, rig: r}
	defer func() {
		if err != nil {
			err = p.explain(err)
			p.stop()
		}
	}()
	if s.ack == "stored" {
		if err := r.needDisk(); err != nil {
			return nil, err
		}
	}
	if err := p.configure(program); err != nil {
		return nil, err
	}
	if program == "direct" {
		return p, nil
	}
	return p, p.launch()
}

// configure starts the upstreams and writes the program's config.
func (p *proxy) configure(program string) (err error) {
	if p.prepare != nil {
		if err := p.prepare(p); err != nil {
			return err
		}
	}
	if err := p.startUpstreams(); err != nil {
		return err
	}
	if program == "direct" {
		p.address = p.upstreams[0].address
		return nil
	}
	p.address, p.admin, err = freeAddresses()
	if err != nil {
		return err
	}
	if program != "gw" {
		p.admin = ""
	}
	p.args, err = launchers[program](p)
	return err
}

// launch starts the process, and waits until it serves.
func (p *proxy) launch() error {
	log, err := os.CreateTemp(p.rig.dir, "*.log")
	if err != nil {
		return err
	}
	defer log.Close()
	cpus := p.rig.proxyCPU
	if p.unpinned {
		cpus, p.env = p.rig.allCPUs, append(slices.Clip(p.env), "GOMAXPROCS=2")
	}
	cmd := exec.Command("taskset", append([]string{"-c", cpus}, p.args...)...)
	cmd.Stdout, cmd.Stderr, cmd.Dir = log, log, p.rig.dir
	cmd.Env = slices.Concat(os.Environ(), p.env, []string{"STATE_DIRECTORY=" + p.stateDir()})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that kill finds an upgraded gw too
	if err := cmd.Start(); err != nil {
		return err
	}
	p.log, p.pid, p.group, p.exited = log.Name(), cmd.Process.Pid, cmd.Process.Pid, make(chan struct{})
	go func() {
		_ = cmd.Wait() // kill ends it
		close(p.exited)
	}()
	return p.rig.await(p.args[0]+" to serve", p.ready)
}

func (p *proxy) startUpstreams() error {
	var config *tls.Config
	if p.tlsOut {
		config = &tls.Config{Certificates: []tls.Certificate{p.rig.cert}, NextProtos: []string{"http/1.1"}}
		if p.h2Out {
			config.NextProtos = []string{"h2"}
		}
	}
	if p.endpoints == nil {
		p.endpoints = make([]behaviour, 3)
	}
	for _, b := range p.endpoints {
		u, err := newUpstream(b, config)
		if err != nil {
			return err
		}
		p.upstreams = append(p.upstreams, u)
	}
	return nil
}

func (p *proxy) ready() (bool, error) {
	if p.hasExited() {
		return false, errors.New("it has ended")
	}
	url := p.url() + "/healthz"
	if p.admin != "" {
		url = "http://" + p.admin + "/readyz"
	}
	if speaksHTTP1 := p.admin != "" || p.streams == 0; speaksHTTP1 {
		if _, err := get(url); err != nil {
			return false, nil
		}
	}
	c, err := net.Dial("tcp", p.address)
	return err == nil && c.Close() == nil, nil
}

func (p *proxy) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *proxy) kill() {
	if len(groupMembers(p.group)) > 0 {
		_ = syscall.Kill(-p.group, syscall.SIGKILL)
	}
	<-p.exited
}

func (p *proxy) stop() {
	if p.afterStop != nil {
		defer p.afterStop()
	}
	if p.group != 0 {
		p.kill()
		os.Remove(p.log)
		os.RemoveAll(p.stateDir())
	}
	for _, u := range p.upstreams {
		u.stop()
	}
}

// stateDir goes to gw in the environment, since older builds have no state_dir key.
func (p *proxy) stateDir() string { return strings.TrimSuffix(p.config, ".yaml") + ".state" }

// explain adds the end of the proxy's log to an error.
func (p *proxy) explain(err error) error {
	if err == nil || p.log == "" {
		return err
	}
	log := readText(p.log)
	return fmt.Errorf("%w\nthe proxy's log ends:\n%s", err, cmp.Or(log[max(0, len(log)-1500):], "(empty)"))
}

func (p *proxy) url() string {
	if p.tlsIn {
		return "https://" + p.address
	}
	return "http://" + p.address
}

// counted is the number of signals that the upstreams have taken.
func (p *proxy) counted() (n int64) {
	if p.broker != nil {
		return p.broker.count()
	}
	for _, u := range p.upstreams {
		n += u.signals.Load()
	}
	return n
}

// responses is the number of HTTP/1.1 requests that the upstreams have given a 200.
func (p *proxy) responses() (n int64) {
	for _, u := range p.upstreams {
		n += u.responses.Load()
	}
	return n
}

// samples are the lines of a /metrics page, by name with labels.
type samples map[string]float64

func (p *proxy) metrics() (samples, error) {
	page, err := get("http://" + p.admin + "/metrics")
	return parseMetrics(string(page)), err
}

func parseMetrics(page string) samples {
	s := samples{}
	for line := range strings.Lines(page) {
		if i := strings.LastIndexByte(line, ' '); i > 0 && line[0] != '#' {
			if v, err := strconv.ParseFloat(strings.TrimSpace(line[i:]), 64); err == nil {
				s[line[:i]] = v
			}
		}
	}
	return s
}

// sum adds up the series of a family whose labels include label.
func (s samples) sum(family, label string) (total float64) {
	for series, v := range s {
		if name, labels, _ := strings.Cut(series, "{"); name == family && strings.Contains(labels, label) {
			total += v
		}
	}
	return total
}

// single keeps no connection, and takes the rig's own certificate on loopback.
var single = &http.Client{Timeout: 5 * time.Minute, Transport: &http.Transport{
	DisableKeepAlives: true, DisableCompression: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
}}

func get(url string) ([]byte, error) {
	res, err := single.Get(url)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, res.Status)
	}
	return io.ReadAll(res.Body)
}

func freeAddresses() (a, b string, err error) {
	for _, address := range []*string{&a, &b} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", "", err
		}
		defer l.Close()
		*address = l.Addr().String()
	}
	return a, b, nil
}
