package config

import "time"

// Store is the Valkey or Redis server, or cluster, that replicas share.
type Store struct {
	// URL names a server, a cluster or sentinels, as in redis://host:6379.
	URL string `key:"url" secret:"true"`
	// Password takes the place of one in the URL, and needs no escapes.
	Password string `key:"password" secret:"true"`
	// SentinelPassword is the sentinels' password.
	SentinelPassword string `key:"sentinel_password" secret:"true"`
	// CA is a PEM file of the authorities that may sign the server's certificate. The default is the system's.
	CA string `key:"ca" file:"true"`
}

// Idempotency runs a command with a key once, and gives each repeat the same response.
type Idempotency struct {
	// Header is the request header that holds the key.
	Header string `key:"header" default:"Idempotency-Key"`
	// TTL is how long a key is remembered after its response.
	TTL time.Duration `key:"ttl" default:"24h"`
	// Scope names what else tells one client from another.
	Scope Scope `key:"scope"`
}

// Scope names parts of a request that say who its client is.
type Scope struct {
	// Headers are the names of headers, such as X-Tenant.
	Headers []string `key:"headers"`
	// Cookie is the name of a cookie, such as the session's.
	Cookie string `key:"cookie"`
}
