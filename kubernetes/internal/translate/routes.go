package translate

import (
	"errors"
	"fmt"
	"hash/fnv"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/gw/gw/config"
)

// route is a config.Route with its origin.
type route struct {
	config.Route
	from *source
	// listener is that of a Gateway. It is nil for an Ingress.
	listener *listener
	// written is an Ingress's path, and start the text, in lower case, that all matches begin with.
	written, start string
	// fault, if set, closes the route.
	fault error
	// guardFault is set if the route asks for a guard that it cannot have.
	guardFault bool
	// keys are those of the route annotation, or nil. complete is set once the route has them all, and the defaults.
	keys     *config.Route
	complete bool
}

// gateway returns that of the route's listener, or nil.
func (r *route) gateway() *servedGateway {
	if r.listener == nil {
		return nil
	}
	return r.listener.gateway
}

func (r *route) guarded() bool {
	refuses := r.Respond != nil && r.Respond.Status >= http.StatusBadRequest
	return refuses || r.guardFault || r.Allow != nil || r.Deny != nil || r.Basic != nil || r.ForwardAuth != nil || r.hasKeyGuard()
}

// fail closes the route, unless err is nil. Each fault is reported.
func (r *route) fail(err error) { r.fault = joinFaults(r.fault, err) }

func (r *route) failGuard(err error) {
	for _, fault := range eachFault(err) {
		r.fail(withCause(CauseGuard, fault))
		r.guardFault = true
	}
}

// exactLength ranks an exact path above every prefix and pattern.
const exactLength = 1 << 12

// priority ranks the routes at one host and path: by the length of the path as
// its object writes it, and then by rank, which is below 1<<12.
func priority(path string, exact bool, rank int) int {
	length := min(len(strings.TrimRight(path, "/"))+1, exactLength-1)
	if exact {
		length = exactLength
	}
	return length<<12 | rank
}

var errNoVolume = errors.New("a stored signal route needs a volume that outlives the pod: mount one and name it with --state-dir, or choose delivered or queued")

// add gives a route a name of its own and puts it in the config, closed if it has a fault.
func (t *translator) add(r route) {
	r.failGuard(t.passthroughFault(&r))
	t.completeRoute(&r)
	namespace := r.from.namespace()
	err := t.quotas.routes.takeMany(namespace, r.weight())
	// Guards, and the redirects to HTTPS before them, get half a share more.
	inReserve := (r.guarded() || r.Redirect != nil) && !t.isPastReserve(namespace)
	if err != nil && !inReserve {
		t.addEvent(r.from, reasonClosed, "not served: %v", err)
		if r.guarded() {
			t.loseGuard(r.from, r.Host)
		}
		return
	}
	t.name(&r)
	if r.Signal != nil && r.Signal.Ack == "stored" {
		r.fail(withCause(CauseVolume, t.stateFault()))
	}
	rejected := t.rejections[part{routePart, r.Name}]
	if rejected.level > 0 {
		r.fail(rejected.cause)
	}
	if r.fault == nil {
		r.from.open++
		t.routes = append(t.routes, &r)
		return
	}
	t.reportClosed(r.from, r.fault)
	if t.settings.checker != nil && rejected.level == 0 && r.Kind() != "" {
		t.routes = append(t.routes, &r) // so that gw finds its other faults too
		return
	}
	if rejected.level == 0 {
		t.reportClosed(r.from, t.faultsOfKeys(r.Route))
	}
	if rejected.level == leftOut || rejected.level == closedByPrefix && !r.guarded() {
		return
	}
	r.close()
	if rejected.level == closedByPrefix {
		// Without the route, a shorter one would take its requests with no guard.
		r.Path, r.Exact = plainSegments.FindString(r.Path+"/"), false
		r.Methods, r.Headers, r.Query, r.Cookies = nil, nil, nil, nil
		if r.PathRegex != "" && r.from.kind == "Ingress" {
			r.PathRegex = "^/" // so that it still outranks the paths that its pattern would
		} else {
			r.PathRegex, r.Priority = "", priority(r.Path, false, 0)
		}
	}
	t.routes = append(t.routes, &r)
}

// isPastReserve reports whether a namespace has no room even for a guard.
func (t *translator) isPastReserve(namespace string) bool {
	return t.quotas.routes.asked[namespace] > t.quotas.routes.share*3/2
}

