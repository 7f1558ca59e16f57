package config

import (
	"cmp"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// SetDefaults fills in every zero field that has a default, lowers the case of
// hosts and raises that of methods. A second call changes nothing.
func (c *Config) SetDefaults() {
	c.setOwnDefaults()
	nameRoutes(c.Routes)
}

// setOwnDefaults sets those that depend on no other pool or route. Complete leaves out the ones that have not changed.
func (c *Config) setOwnDefaults() {
	c.setTCPDefaults()
	for i := range c.Routes {
		if r := &c.Routes[i]; r.Sink != "" && r.Signal == nil {
			r.Signal = new(Signal)
		}
	}
	fill(reflect.ValueOf(c).Elem())
	for _, l := range c.Listeners {
		l.TLS.derive()
	}
	for _, p := range c.Pools {
		p.Probe.derive()
	}
	for i := range c.Routes {
		c.Routes[i].derive(c.Sinks)
	}
}

// SetDefaults does for one pool what Config.SetDefaults does.
func (p *Pool) SetDefaults() {
	fill(reflect.ValueOf(p).Elem())
	p.Probe.derive()
}

// fill applies the default tags below v. An empty list that is not nil is a
// setting, and stays.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			if value := v.Field(f.index); f.fallback.IsValid() && value.IsZero() {
				value.Set(copier{}.copyOf(f.fallback))
			} else {
				fill(value)
			}
		}
	case reflect.Pointer:
		fill(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			fill(v.Index(i))
		}
	case reflect.Map:
		if v.Type().Elem().Kind() != reflect.Struct {
			return
		}
		for _, key := range v.MapKeys() {
			entry := copier{}.copyOf(v.MapIndex(key))
			fill(entry)
			v.SetMapIndex(key, entry)
		}
	}
}

func (t *ListenerTLS) derive() {
	if t != nil && t.ClientCA != "" {
		t.ClientAuth = cmp.Or(t.ClientAuth, "required")
	}
}

func (p *Probe) derive() {
	if p != nil && p.Timeout == 0 {
		p.Timeout = max(*p.DownAfter, time.Second)
	}
}

func (s *Signal) derive(r *Route) {
	largest := min(r.MaxRequestBytes, maxSignalBytes)
	if r.Internal { // its signals came in the requests of other routes
		largest = maxSignalBytes
	}
	s.MaxSignalBytes = cmp.Or(s.MaxSignalBytes, largest)
	if s.MaxBatchBytes > 0 {
		s.MaxSignalBytes = min(s.MaxSignalBytes, s.MaxBatchBytes)
	}
	if s.Ack != "stored" {
		s.TTL = cmp.Or(s.TTL, 30*time.Second)
	}
	if s.TTL == 0 {
		s.AttemptTimeout = cmp.Or(s.AttemptTimeout, 30*time.Second)
	}
}

const (
	defaultSignalRequestBytes = 4 << 20
	maxSignalBytes            = 1 << 30
)

func (r *Route) derive(sinks map[string]Sink) {
	r.Host = strings.ToLower(r.Host)
	for i, host := range r.Hosts {
		r.Hosts[i] = strings.ToLower(host)
	}
	upper(r.Methods)
	if r.Signal != nil {
		if r.Sink == "" {
			r.Signal.Path = cmp.Or(r.Signal.Path, r.Path)
		}
		r.MaxRequestBytes = cmp.Or(r.MaxRequestBytes, defaultSignalRequestBytes)
		r.Signal.derive(r)
		r.Signal.deriveBatches(sinks[r.Sink])
	}
	if !r.forwards() && !r.Passthrough { // for a pool, 0 says more than a size: see MaxRequestBytes
		r.MaxRequestBytes = cmp.Or(r.MaxRequestBytes, 32<<20)
	}
	if r.RateLimit != nil {
		r.RateLimit.Burst = cmp.Or(r.RateLimit.Burst, r.RateLimit.Requests)
	}
	if r.CORS != nil {
		upper(r.CORS.Methods)
		for i, site := range r.CORS.Origins {
			// As a browser sends it (RFC 6454, section 6.2).
			r.CORS.Origins[i] = strings.TrimRight(strings.ToLower(site), "/")
		}
	}
	if r.StateFun != nil {
		r.StateFun.Probe.derive()
	}
}

func upper(methods []string) {
	for i, m := range methods {
		methods[i] = strings.ToUpper(m)
	}
}

// nameRoutes names each nameless route by its host and path, with a number
// where that is taken. A signal route gets none: its queue must not depend on
// its place in the list.
func nameRoutes(routes []Route) {
	taken := make(map[string]bool, len(routes))
	for i := range routes {
		taken[routes[i].Name] = true
	}
	repeats := map[string]int{}
	for i := range routes {
		r := &routes[i]
		if r.Name != "" || r.Signal != nil {
			continue
		}
		base := r.Path
		if hosts := r.AllHosts(); len(hosts) > 0 {
			base = hosts[0] + r.Path
		}
		for r.Name = base; taken[r.Name]; {
			repeats[base]++
			r.Name = base + "#" + strconv.Itoa(repeats[base]+1)
		}
		taken[r.Name] = true
	}
}
