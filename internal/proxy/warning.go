package proxy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/proxy/router"
)

func (r *Routes) label(index int) string {
	return fmt.Sprintf("route %q (%s)", r.routes[index].Config.Name, routeKey(index))
}

func (r *Routes) neverMatches(s router.Shadow) string {
	if s.Winner == router.NoWinner {
		return "can never match: path_regex sees the whole path, and starts with another one than path"
	}
	return "can never match: " + r.label(s.Winner) + " takes its requests"
}

// refuseUnreachableGuards makes a fault of each guarded route that can never match.
func (r *Routes) refuseUnreachableGuards(listeners []string, faults *action.Faults) {
	for _, s := range r.table.NeverMatching(listeners, true) {
		faults.Add(routeKey(s.Route), errors.New("has a guard, but "+r.neverMatches(s)))
	}
}

// Warnings returns those that show only when the routes are seen together. plain are the listeners without TLS.
func (r *Routes) Warnings(listeners, plain []string) (warnings []config.Warning) {
	for _, s := range r.table.NeverMatching(listeners, false) {
		warnings = append(warnings, config.Warning{Key: routeKey(s.Route), Cause: r.neverMatches(s)})
	}
	for _, s := range r.table.LosingRedirects(listeners, plain) {
		cause := r.label(s.Winner) + " takes requests from this redirect, because a host outranks a route without one; " +
			"repeat the redirect for that host and path, or give the two different listeners"
		warnings = append(warnings, config.Warning{Key: routeKey(s.Route) + ".redirect", Cause: cause})
	}
	for _, route := range r.routes {
		for _, w := range route.Chain.Warnings {
			warnings = append(warnings, config.Warning{Key: route.Key + "." + w.Key, Cause: w.Cause})
		}
	}
	return warnings
}

// InheritedGuards says, for people, what each route may inherit from each other one.
func (r *Routes) InheritedGuards() (lines []string) {
	inherited, unexamined := r.table.Inheritance(func(int) bool { return false })
	if r.passthrough != nil {
		maps.Copy(inherited, r.passthrough.Inheritance())
	}
	for _, i := range slices.Sorted(maps.Keys(inherited)) {
		for _, from := range inherited[i] {
			if names := r.inheritedNames(r.routes[i], from); len(names) > 0 {
				lines = append(lines, fmt.Sprintf("%s inherits %s from %s", r.label(i), strings.Join(names, ", "), r.label(from.Route)))
			}
		}
	}
	if len(unexamined) > 0 {
		lines = append(lines, fmt.Sprintf("%d more routes overlap too many others to list what they inherit; gw route shows it for a request", len(unexamined)))
	}
	return lines
}

// inheritedNames returns the keys of the guards that an heir gets from another route.
func (r *Routes) inheritedNames(heir *route, from router.Inherited) (names []string) {
	for _, step := range r.routes[from.Route].Chain.Steps {
		if step.Kind&from.Kinds != 0 && !slices.Contains(names, step.Name) && !slices.ContainsFunc(heir.Chain.Steps, step.Repeats) {
			names = append(names, step.Name)
		}
	}
	if from.Kinds&router.Refusal != 0 {
		names = append(names, "respond")
	}
	return names
}
