package config

import (
	"net/netip"
	"reflect"
	"strings"
	"time"

	"github.com/gw/gw/internal/netaddr"
)

// Validate does for one pool what Config.Validate does. Its faults have keys below pools.NAME.
func (p *Pool) Validate(name string) error {
	pool := copier{}.copyOf(reflect.ValueOf(*p))
	filled := pool.Addr().Interface().(*Pool)
	filled.SetDefaults()
	var v validator
	v.ranges("pools."+name, pool)
	v.pool("pools."+name, *filled)
	if v.faults != nil {
		return v.faults
	}
	return nil
}

func (v *validator) pool(key string, p Pool) {
	v.endpoints(key, p)
	v.balance(key, p)
	if p.Affinity != nil {
		v.affinity(key+".affinity", *p.Affinity)
	}
	if p.Probe != nil {
		v.probe(key+".probe", *p.Probe)
	}
	v.retry(key+".retry", p.Retry)
	if p.TLS != nil {
		v.poolTLS(key+".tls", *p.TLS)
	}
	v.discovery(key+".discovery", p.Discovery)
	v.ordered(key+".ejection", "time", p.Ejection.Time, "max_time", p.Ejection.MaxTime)
}

func (v *validator) affinity(key string, a Affinity) {
	if a.Cookie == "" {
		v.fail(key+".cookie", "is required, such as gw_app")
		return
	}
	v.token(key+".cookie", "cookie name", a.Cookie)
	if v.target(key+".path", a.Path) && strings.ContainsAny(a.Path, ";?") {
		v.fail(key+".path", "must have no ; and no ?")
	}
	if a.Domain != "" && !netaddr.IsHostName(strings.TrimPrefix(a.Domain, ".")) {
		v.fail(key+".domain", "%q is not a host name without a port", a.Domain)
	}
	if a.MaxAge != 0 {
		v.atLeast(key+".max_age", a.MaxAge, time.Second)
	}
}

func (v *validator) discovery(key string, d Discovery) {
	v.atLeast(key+".interval", d.Interval, time.Millisecond)
	if d.Resolver != "" {
		v.hostPort(key+".resolver", d.Resolver)
	}
}

// endpoints checks the members, and the blocks that need a certain kind of member.
func (v *validator) endpoints(key string, p Pool) {
	before := len(v.faults)
	if len(p.Endpoints) == 0 && !p.Discovery.AllowEmpty {
		v.fail(key+".endpoints", "needs at least one, such as 127.0.0.1:9001")
	}
	v.atMost(key+".endpoints", len(p.Endpoints), maxEndpoints)
	var secure, named bool
	seen := map[netaddr.Endpoint]int{}
	for i, e := range p.Endpoints {
		a, err := netaddr.Parse(e.Address)
		if err != nil {
			v.fail(item(key+".endpoints", i), "%v", err)
			continue
		}
		_, notIP := netip.ParseAddr(a.Host)
		named = named || a.Host != "" && notIP != nil
		secure = secure || a.Scheme == "https"
		a.Scheme = "" // one port is one endpoint, however it is spoken to
		if first, ok := seen[a]; ok {
			v.fail(item(key+".endpoints", i), "repeats endpoints[%d]; use weight for a larger share", first)
			continue
		}
		seen[a] = i
	}
	if len(v.faults) > before || len(p.Endpoints) == 0 {
		return
	}
	if !secure {
		unused(v, key, p, "without an https:// endpoint", "tls")
	}
	if !named {
		unused(v, key, p, "when no endpoint is a name", "discovery")
	}
}

func (v *validator) balance(key string, p Pool) {
	why := "with balance: " + p.Balance
	switch p.Balance {
	case "p2c":
		unused(v, key+".p2c", p.P2C, why, "force_pick", "healthy_above")
	case "p2c_classic":
		unused(v, key+".p2c", p.P2C, why, "failure_penalty")
	case "hash", "min_fail_count", "round_robin":
		unused(v, key, p, why, "p2c")
	default:
		return
	}
	if p.Balance != "hash" {
		unused(v, key, p, why, "hash")
	}
	v.clientKey(key+".hash", p.Hash)
}

func (v *validator) clientKey(key string, k Key) {
	if k.Header != "" && k.Cookie != "" {
		v.fail(key, "takes header or cookie, not both")
	}
	if k.Header != "" {
		v.token(key+".header", "header name", k.Header)
	}
	if k.Cookie != "" {
		v.token(key+".cookie", "cookie name", k.Cookie)
	}
}

func (v *validator) probe(key string, p Probe) {
	why := "with type: " + p.Type
	switch p.Type {
	case "http":
		unused(v, key, p, why, "service")
	case "tcp":
		unused(v, key, p, why, "path", "host", "headers", "statuses", "service")
	case "grpc":
		unused(v, key, p, why, "path", "statuses")
	}
	v.target(key+".path", p.Path)
	v.authority(key+".host", p.Host)
	v.sentHeaders(key+".headers", p.Headers, "set the probe's host")
	v.statuses(key+".statuses", p.Statuses, 200)
	v.atLeast(key+".interval", p.Interval, time.Millisecond)
}

func (v *validator) retry(key string, r Retry) {
	v.statuses(key+".on", r.On, 400)
	v.ordered(key, "backoff", r.Backoff, "max_backoff", r.MaxBackoff)
	switch {
	case r.UntilCall:
		unused(v, key, r, "with until_call", "attempts")
	case r.Attempts == 1:
		unused(v, key, r, "with attempts: 1", "non_idempotent", "on", "hedge", "backoff", "max_backoff", "budget")
	}
}

func (v *validator) poolTLS(key string, t PoolTLS) {
	if t.Cert != "" || t.Key != "" {
		v.keyPair(key, t.Cert, t.Key)
	}
	if _, err := netip.ParseAddr(t.ServerName); err != nil && t.ServerName != "" && !netaddr.IsHostName(t.ServerName) {
		v.fail(key+".server_name", "%q is not a host name without a port", t.ServerName)
	}
	for i, name := range t.Names {
		if !strings.Contains(name, "://") && !netaddr.IsHostName(strings.TrimPrefix(name, "*.")) {
			v.fail(item(key+".names", i), "%q is not a host name, or a URI such as spiffe://example.com/api", name)
		}
	}
	if t.InsecureSkipVerify {
		unused(v, key, t, "with insecure_skip_verify", "ca", "names")
	}
}
