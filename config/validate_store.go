package config

import (
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/gw/gw/internal/netaddr"
)

var storeDatabase = regexp.MustCompile(`^(/\d{0,9})?$`)

func (v *validator) store(c *Config) {
	if c.Store != nil {
		v.storeURL(c.Store)
	}
	const needsStore = "needs the top-level key store, such as store: {url: redis://127.0.0.1:6379}"
	for i := range c.Routes {
		r := &c.Routes[i]
		if r.RateLimit != nil && r.RateLimit.Shared && c.Store == nil {
			v.fail(item("routes", i)+".rate_limit.shared", needsStore)
		}
		if r.Idempotency == nil {
			continue
		}
		key := item("routes", i) + ".idempotency"
		if c.Store == nil {
			v.fail(key, needsStore)
		}
		v.idempotency(key, r)
	}
}

// storeURL never quotes the URL, which may hold a password.
func (v *validator) storeURL(s *Store) {
	u, err := url.Parse(s.URL)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" || u.Fragment != "" || !storeDatabase.MatchString(u.Path) {
		v.fail("store.url", "must be like redis://host:6379/0, or rediss:// for TLS; a password with marks such as / or # goes in store.password")
		return
	}
	if port, _ := netaddr.ParsePort(u.Port()); u.Port() != "" && port == 0 {
		v.fail("store.url", "must have a port from 1 to 65535")
	}
	v.storeServers(s, u.RawQuery)
	_, inURL := u.User.Password()
	switch {
	case inURL && s.Password != "":
		v.fail("store.password", "is also in store.url; keep one of them")
	case !inURL && s.Password == "" && u.User != nil:
		v.fail("store.url", "has a user and no password; write redis://:password@host, or set store.password")
	}
	if s.CA != "" && u.Scheme != "rediss" {
		v.fail("store.ca", "has no effect without TLS; write rediss:// in store.url")
	}
}

// storeServers checks the query of the URL.
func (v *validator) storeServers(s *Store, rawQuery string) {
	query, err := url.ParseQuery(rawQuery)
	valid := err == nil
	for name, values := range query {
		switch name {
		case "addr":
			valid = valid && !slices.ContainsFunc(values, func(address string) bool { return !isHostPort(address) })
		case "master_set":
			valid = valid && len(values) == 1 && values[0] != ""
		default:
			valid = false
		}
	}
	if !valid {
		v.fail("store.url", "takes only addr=HOST:PORT, for each further node or sentinel, and one master_set=NAME after its ?; a password with a ? goes in store.password")
	}
	if s.SentinelPassword != "" && !query.Has("master_set") {
		v.fail("store.sentinel_password", "has no effect without Sentinel; add ?master_set=NAME to store.url")
	}
}

func isHostPort(address string) bool {
	host, port, err := netaddr.SplitHost(address)
	return err == nil && host != "" && port > 0
}

func (v *validator) idempotency(key string, r *Route) {
	if !r.forwards() {
		v.fail(key, "is for commands, so it goes with pool or split, and not with signal")
	}
	cfg := r.Idempotency
	v.token(key+".header", "header name", cfg.Header)
	v.atLeast(key+".ttl", cfg.TTL, time.Second)
	v.tokens(key+".scope.headers", "header name", cfg.Scope.Headers)
	v.clientKey(key+".scope", Key{Cookie: cfg.Scope.Cookie})
}
