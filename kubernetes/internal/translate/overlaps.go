package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// overlap is a host or a path with which one namespace takes requests from the wider routes of others.
type overlap struct {
	namespace string
	// gateways are those whose own rules let their routes share it.
	gateways []*servedGateway
	message  string
}

// reportOverlaps gives an Event to each object with a wildcard, or with no host, that loses requests to another namespace.
func (t *translator) reportOverlaps() {
	if !slices.ContainsFunc(t.routes, func(r *route) bool { return !isExact(r.Host) }) {
		return
	}
	// below has, for a host or for a path with no host, the newest overlap of each namespace.
	below, listed := map[string][]overlap{}, map[scope]bool{}
	add := func(wider string, o overlap) {
		if at := (scope{namespace: o.namespace, host: wider}); !listed[at] {
			listed[at] = true
			below[wider] = append(below[wider], o)
		}
	}
	for _, m := range slices.Backward(t.sortedMentions()) {
		h := t.hosts[m.host]
		if h == nil || strings.HasPrefix(h.name, portMark) {
			continue
		}
		message := fmt.Sprintf("not served on the hosts of other namespaces, such as %s of %s", h.name, h.owner)
		for _, wider := range hostAndWider(h.name)[1:] {
			add(wider, overlap{h.owner, h.gateways, message})
		}
	}
	for _, r := range slices.Backward(t.routes) {
		if r.Host != "" {
			continue
		}
		message := fmt.Sprintf("%s has %s with no host too, and may take its requests where a host has no owner", r.from, cmp.Or(r.written, r.Path))
		path := trimmed(r.Path) + "/"
		for i, c := range path {
			if c == '/' {
				add(path[:i+1], overlap{r.from.namespace(), []*servedGateway{r.gateway()}, message})
			}
		}
	}
	for _, r := range t.routes {
		gateway := r.gateway()
		report := func(overlaps []overlap) {
			i := slices.IndexFunc(overlaps, func(o overlap) bool {
				return o.namespace != r.from.namespace() && (gateway == nil || !slices.Contains(o.gateways, gateway))
			})
			if i >= 0 {
				t.report(r.from, Breaks, CauseHost, overlaps[i].message)
			}
		}
		report(below[r.Host])
		if r.Host == "" {
			report(below[trimmed(r.Path)+"/"])
		}
	}
}
