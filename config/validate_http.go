package config

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
)

func (v *validator) token(key, kind, text string) {
	if !wire.ValidName([]byte(text)) {
		v.fail(key, "%q is not a %s", text, kind)
	}
}

func (v *validator) tokens(key, kind string, texts []string) {
	for i, text := range texts {
		v.token(item(key, i), kind, text)
	}
}

// headerValue never quotes the value, which may be a secret.
func (v *validator) headerValue(key, value string) {
	switch {
	case !wire.ValidValue([]byte(value)):
		v.fail(key, "a header value must not hold a line break or another control character")
	case strings.Trim(value, " \t") != value:
		// RFC 9113, section 8.2.1: such a field makes an HTTP/2 message malformed.
		v.fail(key, "a header value must not start or end with a space")
	}
}

func (v *validator) headers(key string, headers map[string]string) {
	for _, name := range v.distinctHeaders(key, headers) {
		v.token(key+"."+name, "header name", name)
		v.headerValue(key+"."+name, headers[name])
	}
}

// distinctHeaders returns the names in order, and refuses those that differ only in letter case.
func (v *validator) distinctHeaders(key string, headers map[string]string) []string {
	names, seen := slices.Sorted(maps.Keys(headers)), map[string]string{}
	for _, name := range names {
		if other, ok := seen[strings.ToLower(name)]; ok {
			v.fail(key+"."+name, "is the same header as %s", other)
		}
		seen[strings.ToLower(name)] = name
	}
	return names
}

// matchedHeaders checks a route's conditions. Hop-by-hop fields are gone before
// matching (RFC 9110, section 7.6.1), but for Upgrade, which the router is told.
func (v *validator) matchedHeaders(key string, headers map[string]string) {
	v.headers(key, headers)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch at, kind := key+"."+name, wire.KindOf([]byte(name)); {
		case kind == wire.Host:
			v.fail(at, "Host cannot be matched here; use the route's host key")
		case kind == wire.Connection:
			v.fail(at, "%s is removed before matching; for WebSockets, match Upgrade: websocket", name)
		case kind.HopByHop() && kind != wire.Upgrade:
			v.fail(at, "%s is removed before matching; match the path, the method or another header, such as Content-Type", name)
		}
	}
}

// sentHeaders checks headers that gw puts in a message. forHost says what to do about Host.
func (v *validator) sentHeaders(key string, headers map[string]string, forHost string) {
	v.headers(key, headers)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		v.editable(key+"."+name, name, forHost)
	}
}

// editable refuses the fields that frame a message or belong to one connection.
func (v *validator) editable(key, name, forHost string) {
	switch kind := wire.KindOf([]byte(name)); {
	case kind == wire.Host:
		v.fail(key, "Host cannot be changed here; %s", forHost)
	case kind.HopByHop(), kind == wire.ContentLength, kind == wire.Trailer, kind == wire.Expect:
		v.fail(key, "%s cannot be changed: gw sets it for each connection", name)
	}
}

func (v *validator) headerRules(key string, rules HeaderRules, forHost string) {
	v.sentHeaders(key+".set", rules.Set, forHost)
	v.sentHeaders(key+".add", rules.Add, forHost)
	v.sentHeaders(key+".template", rules.Template, forHost)
	for i, name := range rules.Remove {
		v.token(item(key+".remove", i), "header name", name)
		v.editable(item(key+".remove", i), name, forHost)
	}
}

// target checks a path, with a query if wanted, that goes into a request line as it is.
func (v *validator) target(key, target string) bool {
	path, _, _ := strings.Cut(target, "?")
	_, escapeErr := url.PathUnescape(path)
	switch {
	case !strings.HasPrefix(target, "/"):
		v.fail(key, "must start with /")
	case len(target) > maxPathBytes:
		v.fail(key, "must be at most %d bytes", maxPathBytes)
	case strings.ContainsFunc(target, func(c rune) bool { return c <= ' ' || c > '~' || c == '#' }):
		v.fail(key, "must be percent-encoded: write a space as %%20, # as %%23 and é as %%C3%%A9")
	case escapeErr != nil:
		v.fail(key, "has a %% without two hex digits; write a percent sign as %%25")
	default:
		return true
	}
	return false
}

// path checks a target that has no query and is in normal form.
func (v *validator) path(key, path string) bool {
	switch {
	case !v.target(key, path):
	case strings.Contains(path, "?"):
		v.fail(key, "must not have a query")
	case strings.Contains(path, "//"), strings.Contains(path, `\`), strings.Contains(path+"/", "/./"), strings.Contains(path+"/", "/../"):
		v.fail(key, `must not have //, \ or a . or .. segment`)
	default:
		return true
	}
	return false
}

// authority checks a host, with or without a port, unless it is unset.
func (v *validator) authority(key, text string) {
	switch host, port, err := netaddr.SplitHost(text); {
	case text == "":
	case err != nil:
		v.fail(key, "%v", err)
	case host == "" || port == 0:
		v.fail(key, "%q is not a host or host:port", text)
	}
}

func (v *validator) hostPort(key, text string) {
	switch host, port, err := netaddr.SplitHost(text); {
	case err != nil:
		v.fail(key, "%v", err)
	case host == "" || port <= 0:
		v.fail(key, "%q is not host:port", text)
	}
}
