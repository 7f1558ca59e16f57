package translate

import (
	"regexp"
	"slices"
	"strings"
)

// ownName matches every annotation of gw, on any kind of object.
var ownName = regexp.MustCompile(`^(route|share-(host|auth)|dedicated|balance|hash-(header|cookie)|probe(-path|-interval)?|` +
	`retry-(attempts|on|non-idempotent)|signal(-path|-format|-max-batch|-gzip|-ttl|-linger)?)$`)

// guardNames are those whose near misses close a route.
var guardNames = []string{
	routeAnnotation, "auth-url", "auth-type", "auth-secret", "auth-tls-secret", "auth-tls-verify-client", "auth-tls-match-cn", "auth-snippet",
	"allowlist-source-range", "whitelist-source-range", "denylist-source-range", "configuration-snippet", "server-snippet",
	"enable-global-auth", "enable-modsecurity", "ssl-passthrough", "proxy-ssl-verify",
}

// isUnknownOwn reports whether a key has gw's prefix, and a name that gw lacks.
func isUnknownOwn(key string) bool {
	name, isOwn := strings.CutPrefix(key, ownPrefix)
	return isOwn && !ownName.MatchString(name)
}

// resemblesGuard reports whether a key is a guard's, but for slips in its prefix or its name.
func resemblesGuard(key string) bool {
	prefix, name, _ := strings.Cut(strings.ToLower(key), "/")
	if !isNear(prefix+"/", nginxPrefix, 2) && !isNear(prefix+"/", ownPrefix, 2) {
		return false
	}
	return slices.ContainsFunc(guardNames, func(guard string) bool { return isNear(name, guard, min(len(guard)/4, 2)) })
}

// isNear reports whether at most so many slips turn a into b. A slip adds, drops or changes a letter, or swaps two.
func isNear(a, b string, slips int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || slips == 0 {
		return len(a)+len(b) <= slips
	}
	isSwap := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return isSwap && isNear(a[2:], b[2:], slips-1) || isNear(a[1:], b[1:], slips-1) || isNear(a[1:], b, slips-1) || isNear(a, b[1:], slips-1)
}
