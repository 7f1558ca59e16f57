package config

import (
	"slices"
	"strings"
	"time"
)

// Cache keeps a route's responses in memory, for all clients that may have them.
type Cache struct {
	// TTL is how long a response is fresh that states no lifetime, for requests without credentials. The default is a tenth of the time since its
	// Last-Modified, up to a day.
	TTL time.Duration `key:"ttl" nonzero:"true"`
}

// CacheConflict returns why the route cannot have Cache, or "".
func (r *Route) CacheConflict() string {
	// A share's rules work inside the action, so the cache would store what they make for one client.
	if slices.ContainsFunc(r.Split, func(share Share) bool { return share.EditsHeaders() }) {
		return "does not go with request_headers or response_headers in a share of split; put them on the route"
	}
	// The cache goes by the endpoint's own header.
	for _, headers := range []map[string]string{r.ResponseHeaders.Set, r.ResponseHeaders.Add, r.ResponseHeaders.Template} {
		for name, value := range headers {
			value = strings.ToLower(value)
			if strings.EqualFold(name, "Cache-Control") && (strings.Contains(value, "private") || strings.Contains(value, "no-store")) {
				return "would share responses that response_headers marks private or no-store; remove cache, or tell browsers no-cache"
			}
		}
	}
	return ""
}

func (v *validator) cache(key string, r *Route) {
	if conflict := r.CacheConflict(); r.Cache != nil && conflict != "" {
		v.fail(key+".cache", "%s", conflict)
	}
}