// loseGuard takes a namespace's routes off a host, for a guard that does not fit.
func (t *translator) loseGuard(from *source, host string) {
	t.report(from, Closed, CauseLimit, "closed: no route of this namespace serves the hosts of a guard that does not fit")
	t.unguarded[scope{namespace: from.namespace(), host: host}] = true
}

// finishRoutes keeps each route to its tenant, and off the hosts where it could take the requests of a lost guard.
func (t *translator) finishRoutes() []config.Route {
	for lost := range t.unguarded {
		if h := t.hosts[lost.host]; h != nil {
			h.closedTo = append(h.closedTo, lost.namespace)
		}
	}
	hosts, kept := t.hosts, slices.DeleteFunc(t.routes, t.hasLostGuard)
	hasGuards := slices.ContainsFunc(kept, func(r *route) bool { return r.guarded() || r.RateLimit != nil })
	routes := make([]config.Route, 0, len(kept))
	t.Origins = make([]Origin, 0, len(kept))
	for _, r := range kept {
		t.Origins = append(t.Origins, r.origin())
		s := scope{r.from.namespace(), r.Host, r.listener}
		routes = append(routes, r.Route) // r may be a shard's, and stays as it is
		finished := &routes[len(routes)-1]
		finished.Tenant = s.namespace
		if hasGuards && r.from.kind == "Ingress" {
			finished.ExemptFrom = func(guard int, rewritten bool) bool { return r.isExemptFrom(kept[guard], rewritten) }
		}
		if !isExact(r.Host) {
			finished.MatchHost = func(host []byte) bool { return hosts.reaches(s, host) }
		}
	}
	return routes
}

func (t *translator) hasLostGuard(r *route) bool {
	isLost := func(host string) bool { return t.unguarded[scope{namespace: r.from.namespace(), host: host}] }
	return len(t.unguarded) > 0 && slices.ContainsFunc(hostAndWider(r.Host), isLost)
}

// stateFault says why no signal can be stored.
func (t *translator) stateFault() error {
	if t.Config.StateDir == "" {
		return errNoVolume
	}
	if rejected := t.rejections[part{kind: statePart}]; rejected.level > 0 {
		return fmt.Errorf("--state-dir: %w", rejected.cause)
	}
	return nil
}

// plainSegments finds the start of a path that gw is sure to take.
var plainSegments = regexp.MustCompile(`^/([\w~-][\w.~-]*/)*`)

// close keeps what the route matches, and has it refuse all of that.
func (r *route) close() {
	r.guardFault = r.guarded()
	r.Route = config.Route{
		Name: r.Name, Listeners: r.Listeners, Host: r.Host, Path: r.Path, Exact: r.Exact, PathRegex: r.PathRegex,
		Methods: r.Methods, Headers: r.Headers, Query: r.Query, Cookies: r.Cookies, Priority: r.Priority,
	}
	status, handler := http.StatusServiceUnavailable, unavailableHandler
	if r.from.kind == "HTTPRoute" {
		status, handler = http.StatusInternalServerError, invalidHandler
	}
	// gw takes a fixed refusal for a guard, and keeps other routes off its path.
	// A handler is none, so a route that is merely broken costs no other.
	if r.guardFault {
		r.Respond = &config.Respond{Status: status, Body: closedBody}
	} else {
		r.Handler = handler
	}
}

// name depends on the route's own object alone, so its counters, limits and spool outlive changes to others.
func (t *translator) name(r *route) {
	name := r.from.String() + " " + r.Host + r.Name
	if len(name) > 1000 {
		name = shortName(name[:900], name)
	}
	name = strings.Map(printable, name)
	t.routeNames[name]++
	if n := t.routeNames[name]; n > 1 {
		name += fmt.Sprintf(" #%d", n)
	}
	if r.Signal != nil {
		readable := r.from.namespace() + "_" + r.from.object.GetName()
		name = shortName(readable[:min(len(readable), 47)], name)
	}
	r.Name = name
}

func printable(r rune) rune {
	if r < ' ' || r > '~' {
		return '?'
	}
	return r
}

func shortName(readable, whole string) string {
	sum := fnv.New64a()
	sum.Write([]byte(whole))
	return fmt.Sprintf("%s_%016x", readable, sum.Sum64())
}
