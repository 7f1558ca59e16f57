package translate

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/conf/configfile"
)

// Defaults is the file of --config: gw's own keys, for all that gw-ingress serves.
type Defaults struct {
	Log     config.Log             `key:"log"`
	Tracing *config.Tracing        `key:"tracing"`
	Limits  config.Limits          `key:"limits"`
	Health  config.Health          `key:"health"`
	Store   *config.Store          `key:"store"`
	Sinks   map[string]config.Sink `key:"sinks"`

	Listeners struct {
		HTTP  config.Listener `key:"http"`
		HTTPS config.Listener `key:"https"`
	} `key:"listeners"`
	// Route and Pool fill in what an object leaves unset.
	Route config.Route `key:"route"`
	Pool  config.Pool  `key:"pool"`
	// Namespaces says what each may use. The name * stands for all.
	Namespaces map[string]Grants `key:"namespaces"`
}

// Grants are the things of the operator's that a namespace may use, and so could fill.
type Grants struct {
	Store bool     `key:"store"`
	Sinks []string `key:"sinks"`
}

func (d *Defaults) grantsOf(namespace string) Grants {
	if d == nil {
		return Grants{}
	}
	own, all := d.Namespaces[namespace], d.Namespaces["*"]
	return Grants{Store: own.Store || all.Store, Sinks: slices.Concat(own.Sinks, all.Sinks)}
}

var (
	// defaultRouteKeys and defaultPoolKeys are those that can hold for all.
	defaultRouteKeys = []string{
		"allow", "deny", "rate_limit", "cors", "max_request_bytes", "rewrite_location", "request_headers", "response_headers", "compress", "cache", "error_pages",
	}
	defaultPoolKeys = []string{"balance", "transport", "retry", "ejection"}
	// ownListenerKeys and ownTLSKeys come from flags and objects.
	ownListenerKeys = []string{"address", "tcp"}
	ownTLSKeys      = []string{"cert", "key", "certificates", "acme", "clients"}
)

// LoadDefaults adds a file's keys to the settings that the flags have made. The error names the lines of its faults.
func (s *Settings) LoadDefaults(path string) error {
	d, err := configfile.LoadKeys(path, func(d *Defaults) error { return d.check(*s) })
	if err == nil {
		s.takeDefaults(d)
	}
	return err
}

func (s *Settings) takeDefaults(d *Defaults) {
	s.Defaults = d
	fillUnset(&s.Base, &config.Config{Log: d.Log, Tracing: d.Tracing, Limits: d.Limits, Health: d.Health, Store: d.Store, Sinks: d.Sinks})
	fillUnset(&s.HTTP, &d.Listeners.HTTP)
	fillUnset(&s.HTTPS, &d.Listeners.HTTPS)
}

// fillUnset copies each value that from has and to lacks.
func fillUnset[T any](to, from *T) {
	fillValue(reflect.ValueOf(to).Elem(), reflect.ValueOf(from).Elem())
}

func fillValue(to, from reflect.Value) {
	switch {
	case from.IsZero():
	case to.IsZero():
		to.Set(from)
	case to.Kind() == reflect.Struct:
		for i := range to.NumField() {
			fillValue(to.Field(i), from.Field(i))
		}
	}
}

// check has gw judge the keys on a route and a pool, so that a slip stops the start and closes no route.
func (d *Defaults) check(s Settings) error {
	if faults := append(d.misplacedKeys(), d.emptyGrants()...); faults != nil {
		return faults
	}
	s.takeDefaults(d)
	result, err := Translate(&Objects{}, &s, func(*Result) error { return nil })
	if err != nil {
		return err
	}
	const name = "sample"
	cfg, route, pool := *result.Config, d.Route, d.Pool
	route.Pool, pool.Discovery.AllowEmpty = name, true
	cfg.Routes, cfg.Pools = []config.Route{route}, map[string]config.Pool{name: pool}
	err = Options(func() *Result { return result }).Check(&cfg)
	faults, ok := errors.AsType[config.Errors](err)
	if !ok {
		return err
	}
	for i := range faults {
		faults[i].Key = strings.NewReplacer("routes[0]", "route", "pools."+name, "pool").Replace(faults[i].Key)
	}
	return faults
}

