package config

import "time"

// Cache keeps a route's responses in memory, for all clients that may have them.
type Cache struct {
	// TTL is how long a response is fresh that states no lifetime, for requests without credentials. The default is a tenth of the time since its
	// Last-Modified, up to a day.
	TTL time.Duration `key:"ttl"`
}
