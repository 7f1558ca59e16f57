package config

import (
	"net/netip"
	"time"
)

// Route matches requests and says what happens to them. It has exactly one of
// Pool, Split, StateFun, Redirect, Respond, Files, Replies and Handler; Signal goes with Pool.
type Route struct {
	// Name labels the route in metrics and logs. A signal route needs one: up to 64 letters, digits, dots, underscores and hyphens. For others the default is made from the host and path.
	Name string `key:"name"`
	// Host is an exact name or *.example.com, with or without a port. The default is any host.
	Host string `key:"host"`
	// Hosts lists several such names, in place of Host.
	Hosts []string `key:"hosts"`
	// MatchHost, for a Go program, is a further condition on the request's Host, as it came. The route and
	// its guards do not exist for a request that fails it. Many goroutines call it at once.
	MatchHost func(host []byte) bool
	// Path is a prefix of whole segments.
	Path string `key:"path" default:"/"`
	// Exact matches Path alone and nothing below it.
	Exact bool `key:"exact"`
	// PathRegex is a further condition on the whole path, in RE2 syntax. Templates can use its named groups.
	PathRegex string `key:"path_regex"`
	// Methods limits the route to these methods. GET implies HEAD.
	Methods []string `key:"methods"`
	// Headers limits the route to requests with these header values; "*" stands for any value.
	Headers map[string]string `key:"headers"`
	// Query limits the route to requests with these query parameters, compared after decoding; "*" stands for any value.
	Query map[string]string `key:"query"`
	// Cookies limits the route to requests with these cookies; "*" stands for any value.
	Cookies map[string]string `key:"cookies"`
	// Listeners limits the route to these listeners.
	Listeners []string `key:"listeners"`
	// Internal makes a signal route match no request. It takes only the copies of routes that name it in also.
	Internal bool `key:"internal"`
	// Priority decides among routes with the same host and path: the highest wins, however few its conditions.
	Priority int `key:"priority"`

	// Public makes the route inherit no guard from other routes that match its requests. Its own guards still apply.
	Public bool `key:"public"`
	// Tenant keeps guards apart: a route inherits only from routes of the same tenant. Routes with none are one tenant.
	Tenant string `key:"tenant"`
	// Allow admits only clients in these networks; 403 for others.
	Allow []netip.Prefix `key:"allow"`
	// Deny refuses clients in these networks with 403, whatever Allow says.
	Deny []netip.Prefix `key:"deny"`
	// Bearer asks for a bearer token; 401 without it.
	Bearer *Bearer `key:"bearer"`
	// Basic asks for a name and password; 401 without them.
	Basic *Basic `key:"basic"`
	// JWT asks for a JSON Web Token; 401 without it.
	JWT *JWT `key:"jwt"`
	// ForwardAuth asks another service about each request. A 2xx admits it, and any other response goes to the client.
	ForwardAuth *ForwardAuth `key:"forward_auth"`
	// HMAC asks for a webhook's signature; 401 without it.
	HMAC *HMAC `key:"hmac"`
	// RateLimit bounds each client's rate; 429 beyond it.
	RateLimit *RateLimit `key:"rate_limit"`
	// CORS lets pages from other sites call the route.
	CORS *CORS `key:"cors"`
	// Filters names filters of a Go program that embeds gw. They run in this order, after the guards above.
	Filters []string `key:"filters"`
	// MaxRequestBytes is the largest request body; 413 beyond it. The default is 32MiB, or 4MiB on a signal route.
	// Left unset on a route to HTTP/2 endpoints, the default bounds each gRPC message and not the whole stream.
	MaxRequestBytes Size `key:"max_request_bytes" max:"1024TiB" nonzero:"true"`

	// StripPrefix removes Path from the start of the request's path.
	StripPrefix bool `key:"strip_prefix"`
	// ReplacePrefix takes the place of Path at the start of the request's path.
	ReplacePrefix string `key:"replace_prefix"`
	// RewritePath is a template for the whole path, such as /users/{id}. The request's query stays.
	RewritePath string `key:"rewrite_path"`
	// RewriteLocation maps the answer's Location and Set-Cookie back to the client's host and path.
	RewriteLocation bool `key:"rewrite_location"`
	// RewriteHost is sent as Host in place of the client's.
	RewriteHost string `key:"rewrite_host"`
	// RequestHeaders edits the request's headers.
	RequestHeaders HeaderRules `key:"request_headers"`
	// ResponseHeaders edits the answer's headers.
	ResponseHeaders HeaderRules `key:"response_headers"`

	// Compress compresses responses for clients that accept it, even when empty.
	Compress *Compress `key:"compress"`
	// ErrorPages are HTML files, by status, that a browser gets in place of gw's own error responses.
	ErrorPages map[string]string `key:"error_pages" file:"true"`

	// Pool is the name of the pool that gets the requests.
	Pool string `key:"pool"`
	// Split shares commands among pools by weight.
	Split []Share `key:"split"`
	// Sticky keeps requests with the same key on the same pool of a split.
	Sticky *Key `key:"sticky"`
	// Failover gives the share of a pool of the split that is down to the others, but never to one of weight 0.
	Failover bool `key:"failover"`
	// Await holds the caller of a command that is answered 202 until a reply brings its result.
	Await *Await `key:"await"`
	// Replies makes this the route that takes such replies, even when empty.
	Replies *Replies `key:"replies"`
	// Idempotency runs each command with an Idempotency-Key once, even when empty. It needs the store.
	Idempotency *Idempotency `key:"idempotency"`
	// Signal makes this a signal route, even when empty.
	Signal *Signal `key:"signal"`
	// StateFun sends each Flink StateFun call to the endpoint of its function.
	StateFun *StateFun `key:"statefun"`
	// Redirect answers with a redirect.
	Redirect *Redirect `key:"redirect"`
	// Respond answers with a fixed response.
	Respond *Respond `key:"respond"`
	// Files serves the files of a folder.
	Files *Files `key:"files"`
	// Handler names a fasthttp handler of a Go program that embeds gw, which answers the requests.
	Handler string `key:"handler"`
}

