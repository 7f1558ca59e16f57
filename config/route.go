package config

import (
	"net/netip"
	"time"
)

// Route matches requests and says what happens to them. It has exactly one of
// the fields that are tagged as an action; Signal goes with Pool or Sink.
type Route struct {
	// Name labels the route in metrics and logs. A signal route needs one.
	Name string `key:"name"`
	// Host is an exact name or *.example.com. The default is any host.
	Host string `key:"host"`
	// Hosts lists several such names, in place of Host.
	Hosts []string `key:"hosts"`
	// MatchHost, for a Go program, is a further condition on the request's Host, as it came. The route and
	// its guards do not exist for a request that fails it. Many goroutines call it at once.
	MatchHost func(host []byte) bool
	// Path is a prefix of whole segments.
	Path string `key:"path" default:"/"`
	// Exact matches Path alone.
	Exact bool `key:"exact"`
	// PathRegex is a further condition on the path, in RE2 syntax.
	PathRegex string `key:"path_regex"`
	// Methods limits the route to these methods.
	Methods []string `key:"methods"`
	// GetWithoutHead, for a Go program, keeps GET in Methods from including HEAD, unless the route has a guard.
	GetWithoutHead bool
	// Headers limits it to these header values.
	Headers map[string]string `key:"headers"`
	// Query limits it to these parameters.
	Query map[string]string `key:"query"`
	// Cookies limits it to these cookies.
	Cookies map[string]string `key:"cookies"`
	// Listeners limits it to these listeners.
	Listeners []string `key:"listeners"`
	// Internal makes a signal route take only copies.
	Internal bool `key:"internal"`
	// Priority decides among routes with the same host and path.
	Priority int `key:"priority"`

	// Public makes the route inherit no guard. Its own guards still apply.
	Public bool `key:"public"`
	// ExemptFrom, for a Go program, is Public toward one other route, given by its index: for a
	// request as it came, or as rewritten. Many goroutines call it at once.
	ExemptFrom func(route int, rewritten bool) bool
	// Tenant names the group of routes within which guards are inherited.
	Tenant string `key:"tenant"`
	// Allow admits only clients in these networks.
	Allow []netip.Prefix `key:"allow"`
	// Deny refuses clients in these networks, whatever Allow says.
	Deny []netip.Prefix `key:"deny"`
	// ClientCert asks for a verified client certificate.
	ClientCert *ClientCert `key:"client_cert"`
	// Bearer asks for a bearer token.
	Bearer *Bearer `key:"bearer"`
	// Basic asks for a name and password.
	Basic *Basic `key:"basic"`
	// JWT asks for a JSON Web Token.
	JWT *JWT `key:"jwt"`
	// ForwardAuth asks another service about each request.
	ForwardAuth *ForwardAuth `key:"forward_auth"`
	// HMAC asks for a webhook's signature.
	HMAC *HMAC `key:"hmac"`
	// RateLimit bounds each client's rate.
	RateLimit *RateLimit `key:"rate_limit"`
	// CORS lets pages from other sites call the route.
	CORS *CORS `key:"cors"`
	// Filters names filters of a Go program that embeds gw.
	Filters []string `key:"filters"`
	// MaxRequestBytes is the largest request body, reply or gRPC message. The default is 32MiB, or 4MiB on a signal route.
	MaxRequestBytes Size `key:"max_request_bytes" max:"1024TiB" nonzero:"true"`

	// StripPrefix removes Path from the start of the request's path.
	StripPrefix bool `key:"strip_prefix"`
	// ReplacePrefix takes the place of Path at the start of the request's path.
	ReplacePrefix string `key:"replace_prefix"`
	// RewritePath is a template for the whole path, such as /users/{id}.
	RewritePath string `key:"rewrite_path"`
	// RewriteLocation maps the response's URLs and cookies back to the client's host and path.
	RewriteLocation bool `key:"rewrite_location"`
	// RewriteHost is sent as Host in place of the client's.
	RewriteHost string `key:"rewrite_host"`
	// RequestHeaders edits the request's headers.
	RequestHeaders HeaderRules `key:"request_headers"`
	// ResponseHeaders edits the response's headers.
	ResponseHeaders HeaderRules `key:"response_headers"`

	// Compress compresses responses for clients that accept it.
	Compress *Compress `key:"compress"`
	// ErrorPages are HTML files, by status, that replace gw's own errors for a browser.
	ErrorPages map[string]string `key:"error_pages" file:"true"`

	// Pool names the pool that gets the requests.
	Pool string `key:"pool" action:"true"`
	// Sink names the sink that gets the route's signals. It makes this a signal route.
	Sink string `key:"sink" action:"true"`
	// Split shares commands among pools by weight.
	Split []Share `key:"split" action:"true"`
	// Passthrough gives the pool or split each TLS connection that asks for the route's host, untouched.
	Passthrough bool `key:"passthrough"`
	// Sticky keeps requests with the same key on the same pool of a split.
	Sticky *Key `key:"sticky"`
	// Failover gives the share of a split's pool that is down to the others, unless their weight is 0.
	Failover bool `key:"failover"`
	// Mirror sends a copy of each command to another pool.
	Mirror *Mirror `key:"mirror"`
	// Mirrors lists several such pools, in place of Mirror.
	Mirrors []Mirror `key:"mirrors"`
	// Cache responds from memory where HTTP's rules allow it.
	Cache *Cache `key:"cache" forwards:"true"`
	// Await holds a client whose command got 202 until a reply brings its result.
	Await *Await `key:"await" forwards:"true"`
	// Replies makes the route take such replies.
	Replies *Replies `key:"replies" action:"true"`
	// Idempotency runs each command with an Idempotency-Key once.
	Idempotency *Idempotency `key:"idempotency"`
	// Signal makes this a signal route.
	Signal *Signal `key:"signal"`
	// StateFun sends each Flink StateFun call to the endpoint of its function.
	StateFun *StateFun `key:"statefun" action:"true"`
	// Redirect responds with a redirect.
	Redirect *Redirect `key:"redirect" action:"true"`
	// Respond gives a fixed response.
	Respond *Respond `key:"respond" action:"true"`
	// Files serves the files of a folder.
	Files *Files `key:"files" action:"true"`
	// Handler names a fasthttp handler of a Go program that embeds gw.
	Handler string `key:"handler" action:"true"`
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
	// RequestHeaders edits this share's requests, after the route has.
	RequestHeaders HeaderRules `key:"request_headers"`
	// ResponseHeaders edits the responses of its endpoints, before the route does.
	ResponseHeaders HeaderRules `key:"response_headers"`
}

