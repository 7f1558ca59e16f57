package translate

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gw/gw/config"
)

// rejections holds the parts of a config that gw has refused, so that the next
// translation can close them and serve the rest.
type rejections map[part]rejection

type part struct{ kind, name string }

// The kinds of part, as a fault's key begins.
const (
	routePart    = "routes"
	poolPart     = "pools"
	listenerPart = "listeners"
	statePart    = "state_dir"
)

type rejection struct {
	cause error
	// level rises each time that gw refuses what took the part's place.
	level int
}

// What takes the place of a rejected route.
const (
	closedInPlace = iota + 1
	closedByPrefix
	leftOut
)

// add records the faults that gw found in cfg. It reports false if none of them is an object's.
func (all rejections) add(cfg *config.Config, err error) (added bool) {
	faults, _ := errors.AsType[config.Errors](err)
	levelBefore := map[part]int{}
	for _, fault := range faults {
		p, key, found := partOf(cfg, fault.Key)
		r := all[p]
		if !found || r.level >= leftOut {
			continue
		}
		if _, seen := levelBefore[p]; !seen {
			levelBefore[p], added = r.level, true
			r.level++
		}
		if levelBefore[p] == 0 { // later faults are those of what took its place
			r.cause = joinFaults(r.cause, config.Error{Key: key, Cause: fault.Cause})
		}
		if slices.Contains([]string{"path", "path_regex"}, key) {
			r.level = max(r.level, closedByPrefix)
		}
		all[p] = r
	}
	return added
}

// faultsOfKeys returns what gw would find in a route that is closed already, and so is never offered to it.
func (t *translator) faultsOfKeys(r config.Route) (all error) {
	if r.Passthrough {
		return nil
	}
	if r.Kind() == "" {
		r.Pool = "missing"
	}
	cfg := t.settings.Base
	cfg.Listeners, cfg.Routes = map[string]config.Listener{httpListener: t.settings.HTTP}, []config.Route{r}
	faults, _ := errors.AsType[config.Errors](cfg.Validate())
	for _, fault := range faults {
		p, key, found := partOf(&cfg, fault.Key)
		isReference := strings.HasSuffix(key, "pool") || strings.HasPrefix(key, "listeners")
		if found && p.kind == routePart && key != "" && !isReference {
			all = joinFaults(all, config.Error{Key: key, Cause: fault.Cause})
		}
	}
	return all
}

// partOf splits a key such as routes[2].cors.origins into its part and the rest.
func partOf(cfg *config.Config, key string) (p part, rest string, found bool) {
	if rest, ok := strings.CutPrefix(key, routePart+"["); ok {
		number, rest, _ := strings.Cut(rest, "]")
		index, err := strconv.Atoi(number)
		if err != nil {
			return p, "", false
		}
		return part{routePart, cfg.Routes[index].Name}, strings.TrimPrefix(rest, "."), true
	}
	// The names of pools and listeners have no dot.
	kind, rest, _ := strings.Cut(key, ".")
	name, rest, _ := strings.Cut(rest, ".")
	found = kind == statePart || kind == poolPart && name != "" || kind == listenerPart && strings.HasPrefix(name, portPrefix)
	return part{kind, name}, rest, found
}
