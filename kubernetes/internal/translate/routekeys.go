package translate

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gw/gw/config"
)

// maxSignalRequestBytes bounds a signal route's body, for twice of which the gateway keeps room.
const maxSignalRequestBytes = 32 << 20

var (
	// earlyKeys decide which routes an object becomes, so its template has them. The others are set on each finished route.
	earlyKeys = []string{"allow", "deny", "bearer", "basic", "jwt", "forward_auth", "hmac", "client_cert", "signal", "sink", "redirect", "respond"}
	// commandKeys are of use only where a pool gets the request.
	commandKeys = []string{
		"strip_prefix", "replace_prefix", "rewrite_path", "rewrite_location", "rewrite_host", "request_headers", "mirror", "mirrors", "cache", "idempotency",
	}
	splitKeys = []string{"sticky", "failover"}
)

// applyRouteAnnotation reads the route annotation into an object's template.
func (t *translator) applyRouteAnnotation(r *route, a *annotations) {
	text := r.from.object.GetAnnotations()[ownPrefix+routeAnnotation] // with its indentation
	if a.text(routeAnnotation) == "" {
		return
	}
	keys, faults := t.readRouteKeys(r.from, text)
	if len(faults) == 0 {
		faults = r.takeEarlyKeys(keys)
	}
	for _, fault := range faults { // what cannot be read may have been a guard
		r.failGuard(withCause(CauseAnnotation, fmt.Errorf("%s%s: %w", ownPrefix, routeAnnotation, fault)))
	}
}

func (r *route) takeEarlyKeys(keys *config.Route) (faults []error) {
	eachSetKey(&r.Route, keys, func(key string, own, stated reflect.Value) {
		switch {
		case !slices.Contains(earlyKeys, key):
		case own.IsZero():
			own.Set(stated)
		default:
			faults = append(faults, errors.New(key+": another annotation sets it too; keep one of them"))
		}
	})
	r.keys = keys
	return faults
}

// eachSetKey visits the keys that are set in from, with the same field of to.
func eachSetKey[T any](to, from *T, visit func(key string, own, stated reflect.Value)) {
	own, stated := reflect.ValueOf(to).Elem(), reflect.ValueOf(from).Elem()
	for i := range stated.NumField() {
		if !stated.Field(i).IsZero() {
			visit(stated.Type().Field(i).Tag.Get("key"), own.Field(i), stated.Field(i))
		}
	}
}

// needsBackend is false if the annotation says what the route does.
func (r *route) needsBackend() bool {
	return r.keys == nil || r.keys.Redirect == nil && r.keys.Respond == nil && r.keys.Sink == ""
}

// hasKeyGuard reports whether the route has a guard that only the annotation gives.
func (r *route) hasKeyGuard() bool {
	return r.Bearer != nil || r.JWT != nil || r.HMAC != nil || r.ClientCert != nil
}

// rewritesByKey reports whether the annotation changes the path.
func (r *route) rewritesByKey() bool {
	return r.keys != nil && (r.keys.StripPrefix || r.keys.ReplacePrefix != "" || r.keys.RewritePath != "")
}

// completeRoute gives a route the rest of its annotation's keys, and then the defaults for what is still unset.
func (t *translator) completeRoute(r *route) {
	if r.complete || r.fault != nil || r.guardFault || r.Handler != "" {
		return
	}
	r.complete = true
	if r.keys != nil {
		r.takeLateKeys()
	}
	if t.settings.Defaults != nil {
		r.takeDefaults(&t.settings.Defaults.Route)
	}
	if r.Signal != nil {
		r.MaxRequestBytes = min(r.MaxRequestBytes, maxSignalRequestBytes)
	}
}

func (r *route) takeLateKeys() {
	if r.from.kind == "Ingress" && r.isChallenge() {
		r.Bearer, r.JWT, r.HMAC, r.ClientCert = nil, nil, nil, nil
	}
	if r.Redirect != nil && r.keys.Redirect == nil { // the rule's own
		r.Respond, r.Signal, r.Sink = nil, nil, ""
	}
	if !r.needsBackend() {
		r.RequestHeaders, r.RewriteHost, r.RewritePath, r.ReplacePrefix = config.HeaderRules{}, "", "", ""
	}
	if (r.keys.StripPrefix || r.keys.ReplacePrefix != "") && r.PathRegex != "" && patternSyntax.MatchString(r.written) {
		r.fail(withCause(CauseAnnotation, errors.New("a pattern has no prefix to strip or replace; use rewrite-target")))
	}
	if r.rewritesByKey() {
		r.RewritePath, r.ReplacePrefix = "", ""
	}
	eachSetKey(&r.Route, r.keys, func(key string, own, stated reflect.Value) {
		if slices.Contains(earlyKeys, key) || !r.hasUseFor(key) {
			return
		}
		switch field := own.Addr().Interface().(type) {
		case *config.HeaderRules:
			*field = overrideHeaders(*field, stated.Interface().(config.HeaderRules))
		case **config.Mirror, *[]config.Mirror:
		default:
			own.Set(stated)
		}
	})
	if r.hasUseFor("mirrors") && len(r.keys.AllMirrors()) > 0 {
		r.Mirror, r.Mirrors = nil, slices.Concat(r.AllMirrors(), r.keys.AllMirrors())
	}
}

// hasUseFor is false where an object has routes of several kinds, and a key is for the others.
func (r *route) hasUseFor(key string) bool {
	switch {
	case slices.Contains(splitKeys, key):
		return len(r.Split) > 0
	case slices.Contains(commandKeys, key):
		return r.Redirect == nil && r.Respond == nil
	}
	return true
}

// overrideHeaders joins two sets of rules. A header that top sets or removes is not base's to edit.
func overrideHeaders(base, top config.HeaderRules) config.HeaderRules {
	taken := slices.Concat(top.Remove, slices.Collect(maps.Keys(top.Set)), slices.Collect(maps.Keys(top.Template)))
	isTaken := func(name string) bool { return hasHeaderName(taken, name) }
	join := func(base, top map[string]string) (joined map[string]string) {
		if len(base)+len(top) == 0 {
			return nil
		}
		joined = map[string]string{}
		for name, value := range base {
			if !isTaken(name) && !hasHeaderName(slices.Collect(maps.Keys(top)), name) {
				joined[name] = value
			}
		}
		maps.Copy(joined, top)
		return joined
	}
	return config.HeaderRules{
		Set: join(base.Set, top.Set), Add: join(base.Add, top.Add), Template: join(base.Template, top.Template),
		Remove: slices.Concat(slices.DeleteFunc(slices.Clone(base.Remove), isTaken), top.Remove),
	}
}

func hasHeaderName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}
