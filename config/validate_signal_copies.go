package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// signalCopies checks that also names signal routes, and leads none back to itself.
func (v *validator) signalCopies(routes []Route) {
	also := map[string][]string{}
	for i := range routes {
		if r := &routes[i]; r.Signal != nil {
			also[r.Name] = r.Signal.Also
		}
	}
	names, acyclic := slices.Sorted(maps.Keys(also)), map[string]bool{}
	for i := range routes {
		r, key := &routes[i], item("routes", i)
		if r.Internal {
			v.internalRoute(key, r)
		}
		if r.Signal == nil {
			continue
		}
		for j, name := range r.Signal.Also {
			v.refer(item(key+".signal.also", j), "signal route", name, names)
		}
		if cycle := findCycle(also, []string{r.Name}, acyclic); cycle != nil {
			v.fail(key+".signal.also", "copies would go round in a cycle: %s", strings.Join(cycle, " -> "))
			return
		}
	}
}

// findCycle returns path, made longer until it meets itself, or nil if it cannot.
func findCycle(also map[string][]string, path []string, acyclic map[string]bool) []string {
	last := path[len(path)-1]
	if acyclic[last] {
		return nil
	}
	for _, next := range also[last] {
		if slices.Contains(path, next) {
			return append(path, next)
		}
		if cycle := findCycle(also, append(path, next), acyclic); cycle != nil {
			return cycle
		}
	}
	acyclic[last] = true
	return nil
}

// internalRoute refuses every key that is about requests, since the route gets none.
func (v *validator) internalRoute(key string, r *Route) {
	if r.Signal == nil {
		v.fail(key+".internal", "needs signal: an internal route takes the copies of other signal routes")
		return
	}
	const why = "on an internal route, which takes no requests"
	var names []string
	for _, f := range fieldsOf(reflect.TypeFor[Route]()) {
		if !slices.Contains([]string{"name", "internal", "pool", "sink", "signal", "max_request_bytes"}, f.key) {
			names = append(names, f.key)
		}
	}
	unused(v, key, *r, why, names...)
	unused(v, key+".signal", *r.Signal, why, "unwrap", "reply")
	if r.MaxRequestBytes != defaultSignalRequestBytes {
		unused(v, key, *r, why, "max_request_bytes")
	}
}
