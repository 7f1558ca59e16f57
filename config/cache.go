package config

import (
	"maps"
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

// cache refuses a route that calls its own responses personal. The cache goes by the endpoint's header, and would share them.
func (v *validator) cache(key string, r *Route) {
	if r.Cache == nil {
		return
	}
	for _, headers := range []map[string]string{r.ResponseHeaders.Set, r.ResponseHeaders.Add, r.ResponseHeaders.Template} {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			value := strings.ToLower(headers[name])
			if strings.EqualFold(name, "Cache-Control") && (strings.Contains(value, "private") || strings.Contains(value, "no-store")) {
				v.fail(key+".cache", "would share responses that response_headers marks private or no-store; remove cache, or tell browsers no-cache")
				return
			}
		}
	}
}