// Key names what tells clients apart. With neither field it is the client's address.
type Key struct {
	// Header is the header whose value is the key.
	Header string `key:"header"`
	// Cookie is the cookie whose value is the key.
	Cookie string `key:"cookie"`
}

// Share is one pool's part of a split.
type Share struct {
	// Pool is the pool's name.
	Pool string `key:"pool"`
	// Weight is its part of the sum of weights; 0 sends it nothing.
	Weight *int `key:"weight" default:"1" max:"1000000"`
}

// HeaderRules edits the headers of a message.
type HeaderRules struct {
	// Set replaces or adds these headers.
	Set map[string]string `key:"set" secret:"true"`
	// Add adds these headers, beside any of the same name.
	Add map[string]string `key:"add" secret:"true"`
	// Template is like Set, with values such as {client_ip} filled in. An empty result removes the header.
	Template map[string]string `key:"template" secret:"true"`
	// Remove drops these headers.
	Remove []string `key:"remove"`
}

// Bearer says where the accepted bearer tokens are.
type Bearer struct {
	// File holds one token on each line.
	File string `key:"file" file:"true"`
	// Env is the environment variable that holds a token.
	Env string `key:"env"`
	// Forward lets the token reach the endpoint.
	Forward bool `key:"forward"`
}

// RateLimit bounds the rate of each client of a route.
type RateLimit struct {
	// Requests is how many requests a client may make in each Per.
	Requests int `key:"requests" max:"1000000000"`
	// Per is the period of Requests.
	Per time.Duration `key:"per" default:"1s"`
	// Burst is how many may come at once. The default is Requests.
	Burst int `key:"burst" max:"1000000000" nonzero:"true"`
	// Header tells clients apart by this header, not by address.
	Header string `key:"header"`
	// Claim tells clients apart by this claim of the token that jwt has verified, such as sub.
	Claim string `key:"claim"`
	// Shared has all replicas count together, in the store.
	Shared bool `key:"shared"`
	// MaxClients is the size of the table of clients.
	MaxClients int `key:"max_clients" default:"65536" max:"16777216"`
}

// CORS lets pages from other sites call a route.
type CORS struct {
	// Origins are the sites allowed, such as https://shop.example.com, or "*".
	Origins []string `key:"origins"`
	// Methods are the methods allowed. The default is any.
	Methods []string `key:"methods"`
	// Headers are the request headers allowed. The default is any.
	Headers []string `key:"headers"`
	// Expose are the answer's headers that a page may read.
	Expose []string `key:"expose"`
	// Credentials lets the browser send cookies. It does not go with "*".
	Credentials bool `key:"credentials"`
	// MaxAge is how long a browser may remember a preflight.
	MaxAge time.Duration `key:"max_age" default:"10m"`
}

// Redirect answers with the URL in To, or with the request's own, changed in the parts given.
type Redirect struct {
	// To is a template for the whole URL, such as https://example.com{path}?{query}, or for a path on the same host.
	To string `key:"to"`
	// Scheme replaces the scheme, and drops the request's port.
	Scheme string `key:"scheme" enum:"http,https"`
	// Host replaces the host and port.
	Host string `key:"host"`
	// Path replaces the part of the path that the route matched.
	Path string `key:"path"`
	// Status is 301, 302, 303, 307 or 308.
	Status int `key:"status" default:"308"`
}

// Respond is a fixed answer.
type Respond struct {
	// Status is the answer's status.
	Status int `key:"status" default:"200"`
	// Body is the answer's body.
	Body string `key:"body"`
	// ContentType labels a body.
	ContentType string `key:"content_type" default:"text/plain; charset=utf-8"`
}

// StateFun routes Flink StateFun calls by a module file.
type StateFun struct {
	// Module is the module.yaml that declares the functions' endpoints.
	Module string `key:"module" file:"true"`
	// Probe checks the functions' endpoints.
	Probe *Probe `key:"probe"`
	// Discovery says how the names in the module's URLs are followed.
	Discovery Discovery `key:"discovery"`
	// Required makes the gateway not ready while one of the module's pools is down.
	Required bool `key:"required"`
	// AttemptTimeout bounds one attempt, so that a stalled instance leaves time for another. The default is no bound.
	AttemptTimeout time.Duration `key:"attempt_timeout"`
	// MaxPools is the most pools made from {function.name} in a host; the longest idle one then goes, or with all busy the answer is 503.
	MaxPools int `key:"max_pools" default:"256" max:"65536"`
	// IdleTimeout is how long such a pool outlives its last call.
	IdleTimeout time.Duration `key:"idle_timeout" default:"5m"`
}
