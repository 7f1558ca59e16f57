package config

import (
	"maps"
	"reflect"
	"slices"
)

// Completed is a valid config with its defaults, and how it differs from the one before it.
type Completed struct {
	// Config shares memory with the configs before and after it, and must not be changed.
	Config *Config

	rest         string // the fingerprint of all but the pools and routes
	pools        map[string]poolRecord
	poolNames    []string // sorted
	routes       []routeRecord
	routeIndexes map[string]int // by fingerprint
}

type poolRecord struct {
	fingerprint string // as it was given
	same        bool
}

type routeRecord struct {
	fingerprint string // as it was given
	// former is its index in the config before, if it is the same.
	former int
	same   bool

	// What its checks have found.
	pools      []string
	regexSteps int
}

// Complete is Clone, SetDefaults and Validate in one. last is nil, or the result for an earlier
// config. Then only the pools and routes that differ from those are copied and judged.
func (c *Config) Complete(last *Completed) (*Completed, error) {
	if err := c.validateSize(); err != nil {
		return nil, err
	}
	next := &Completed{rest: c.fingerprintOfRest()}
	if last == nil || last.rest != next.rest {
		last = &Completed{Config: new(Config)}
	}
	changed := *c
	changed.Disposable = false
	changed.Pools, changed.Routes = next.comparePools(c.Pools, last), next.compareRoutes(c.Routes, last)
	next.Config = copier{texts: map[uintptr]reflect.Value{}}.clone(&changed)
	next.Config.setOwnDefaults()
	next.addSamePools(c, last)
	next.addSameRoutes(c, last)
	if err := next.validate(); err != nil {
		return nil, err
	}
	return next, nil
}

// PoolNames returns those of Config, sorted. The list must not be changed.
func (c *Completed) PoolNames() []string { return c.poolNames }

// SamePool reports whether a pool is as in the config before, and so is all that is no pool, route or certificate.
func (c *Completed) SamePool(name string) bool { return c.pools[name].same }

// SameRoute is SamePool for a route with the pools that it names. former is its index in the
// config before. Its functions, which cannot be compared, may differ.
func (c *Completed) SameRoute(index int) (former int, same bool) {
	return c.routes[index].former, c.routes[index].same
}

// fingerprintOfRest leaves out the lists of certificates, which come and go with the routes of their hosts.
func (c *Config) fingerprintOfRest() string {
	rest := *c
	rest.Pools, rest.Routes, rest.Listeners, rest.Disposable = nil, nil, maps.Clone(c.Listeners), false
	for name, l := range rest.Listeners {
		if l.TLS != nil {
			l.TLS = new(*l.TLS)
			l.TLS.Certificates = nil
			rest.Listeners[name] = l
		}
	}
	return string(appendFingerprint(nil, reflect.ValueOf(&rest)))
}

// comparePools records each pool, and returns those that last does not have.
func (c *Completed) comparePools(given map[string]Pool, last *Completed) (changed map[string]Pool) {
	c.pools = make(map[string]poolRecord, len(given))
	if given != nil {
		changed = map[string]Pool{}
	}
	var fingerprint []byte
	var name string
	var pool Pool // one for all, since reflection moves it to the heap
	for name, pool = range given {
		fingerprint = appendFingerprint(fingerprint[:0], reflect.ValueOf(&pool))
		if known := last.pools[name].fingerprint; known == string(fingerprint) {
			c.pools[name] = poolRecord{fingerprint: known, same: true}
		} else {
			c.pools[name], changed[name] = poolRecord{fingerprint: string(fingerprint)}, pool
		}
	}
	return changed
}

// compareRoutes is comparePools for routes, and follows it.
func (c *Completed) compareRoutes(given []Route, last *Completed) (changed []Route) {
	c.routes, c.routeIndexes = make([]routeRecord, len(given)), make(map[string]int, len(given))
	if added := len(given) - len(last.routes); added > 0 {
		changed = make([]Route, 0, added)
	}
	hasChanged := func(pool string) bool { return !c.SamePool(pool) }
	var fingerprint []byte
	for i := range given {
		fingerprint = appendFingerprint(fingerprint[:0], reflect.ValueOf(&given[i]))
		record := &c.routes[i]
		if former, known := last.routeIndexes[string(fingerprint)]; known && !slices.ContainsFunc(last.routes[former].pools, hasChanged) {
			*record = last.routes[former]
			record.former, record.same = former, true
		} else {
			record.fingerprint, changed = string(fingerprint), append(changed, given[i])
		}
		c.routeIndexes[record.fingerprint] = i
	}
	return changed
}

// addSamePools joins those of last to the changed ones.
func (c *Completed) addSamePools(given *Config, last *Completed) {
	changed := c.Config.Pools
	if len(changed) == len(c.pools) {
		c.poolNames = slices.Sorted(maps.Keys(changed))
		return
	}
	c.Config.Pools, c.poolNames = given.Pools, make([]string, 0, len(c.pools))
	if !given.Disposable {
		c.Config.Pools = make(map[string]Pool, len(c.pools))
	}
	maps.Copy(c.Config.Pools, changed)
	added := slices.Sorted(maps.Keys(changed))
	for _, name := range last.poolNames {
		if !c.SamePool(name) {
			continue
		}
		before, _ := slices.BinarySearch(added, name)
		c.poolNames, added = append(append(c.poolNames, added[:before]...), name), added[before:]
		c.Config.Pools[name] = last.Config.Pools[name]
	}
	c.poolNames = append(c.poolNames, added...)
}

// addSameRoutes puts those of last among the changed ones, and names them all.
func (c *Completed) addSameRoutes(given *Config, last *Completed) {
	changed := c.Config.Routes
	if len(changed) == len(given.Routes) {
		nameRoutes(changed)
		return
	}
	routes := given.Routes
	if !given.Disposable {
		routes = slices.Clone(routes)
	}
	for i, record := range c.routes {
		if !record.same {
			routes[i], changed = changed[0], changed[1:]
			continue
		}
		r := &routes[i]
		name, matchHost, exemptFrom := r.Name, r.MatchHost, r.ExemptFrom
		*r = last.Config.Routes[record.former]
		r.Name, r.MatchHost, r.ExemptFrom = name, matchHost, exemptFrom
	}
	nameRoutes(routes)
	for i := range c.routes {
		record := &c.routes[i]
		record.same = record.same && routes[i].Name == last.Config.Routes[record.former].Name
	}
	c.Config.Routes = routes
}
