package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Warning is a part of a config that is safe, but cannot mean what it says.
type Warning Error

// String gives the warning as file:line: warning: key: cause, without the parts that are unknown.
func (w Warning) String() string {
	text := Error{Key: w.Key, Cause: w.Cause}.Error()
	return Error{File: w.File, Line: w.Line, Cause: "warning: " + text}.Error()
}

// Warnings returns the warnings about a config that Validate accepts, and leaves it unchanged.
func (c *Config) Warnings() []Warning {
	var w warner
	for i := range c.Routes {
		key, route := item("routes", i), &c.Routes[i]
		w.route(key, route, c)
		w.cors(key+".cors", route.CORS)
		w.responseHeaders(key+".response_headers", route.ResponseHeaders)
		w.mirrors(key, route)
	}
	w.tcpProbes(c)
	w.servedSecrets(c)
	w.hiddenSignIn(c)
	return w.warnings
}

// warner collects the warnings of one config.
type warner struct {
	warnings []Warning
}

func (w *warner) warn(key, cause string) {
	w.warnings = append(w.warnings, Warning{Key: key, Cause: cause})
}

func (w *warner) cors(key string, c *CORS) {
	if c == nil || !c.Credentials {
		return
	}
	// The Fetch standard takes "*" for a header's name when a request has credentials.
	if i := slices.Index(c.Expose, "*"); i >= 0 {
		w.warn(item(key+".expose", i), `a browser ignores "*" in a request with credentials: name each header`)
	}
}

func (w *warner) responseHeaders(key string, rules HeaderRules) {
	for i, name := range rules.Remove {
		if strings.EqualFold(name, "Date") {
			w.warn(item(key+".remove", i), "gw adds its own Date to a response that has none")
		}
	}
}

func (w *warner) mirrors(key string, r *Route) {
	if slices.ContainsFunc(r.AllMirrors(), func(m Mirror) bool { return m.Pool == r.Pool && m.Host == "" }) {
		w.warn(key+".pool", "is also a mirror of this route, so each command runs there twice")
	}
}

func (w *warner) tcpProbes(c *Config) {
	for _, name := range slices.Sorted(maps.Keys(c.Listeners)) {
		tcp := c.Listeners[name].TCP
		if tcp == nil {
			continue
		}
		if p := c.Pools[tcp.Pool].Probe; p != nil && cmp.Or(p.Type, "http") == "http" && cmp.Or(p.Path, "/") == "/" {
			w.warn("pools."+tcp.Pool+".probe", "sends HTTP to the endpoints of a tcp listener; add type: tcp, or a path if they speak HTTP")
		}
	}
}
