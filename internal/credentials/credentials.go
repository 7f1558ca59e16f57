// Package credentials says which parts of a request may tell one user from another.
// Whatever gives a stored response to a later request must go by this list.
package credentials

import (
	"bytes"
	"slices"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

var (
	credentialWords = []string{"auth", "token", "api-key", "apikey", "session", "user", "tenant", "account"}
	// These change between two tries of one user.
	otherWords = []string{"user-agent", "csrf", "xsrf"}

	identityName = []byte("identity")
)

// Kind says where in a request a credential stands.
type Kind string

// The words are hashed into stored records.
const (
	Identity    Kind = "identity"
	Certificate Kind = "certificate"
	Header      Kind = "header"
	Cookie      Kind = "cookie"
)

// Credential borrows from its request.
type Credential struct {
	Kind        Kind
	Name, Value []byte
}

// Request is what gw knows of who sent a request.
type Request struct {
	// Fields are the client's, with gw's own Client-Cert. Forwarded are those that filters add.
	Fields, Forwarded wire.Fields
	// Identity is filter.Request's.
	Identity []byte
	// FromProxy is set if the connection comes from a trusted proxy.
	FromProxy bool
}

// Rules are what a config adds to the list, and takes from it.
type Rules struct {
	Scope config.Scope
	// AffinityCookies are gw's own, and say nothing of the user.
	AffinityCookies []string
}

// AffinityCookies returns, by tenant, the names that its routes' pools use. A browser sends each to
// every route. Another tenant's do not count, or it could choose the name of this one's session cookie.
func AffinityCookies(cfg *config.Config) map[string][]string {
	names := map[string][]string{}
	add := func(tenant, pool string) {
		if affinity := cfg.Pools[pool].Affinity; affinity != nil && !slices.Contains(names[tenant], affinity.Cookie) {
			names[tenant] = append(names[tenant], affinity.Cookie)
		}
	}
	for i := range cfg.Routes {
		route := &cfg.Routes[i]
		add(route.Tenant, route.Pool)
		for _, share := range route.Split {
			add(route.Tenant, share.Pool)
		}
		if route.Files != nil {
			add(route.Tenant, route.Files.FallbackPool)
		}
	}
	return names
}

// Append appends the request's credentials to dst. It allocates nothing if dst has room.
func (rules *Rules) Append(dst []Credential, r *Request) []Credential {
	if len(r.Identity) > 0 {
		dst = append(dst, Credential{Identity, identityName, r.Identity})
	}
	signedIn := standsForTokens(r.Identity)
	authorization, _ := r.Fields.Named([]byte("authorization"))
	// A trusted proxy's certificate is not the client's, and counts only for want of anything better.
	ownCertificate := !r.FromProxy || len(r.Identity) == 0 && len(authorization) == 0
	hasScopeCookie := rules.Scope.Cookie != "" && len(r.Fields.Cookie([]byte(rules.Scope.Cookie))) > 0
	for _, fields := range [...]wire.Fields{r.Fields, r.Forwarded} {
		for _, f := range fields {
			switch {
			case len(f.Value) == 0:
			case rules.InScope(f.Name):
				dst = append(dst, Credential{Header, f.Name, f.Value})
			case f.Kind == wire.ClientCert:
				if ownCertificate {
					dst = append(dst, Credential{Certificate, f.Name, f.Value})
				}
			case f.Kind == wire.Cookie:
				dst = rules.appendCookies(dst, f.Value, signedIn || hasScopeCookie)
			case signedIn && wire.EqualFold(f.Name, "authorization"):
			case namesCredential(f.Name):
				dst = append(dst, Credential{Header, f.Name, f.Value})
			}
		}
	}
	return dst
}

// standsForTokens reports whether jwt or forward_auth gave part of an identity. Their
// tokens and cookies are renewed while the user stays the same. A password may be shared.
func standsForTokens(identity []byte) bool {
	for part := range bytes.SplitSeq(identity, []byte(";")) {
		if bytes.HasPrefix(part, []byte("jwt ")) || bytes.HasPrefix(part, []byte("forward_auth ")) {
			return true
		}
	}
	return false
}

// InScope reports whether the scope names a header.
func (rules *Rules) InScope(name []byte) bool {
	return slices.ContainsFunc(rules.Scope.Headers, func(header string) bool { return wire.SameVariable(name, header) })
}

// appendCookies takes them one by one, since HTTP/2 may spread them over fields.
func (rules *Rules) appendCookies(dst []Credential, list []byte, onlyScope bool) []Credential {
	for pair := range bytes.SplitSeq(list, []byte(";")) {
		name, value, _ := bytes.Cut(wire.Trim(pair), []byte("="))
		isOwn := slices.ContainsFunc(rules.AffinityCookies, func(own string) bool { return own == string(name) })
		inScope := len(name) > 0 && string(name) == rules.Scope.Cookie
		if inScope || !onlyScope && !isOwn && len(name)+len(value) > 0 {
			dst = append(dst, Credential{Cookie, name, value})
		}
	}
	return dst
}

func namesCredential(name []byte) bool {
	return holdsAny(name, credentialWords) && !holdsAny(name, otherWords) && !wire.HasPrefixFold(name, "sec-")
}

// holdsAny goes by each spelling that an endpoint may read as the same name, such as X_Api_Key.
func holdsAny(name []byte, words []string) bool {
	for _, word := range words {
		for rest := name; len(rest) >= len(word); rest = rest[1:] {
			if wire.SameVariable(rest[:len(word)], word) {
				return true
			}
		}
	}
	return false
}
