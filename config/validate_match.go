package config

import (
	"maps"
	"slices"
	"strings"
)

const maxHosts = 10_000 // of one route

// AllHosts returns the route's Host or Hosts. It is empty for a route that matches any host.
func (r *Route) AllHosts() []string {
	if r.Host != "" {
		return []string{r.Host}
	}
	return r.Hosts
}

func (v *validator) hosts(key string, r *Route) {
	v.host(key+".host", r.Host)
	v.atMost(key+".hosts", len(r.Hosts), maxHosts)
	switch {
	case r.Hosts != nil && r.Host != "":
		v.fail(key+".hosts", "takes the place of host; put that name in the list")
	case r.Hosts != nil && len(r.Hosts) == 0:
		v.fail(key+".hosts", "is empty; leave it out to match any host")
	}
	seen := make(map[string]bool, len(r.Hosts))
	for i, host := range r.Hosts {
		switch at := item(key+".hosts", i); {
		case host == "":
			v.fail(at, "must not be empty")
		case seen[host]:
			v.fail(at, "%q is in this list twice", host)
		default:
			v.host(at, host)
		}
		seen[host] = true
	}
}

func (v *validator) host(key, text string) {
	switch host := strings.TrimPrefix(text, "*."); {
	case strings.Contains(host, "*"), text == "*.":
		v.fail(key, "a wildcard is written *.example.com; leave host out to match any")
	default:
		v.authority(key, host)
	}
}

func (v *validator) matchedValues(key string, r *Route) {
	if _, has := r.Query[""]; has {
		v.fail(key+".query", "a parameter's name must not be empty")
	}
	for _, name := range slices.Sorted(maps.Keys(r.Cookies)) {
		at := key + ".cookies." + name
		v.token(at, "cookie name", name)
		v.headerValue(at, r.Cookies[name])
		if strings.Contains(r.Cookies[name], ";") {
			v.fail(at, `a cookie's value cannot hold ";"`)
		}
	}
}
