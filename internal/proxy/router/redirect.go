package router

import (
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

// Scheme returns the scheme that the client used: the one that a proxy's
// X-Forwarded-Proto gives, else that of the connection. fields must hold that
// header only if the proxy is trusted.
func Scheme(fields wire.Fields, tls bool) string {
	list, _ := fields.Get(wire.ForwardedProto)
	switch forwarded, _ := wire.CutItem(list); {
	case wire.EqualFold(forwarded, "http"), wire.EqualFold(forwarded, "ws"):
		return "http"
	case wire.EqualFold(forwarded, "https"), wire.EqualFold(forwarded, "wss"), tls:
		return "https"
	}
	return "http"
}

// selfRedirect is a redirect that would send some requests to their own URL.
type selfRedirect struct {
	scheme, host string // empty where the request's stays
	port         int
	// addsSlash is set if the route's own path is sent on to that path with a final slash.
	addsSlash bool
}

// newSelfRedirect returns nil if the redirect changes the URL of every request that r matches.
func newSelfRedirect(r *rule, redirect *config.Redirect) *selfRedirect {
	to, ok := redirect.Parts()
	if !ok {
		return nil
	}
	name, port := AppendName(nil, []byte(to.Host))
	s := &selfRedirect{scheme: to.Scheme, host: string(name), port: port}
	if s.host != "" && r.host != "" && r.host[0] != '*' && s.host != r.host {
		return nil
	}
	path := normalPath(to.Path)
	switch {
	case to.Path == "", path == r.path:
	case !r.exact && strings.TrimSuffix(path, "/") == r.path:
		s.addsSlash = true
	default:
		return nil
	}
	return s
}

// loops reports whether the request would be sent to its own URL. left is the
// length of its path after the route's.
func (s *selfRedirect) loops(q *query, left int) bool {
	if q.skipSelfRedirects {
		return true
	}
	scheme := Scheme(q.Fields, q.tls)
	if s.addsSlash && left == 0 || s.scheme != "" && s.scheme != scheme || s.host != "" && s.host != string(q.name) {
		return false
	}
	if s.host == "" && s.port == 0 {
		return true // the port stays too
	}
	return portOrDefault(s.port, scheme) == portOrDefault(q.port, scheme)
}

func portOrDefault(port int, scheme string) int {
	switch {
	case port != 0:
		return port
	case scheme == "https":
		return 443
	}
	return 80
}
