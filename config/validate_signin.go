package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/template"
)

// maxIdentityHeaders bounds the headers that a sign-in filter looks for in each request.
const maxIdentityHeaders = 64

func (v *validator) signIn(key string, r *Route) {
	var readers []string
	if r.Bearer != nil {
		readers = append(readers, "bearer")
	}
	if r.Basic != nil {
		readers = append(readers, "basic")
		v.required(key+".basic.file", r.Basic.File)
	}
	if r.JWT != nil {
		readers = append(readers, "jwt")
		v.jwt(key+".jwt", r.JWT)
	}
	if len(readers) > 1 {
		v.fail(key, "has %s, but a request has only one Authorization header; give each a route of its own", strings.Join(readers, " and "))
	}
	if r.ForwardAuth != nil {
		v.forwardAuth(key+".forward_auth", r.ForwardAuth)
	}
	if r.HMAC != nil {
		v.hmac(key+".hmac", r.HMAC)
	}
	switch limit := r.RateLimit; {
	case limit == nil || limit.Claim == "":
	case r.JWT == nil:
		v.fail(key+".rate_limit.claim", "needs jwt on the same route")
	case limit.Header != "":
		v.fail(key+".rate_limit", "has header and claim, but takes only one of them")
	}
}

func (v *validator) required(key, value string) {
	if value == "" {
		v.fail(key, "is required")
	}
}

func (v *validator) forwardAuth(key string, f *ForwardAuth) {
	v.required(key+".pool", f.Pool)
	if f.Pool != "" {
		v.refer(key+".pool", "pool", f.Pool, v.poolNames)
	}
	v.target(key+".path", f.Path)
	switch {
	case f.Host == "{host}", strings.EqualFold(f.Host, "{header.Host}"):
	case strings.Contains(f.Host, "{"):
		v.fail(key+".host", "must be a name, {host} or {header.Host}")
	default:
		v.authority(key+".host", f.Host)
	}
	v.atMost(key+".headers", len(f.Headers), maxIdentityHeaders)
	v.sentHeaders(key+".headers", f.Headers, "use forward_auth.host")
	for _, name := range slices.Sorted(maps.Keys(f.Headers)) {
		if _, err := template.Parse(f.Headers[name], nil); err != nil {
			v.fail(key+".headers."+name, "%v", err)
		}
	}
	v.guardRedirect(key+".sign_in", f.SignIn)
	v.atMost(key+".copy_headers", len(f.CopyHeaders), maxIdentityHeaders)
	for i, name := range f.CopyHeaders {
		v.identityHeader(item(key+".copy_headers", i), name)
	}
	v.atMost(key+".identity_headers", len(f.IdentityHeaders), maxIdentityHeaders)
	v.tokens(key+".identity_headers", "header name", f.IdentityHeaders)
}

// guardRedirect checks where a guard sends a client, if anywhere. Other routes inherit the guard, so it has no groups.
func (v *validator) guardRedirect(key, url string) {
	// A client could make a path that begins with its own text //other.example.com.
	if strings.HasPrefix(url, "{path}") || strings.HasPrefix(url, "/{") {
		v.fail(key, "must start with a scheme, or with / and fixed text")
	} else if url != "" {
		v.redirectURL(key, url, nil)
	}
}

func (v *validator) jwt(key string, j *JWT) {
	if (j.JWKSURL == "") == (j.JWKSFile == "") {
		v.fail(key, "needs one of jwks_url and jwks_file")
	}
	if j.JWKSURL != "" {
		if u, ok := netaddr.ParseHTTPURL(j.JWKSURL); !ok {
			v.fail(key+".jwks_url", "must be a URL such as https://id.example.com/.well-known/jwks.json")
		} else if u.User != nil {
			v.fail(key+".jwks_url", "must not hold a name or password")
		}
	}
	v.required(key+".issuer", j.Issuer)
	if j.Audience == "" {
		v.fail(key+".audience", "is required, or a token that the issuer made for another service would pass")
	}
	v.atMost(key+".require", len(j.Require), maxIdentityHeaders)
	for _, name := range slices.Sorted(maps.Keys(j.Require)) {
		if name == "" || j.Require[name] == "" {
			v.fail(key+".require."+name, "needs a claim and its value, such as scope: orders:write")
		}
	}
	v.atMost(key+".claims", len(j.Claims), maxIdentityHeaders)
	for _, name := range v.distinctHeaders(key+".claims", j.Claims) {
		at := key + ".claims." + name
		v.identityHeader(at, name)
		if j.Claims[name] == "" {
			v.fail(at, "needs the name of a claim, such as sub")
		}
	}
}

func (v *validator) identityHeader(key, name string) {
	v.token(key, "header name", name)
	v.editable(key, name, "use rewrite_host")
	switch wire.KindOf([]byte(name)) {
	case wire.ForwardedFor, wire.ForwardedProto, wire.ForwardedHost, wire.Via, wire.ClientCert:
		v.fail(key, "%s cannot name a user: gw writes it itself", name)
	}
}

func (v *validator) hmac(key string, h *HMAC) {
	if h.Scheme == "" {
		v.fail(key+".scheme", "is required: github, stripe or standard")
	}
	v.required(key+".secret_file", h.SecretFile)
	if h.Scheme == "github" {
		unused(v, key, *h, "with github, which signs no time", "tolerance")
	}
}
