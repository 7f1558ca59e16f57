package config

import (
	"regexp"
	"strings"
)

// signalRouteName is safe as a file name on every system.
var signalRouteName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// signalNames checks the names that queues and stored signals go by.
func (v *validator) signalNames(routes []Route) {
	byLowerName := map[string]int{}
	for i := range routes {
		if routes[i].Signal == nil {
			continue
		}
		key, name := item("routes", i)+".name", routes[i].Name
		first, taken := byLowerName[strings.ToLower(name)]
		switch {
		case name == "":
			v.fail(key, "is required on a signal route, whose queued signals follow the name through a reload; add one such as name: events")
		case !signalRouteName.MatchString(name):
			v.fail(key, `on a signal route it names files, so it is 1 to 64 ASCII letters, digits, ".", "_" and "-", and starts with a letter or digit`)
		case !taken:
			byLowerName[strings.ToLower(name)] = i
		case routes[first].Name != name:
			v.fail(key, "%q differs from the name of routes[%d] only in letter case, which some file systems ignore; rename one", name, first)
		}
	}
}

// signalHashes refuses a pool that promises one endpoint for each client, but
// gets only batches, which mix clients.
func (v *validator) signalHashes(c *Config) {
	hasSignals := false
	for i := range c.Routes {
		hasSignals = hasSignals || c.Routes[i].Signal != nil
	}
	if !hasSignals {
		return
	}
	settled := map[string]bool{} // has commands, or has its fault
	for i := range c.Routes {
		if r := &c.Routes[i]; r.Signal == nil {
			settled[r.Pool], settled[r.fallbackPool()] = true, true
			for _, m := range r.AllMirrors() {
				settled[m.Pool] = true
			}
			for _, share := range r.Split {
				settled[share.Pool] = true
			}
		}
	}
	for i := range c.Routes {
		name := c.Routes[i].Pool
		if settled[name] || c.Pools[name].Balance != "hash" {
			continue
		}
		settled[name] = true
		v.fail("pools."+name+".balance", "hash has no effect on signals, and no command route uses this pool; "+
			"routes[%d] would spread its signals at random. Remove balance and hash", i)
	}
}
