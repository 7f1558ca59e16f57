package proxy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gw/gw/config"
)

// routeIdentities returns what makes each route the same one after a reload.
// That is its name if the config gave one. A generated name depends on the
// route's place in the list, so there it is what the route matches.
func routeIdentities(routes []config.Route) []string {
	identities, repeats := make([]string, len(routes)), map[string]int{}
	for i := range routes {
		r := &routes[i]
		if base := defaultName(r); r.Name != base && !strings.HasPrefix(r.Name, base+"#") {
			identities[i] = "name " + r.Name
			continue
		}
		match := fmt.Sprintf("match %q %q %q %t %q %q %q %q %q ", slices.Sorted(slices.Values(r.AllHosts())), r.Path, r.PathRegex, r.Exact,
			slices.Sorted(slices.Values(r.Methods)), r.Headers, r.Query, r.Cookies, slices.Sorted(slices.Values(r.Listeners)))
		repeats[match]++
		identities[i] = match + strconv.Itoa(repeats[match])
	}
	return identities
}

func defaultName(r *config.Route) string {
	if hosts := r.AllHosts(); len(hosts) > 0 {
		return hosts[0] + r.Path
	}
	return r.Path
}

// partName names a part that belongs to a route and shows labels. A part cannot
// change its labels, so it starts anew when a generated name moves to another route.
func partName(identity string, labels ...string) string {
	return fmt.Sprintf("%s %q", identity, labels)
}
