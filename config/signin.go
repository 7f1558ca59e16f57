package config

import "time"

// Basic says where the names and passwords of a route's users are.
type Basic struct {
	// File is an htpasswd file.
	File string `key:"file" file:"true"`
	// Forward lets the name and password reach the endpoint.
	Forward bool `key:"forward"`
}

// ForwardAuth names the service that says who may pass.
type ForwardAuth struct {
	// Pool is the service's pool.
	Pool string `key:"pool"`
	// Path is the path, with a query if wanted, that gw asks for.
	Path string `key:"path" default:"/"`
	// Host is sent as Host: a name, {host} or {header.Host}. The default is the endpoint's.
	Host string `key:"host"`
	// Headers are templates of further headers for the service. An empty result removes the header.
	Headers map[string]string `key:"headers" secret:"true"`
	// SignIn is a template for the URL to which a client is redirected when the service responds with 401.
	SignIn string `key:"sign_in"`
	// CopyHeaders are the headers of its 2xx response that the endpoint gets.
	CopyHeaders []string `key:"copy_headers"`
	// IdentityHeaders are the headers of the service's response that tell one user from another.
	// The default is Remote-User, X-Auth-Request-User, Gap-Auth, X-Forwarded-User and X-User.
	IdentityHeaders []string `key:"identity_headers"`
}

// JWT says which JSON Web Tokens a route accepts.
type JWT struct {
	// JWKSURL is where the issuer publishes its keys.
	JWKSURL string `key:"jwks_url"`
	// JWKSFile holds the keys as a JSON Web Key Set, in place of a URL.
	JWKSFile string `key:"jwks_file" file:"true"`
	// Issuer is what a token's iss must be.
	Issuer string `key:"issuer"`
	// Audience is what a token's aud must be or include.
	Audience string `key:"audience"`
	// Require gives the values that claims must have.
	Require map[string]string `key:"require"`
	// Claims gives the endpoint these headers, each with the value of a claim.
	Claims map[string]string `key:"claims"`
}

// HMAC says how the webhooks of a route are signed.
type HMAC struct {
	// Scheme is the sender's way to sign.
	Scheme string `key:"scheme" enum:"github,stripe,standard"`
	// SecretFile holds one secret on each line.
	SecretFile string `key:"secret_file" file:"true"`
	// Tolerance is how far a signed time may be from gw's clock.
	Tolerance time.Duration `key:"tolerance" default:"5m"`
}