// EditsHeaders reports whether the share has rules of its own.
func (s *Share) EditsHeaders() bool {
	return !s.RequestHeaders.isEmpty() || !s.ResponseHeaders.isEmpty()
}

func (h *HeaderRules) isEmpty() bool { return len(h.Set)+len(h.Add)+len(h.Template)+len(h.Remove) == 0 }

// HeaderRules edits the headers of a message.
type HeaderRules struct {
	// Set replaces or adds these headers.
	Set map[string]string `key:"set" secret:"true"`
	// Add adds these headers, beside any of the same name.
	Add map[string]string `key:"add" secret:"true"`
	// Template sets headers with values such as {client_ip} filled in. An empty result removes the header.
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
	// Also is a second rate for the same clients, usually over a longer period.
	Also *Rate `key:"also"`
	// Header tells clients apart by this header, not by address.
	Header string `key:"header"`
	// Claim tells clients apart by this claim of a verified token.
	Claim string `key:"claim"`
	// Shared has all replicas count together, in the store.
	Shared bool `key:"shared"`
	// MaxClients is the size of the table of clients.
	MaxClients int `key:"max_clients" default:"65536" max:"16777216"`
}

// Rate is the second rate of a RateLimit.
type Rate struct {
	// Requests is how many requests a client may make in each Per.
	Requests int `key:"requests" max:"1000000000"`
	// Per is the period of Requests.
	Per time.Duration `key:"per" default:"1m"`
	// Burst is how many may come at once. The default is Requests.
	Burst int `key:"burst" max:"1000000000" nonzero:"true"`
}

// CORS lets pages from other sites call a route.
type CORS struct {
	// Origins are the sites allowed, such as https://shop.example.com, https://*.example.com, or "*".
	Origins []string `key:"origins"`
	// Methods are the methods allowed. The default is any.
	Methods []string `key:"methods"`
	// Headers are the request headers allowed. The default is any.
	Headers []string `key:"headers"`
	// Expose are the response headers that a page may read.
	Expose []string `key:"expose"`
	// Credentials lets the browser send cookies. It does not go with "*".
	Credentials bool `key:"credentials"`
	// MaxAge is how long a browser may remember a preflight.
	MaxAge time.Duration `key:"max_age" default:"10m"`
}

// Redirect responds with the URL in To, or with the request's own, changed in the parts given.
type Redirect struct {
	// To is a template for the whole URL, or for a path on the same host.
	To string `key:"to"`
	// Scheme replaces the scheme, and drops the request's port.
	Scheme string `key:"scheme" enum:"http,https"`
	// Host replaces the host and port.
	Host string `key:"host"`
	// Path replaces the part of the path that the route matched.
	Path string `key:"path"`
	// Status is one of 301, 302, 303, 307 and 308.
	Status int `key:"status" default:"308"`
	// Always redirects a request to its own URL too, where the route would otherwise not match.
	Always bool `key:"always"`
}

// Respond is a fixed response.
type Respond struct {
	// Status is the response's status.
	Status int `key:"status" default:"200"`
	// Body is the response's body.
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
	// MaxPools is the most pools made from {function.name} in a host.
	MaxPools int `key:"max_pools" default:"256" max:"65536"`
	// IdleTimeout is how long such a pool outlives its last call.
	IdleTimeout time.Duration `key:"idle_timeout" default:"5m"`
}
