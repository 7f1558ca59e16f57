package translate

// tenantKeys are the route keys that the route annotation may set. A key that is not here is refused, so a new
// one has no effect on a cluster until someone has judged it. Each is a value, or a map of the user's own names.
var tenantKeys = []string{
	"public", "allow", "deny", "max_request_bytes",
	"bearer.forward", "basic.forward", "hmac.scheme", "hmac.tolerance",
	"jwt.issuer", "jwt.audience", "jwt.require", "jwt.claims",
	"forward_auth.path", "forward_auth.copy_headers", "forward_auth.identity_headers", "forward_auth.host", "forward_auth.headers", "forward_auth.sign_in",
	"client_cert.optional", "client_cert.subject", "client_cert.max_intermediates", "client_cert.headers", "client_cert.redirect",
	"rate_limit.requests", "rate_limit.per", "rate_limit.burst", "rate_limit.header", "rate_limit.claim", "rate_limit.shared",
	"rate_limit.also.requests", "rate_limit.also.per", "rate_limit.also.burst",
	"cors.origins", "cors.methods", "cors.headers", "cors.expose", "cors.credentials", "cors.max_age",

	"strip_prefix", "replace_prefix", "rewrite_path", "rewrite_location", "rewrite_host",
	"request_headers.set", "request_headers.add", "request_headers.template", "request_headers.remove",
	"response_headers.set", "response_headers.add", "response_headers.template", "response_headers.remove",
	"compress.types", "compress.min_bytes", "cache.ttl",

	"sticky.header", "sticky.cookie", "failover", "mirror.share", "mirrors.share", "mirror.host", "mirrors.host",
	"idempotency.header", "idempotency.ttl", "idempotency.scope.headers", "idempotency.scope.cookie",
	"redirect.to", "redirect.scheme", "redirect.host", "redirect.path", "redirect.status", "redirect.always",
	"respond.status", "respond.body", "respond.content_type",

	"sink", "signal.id.field", "signal.id.header",
	"signal.path", "signal.ack", "signal.key", "signal.unwrap", "signal.service", "signal.headers", "signal.ttl", "signal.linger", "signal.format", "signal.gzip",
	"signal.reply.status", "signal.reply.body", "signal.reply.content_type", "signal.envelope.id", "signal.envelope.headers",
	"signal.retry_on", "signal.split_on", "signal.park_for", "signal.attempt_timeout", "signal.max_attempts",
	"signal.spool_bytes", "signal.dead_letter_bytes", "signal.queue_bytes", "signal.queue_capacity", "signal.concurrency",
	"signal.max_batch", "signal.max_batch_bytes", "signal.max_signal_bytes",
}

// secretKeys has the keys that name a file. The annotation writes `secret: NAME` in
// their place, and each has the key of that Secret which holds the file's text.
var secretKeys = map[string]string{
	"basic.file": "auth", "bearer.file": "bearer-tokens", "hmac.secret_file": "hmac-secrets", "jwt.jwks_file": "jwks.json",
}

// serviceKeys name a pool. The annotation writes `service: NAME:PORT` in their place.
var serviceKeys = []string{"forward_auth.pool", "mirror.pool", "mirrors.pool"}

// Why a key is refused.
const (
	bySpec     = "the object's spec decides that"
	byGateway  = "gw-ingress decides that"
	isFile     = "it names a file of the gateway"
	isVariable = "it names a variable of the gateway"
	isAddress  = "it names an address, which could be any namespace's"
	isRoute    = "it names another route, or is for one that others name"
	isShared   = "it could use up what all namespaces share"
)

// refusedKeys gives the reason for each other key, which also holds for all below it.
var refusedKeys = map[string]string{
	"host": bySpec, "hosts": bySpec, "path": bySpec, "exact": bySpec, "path_regex": bySpec, "methods": bySpec, "headers": bySpec,
	"query": bySpec, "cookies": bySpec, "listeners": bySpec, "priority": bySpec, "pool": bySpec, "split": bySpec, "passthrough": bySpec,
	"name": byGateway, "tenant": byGateway, "filters": byGateway, "handler": byGateway,
	"files": isFile, "error_pages": isFile, "statefun": isFile, "signal.dead_letter": isFile, "signal.schema": isFile,
	"bearer.env":   isVariable,
	"jwt.jwks_url": isAddress, "signal.origins": isAddress, "signal.max_origins": isAddress, "signal.idle_timeout": isAddress,
	"internal": isRoute, "await": isRoute, "replies": isRoute, "signal.also": isRoute, "signal.when": isRoute,
	"rate_limit.max_clients": isShared, "signal.retry_backoff": isShared, "signal.max_retry_backoff": isShared,
}

// IsRouteSecretKey reports whether the route annotation may read this key of a Secret.
func IsRouteSecretKey(key string) bool {
	for _, held := range secretKeys {
		if held == key {
			return true
		}
	}
	return false
}