func (d *Defaults) misplacedKeys() (faults config.Errors) {
	only := func(block string, keys []string) func(string, reflect.Value, reflect.Value) {
		return func(key string, _, _ reflect.Value) {
			if !slices.Contains(keys, key) {
				faults = append(faults, config.Error{Key: block + "." + key, Cause: "cannot hold for all; the keys here are " + strings.Join(keys, ", ")})
			}
		}
	}
	never := func(block string, keys []string) func(string, reflect.Value, reflect.Value) {
		return func(key string, _, _ reflect.Value) {
			if slices.Contains(keys, key) {
				faults = append(faults, config.Error{Key: block + "." + key, Cause: "comes from the flags and the cluster's objects"})
			}
		}
	}
	eachSetKey(&d.Route, &d.Route, only("route", defaultRouteKeys))
	eachSetKey(&d.Pool, &d.Pool, only("pool", defaultPoolKeys))
	http, https := &d.Listeners.HTTP, &d.Listeners.HTTPS
	eachSetKey(http, http, never("listeners.http", append([]string{"tls"}, ownListenerKeys...)))
	eachSetKey(https, https, never("listeners.https", ownListenerKeys))
	if https.TLS != nil {
		eachSetKey(https.TLS, https.TLS, never("listeners.https.tls", ownTLSKeys))
	}
	return faults
}

func (d *Defaults) emptyGrants() (faults config.Errors) {
	for name, grants := range d.Namespaces {
		for _, sink := range grants.Sinks {
			if _, exists := d.Sinks[sink]; !exists {
				faults = append(faults, config.Error{Key: "namespaces." + name + ".sinks", Cause: fmt.Sprintf("there is no sink %q", sink)})
			}
		}
		if grants.Store && d.Store == nil {
			faults = append(faults, config.Error{Key: "namespaces." + name + ".store", Cause: "needs the top-level key store"})
		}
	}
	return faults
}

// secureDefaults returns the TLS of a listener whose default certificate has this name.
func (s *Settings) secureDefaults(name string) *config.ListenerTLS {
	secure := *cmp.Or(s.HTTPS.TLS, new(config.ListenerTLS))
	secure.Cert, secure.Key = name, name
	return &secure
}

// withDefaults fills in what a pool's object has left unset.
func (s *Settings) withDefaults(pool config.Pool) config.Pool {
	if s.Defaults != nil {
		fillUnset(&pool, &s.Defaults.Pool)
	}
	return pool
}

// withDefaultLists gives a TCPRoute the only route keys that it can have.
func (s *Settings) withDefaultLists(target config.TCP) config.TCP {
	if s.Defaults != nil {
		target.Allow, target.Deny = s.Defaults.Route.Allow, s.Defaults.Route.Deny
	}
	return target
}

// takeDefaults fills in what the route's object has left unset. Headers and deny lists add up.
func (r *route) takeDefaults(defaults *config.Route) {
	// An HTTPRoute has no limit only because it cannot state one.
	if r.from.kind == "HTTPRoute" && defaults.MaxRequestBytes != 0 && r.Signal == nil && (r.keys == nil || r.keys.MaxRequestBytes == 0) {
		r.MaxRequestBytes = 0
	}
	eachSetKey(&r.Route, defaults, func(key string, own, stated reflect.Value) {
		rules, isRules := own.Addr().Interface().(*config.HeaderRules)
		switch {
		case !r.takesDefault(key):
		case isRules:
			*rules = overrideHeaders(stated.Interface().(config.HeaderRules), *rules)
		case key == "deny":
			r.Deny = slices.Concat(defaults.Deny, r.Deny)
		case own.IsZero():
			own.Set(stated)
		}
	})
}

func (r *route) takesDefault(key string) bool {
	switch {
	case r.Passthrough:
		return key == "allow" || key == "deny"
	case r.Redirect != nil:
		return key == "response_headers"
	case key == "max_request_bytes":
		return r.Signal == nil && r.from.kind != "GRPCRoute" // there it would bound a whole stream
	case key == "cache" && r.CacheConflict() != "":
		return false
	case r.Signal != nil:
		return !slices.Contains(commandKeys, key)
	}
	return r.hasUseFor(key)
}
