package config

import "time"

// Pool is a group of endpoints that do the same job.
type Pool struct {
	// Endpoints are the members.
	Endpoints []Endpoint `key:"endpoints"`
	// Balance is the rule that picks an endpoint.
	Balance string `key:"balance" default:"p2c" enum:"p2c,p2c_classic,min_fail_count,round_robin,hash"`
	// Hash is the key of balance: hash. The default is the client's address.
	Hash Key `key:"hash"`
	// Affinity keeps each client on one endpoint, by a cookie that gw sets.
	Affinity *Affinity `key:"affinity"`
	// Required makes the gateway not ready while this pool is down.
	Required bool `key:"required"`
	// Probe checks endpoints actively.
	Probe *Probe `key:"probe"`
	// Transport times and bounds the connections to endpoints.
	Transport Transport `key:"transport"`
	// Retry says when a command goes again.
	Retry Retry `key:"retry"`
	// TLS applies to https:// endpoints.
	TLS *PoolTLS `key:"tls"`
	// Discovery says how names are followed.
	Discovery Discovery `key:"discovery"`
	// Ejection takes failing endpoints out for a while.
	Ejection Ejection `key:"ejection"`
	// FailCount says how fail counts fade.
	FailCount FailCount `key:"fail_count"`
	// P2C holds the constants of p2c and p2c_classic.
	P2C P2C `key:"p2c"`
}

// Endpoint is a member of a pool. In a file, a plain string is its address.
type Endpoint struct {
	// Address is a host:port, a URL, unix:/path, or the name of SRV records.
	Address string `key:"address"`
	// Weight is its share of traffic relative to the others.
	Weight int `key:"weight" default:"1" max:"65535"`
	// Drain makes it serve only the clients that affinity binds to it.
	Drain bool `key:"drain"`
	// Backup makes it serve only while no other endpoint can.
	Backup bool `key:"backup"`
}

// Affinity keeps each client of a pool on one endpoint.
type Affinity struct {
	// Cookie names the cookie. Pools that serve the same host need different names.
	Cookie string `key:"cookie"`
	// MaxAge is how long a browser keeps the cookie. The default is its session.
	MaxAge time.Duration `key:"max_age"`
	// Path is the cookie's Path.
	Path string `key:"path" default:"/"`
	// Domain is the cookie's Domain. The default is the request's host alone.
	Domain string `key:"domain"`
	// SameSite is the cookie's SameSite. The default is none with cors.credentials, and otherwise the browser's.
	SameSite string `key:"same_site" enum:"lax,strict,none"`
	// Secure marks the cookie as Secure over plain HTTP too, as behind a balancer that ends TLS.
	Secure bool `key:"secure"`
}

// Probe checks each endpoint of a pool on a connection of its own.
type Probe struct {
	// Type is the kind of check.
	Type string `key:"type" default:"http" enum:"http,tcp,grpc"`
	// Path is what an http probe GETs.
	Path string `key:"path" default:"/"`
	// Host is sent as Host. The default is the endpoint's.
	Host string `key:"host"`
	// Headers are sent with each probe.
	Headers map[string]string `key:"headers" secret:"true"`
	// Statuses are the statuses that pass. The default is 200 to 399.
	Statuses []int `key:"statuses"`
	// Service is what a grpc probe asks about. The default is the whole server.
	Service string `key:"service"`
	// Interval is the time between probes.
	Interval time.Duration `key:"interval" default:"2s"`
	// Timeout bounds one probe. The default is DownAfter, and at least 1s.
	Timeout time.Duration `key:"timeout" nonzero:"true"`
	// DownAfter is how long probes fail before the endpoint is taken out; 0 means at the first failure.
	DownAfter *time.Duration `key:"down_after" default:"5s"`
}

// Transport times and bounds the connections to a pool's endpoints.
type Transport struct {
	// Call bounds the time to the response head, across all attempts and waits, less the client's upload time.
	Call time.Duration `key:"call" default:"2m"`
	// Connect bounds one dial, with its TLS handshake.
	Connect time.Duration `key:"connect" default:"2s"`
	// Silence is how long an endpoint may send or read none of a body, in place of the listener's body_timeout. A stream gets the longer of this and stream_idle_timeout.
	Silence time.Duration `key:"silence"`
	// PoolTTL is a connection's greatest age, less some jitter; 0 turns it off. It never cuts a request.
	PoolTTL *time.Duration `key:"pool_ttl" default:"5m"`
	// PoolIdle is how long an unused connection is kept.
	PoolIdle time.Duration `key:"pool_idle" default:"30s"`
	// PoolSize is the most connections to one endpoint, upgrades and event streams aside.
	PoolSize int `key:"pool_size" default:"1024" max:"1048576"`
	// PoolWaiters is the most commands of the pool that wait for a connection.
	PoolWaiters int `key:"pool_waiters" default:"16384" max:"16777216"`
	// PayloadMaxBytes is the largest body either way, event streams and upgrades aside. The default is no limit.
	PayloadMaxBytes Size `key:"payload_max_bytes" max:"1024TiB"`
	// ProxyProtocol begins each connection with a PROXY v2 header. It is for the pools of tcp listeners and passthrough routes.
	ProxyProtocol bool `key:"proxy_protocol"`
}

// Retry says when a command goes again. In a file, until_call may stand for
// the whole block or for the number of attempts.
type Retry struct {
	// Attempts is the most attempts, the first included.
	Attempts int `key:"attempts" default:"3" max:"1000"`
	// UntilCall keeps trying until transport.call ends, whatever Attempts says.
	UntilCall bool `key:"until_call"`
	// NonIdempotent sends a POST or PATCH again even though it may have run.
	NonIdempotent bool `key:"non_idempotent"`
	// On are the statuses after which a command that is safe to repeat goes again.
	On []int `key:"on"`
	// AttemptTimeout bounds one attempt's wait for the response head. The default is no bound.
	AttemptTimeout time.Duration `key:"attempt_timeout"`
	// Hedge is the wait after which a read-only command also goes to a second endpoint. The default is never.
	Hedge time.Duration `key:"hedge"`
	// Backoff is the wait before an endpoint is tried a second time; it doubles.
	Backoff time.Duration `key:"backoff" default:"4ms"`
	// MaxBackoff is the longest wait between attempts.
	MaxBackoff time.Duration `key:"max_backoff" default:"1s"`
	// Budget is the most hedges and retries of sent commands, as a share of the pool's commands.
	Budget float64 `key:"budget" default:"0.2" max:"100"`
}

// PoolTLS says how https:// endpoints are verified and what gw shows them.
type PoolTLS struct {
	// CA is a PEM file of the authorities to trust, in place of the system's.
	CA string `key:"ca" file:"true"`
	// ServerName is the name to ask for and verify. The default is the endpoint's host.
	ServerName string `key:"server_name"`
	// Names are host names or URIs, of which the certificate must have one. ServerName is then only asked for.
	Names []string `key:"names"`
	// Cert is the PEM file of a client certificate chain.
	Cert string `key:"cert" file:"true"`
	// Key is the PEM file of its private key.
	Key string `key:"key" file:"true"`
	// InsecureSkipVerify accepts any certificate.
	InsecureSkipVerify bool `key:"insecure_skip_verify"`
}

// Discovery says how the names among a pool's endpoints are followed.
type Discovery struct {
	// Interval is the time between look-ups.
	Interval time.Duration `key:"interval" default:"5s"`
	// Resolver is the host:port of the DNS server to ask. The default is the system's.
	Resolver string `key:"resolver"`
	// AllowEmpty lets an empty look-up empty the pool. It also allows a pool with no endpoints.
	AllowEmpty bool `key:"allow_empty"`
	// PublicOnly fails a look-up that gives a loopback, private, link-local or other address that is not on the Internet.
	PublicOnly bool `key:"public_only"`
}

// Ejection takes failing endpoints out for a while.
type Ejection struct {
	// Failures is the number of failures in a row that ejects an endpoint.
	Failures int `key:"failures" default:"5"`
	// Time is the length of a first ejection.
	Time time.Duration `key:"time" default:"1s"`
	// MaxTime is the longest ejection.
	MaxTime time.Duration `key:"max_time" default:"30s"`
	// SlowStart is how long a readmitted endpoint takes to reach its full share.
	SlowStart time.Duration `key:"slow_start" default:"2s"`
}

// FailCount says how an endpoint's fail count fades.
type FailCount struct {
	// ExpireStart is the time without a failure after which the count halves.
	ExpireStart time.Duration `key:"expire_start" default:"5m"`
	// ExpireInterval is the time between further halvings.
	ExpireInterval time.Duration `key:"expire_interval" default:"10s"`
}

// P2C holds the constants of the two p2c pickers.
type P2C struct {
	// Decay is the time constant of the latency average. The default depends on the picker.
	Decay time.Duration `key:"decay" nonzero:"true"`
	// FailurePenalty is the most latency that p2c records for a failure.
	FailurePenalty time.Duration `key:"failure_penalty" default:"1s"`
	// ForcePick is how long p2c_classic leaves an endpoint unpicked.
	ForcePick time.Duration `key:"force_pick" default:"1s"`
	// HealthyAbove is the success score, of 1000, above which p2c_classic takes an endpoint for healthy.
	HealthyAbove int `key:"healthy_above" default:"500" max:"999"`
	// Draws is the most pairs compared for one command, while each is in doubt or unhealthy.
	Draws int `key:"draws" default:"3" max:"100"`
}
