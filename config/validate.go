package config

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gw/gw/internal/suggest"
	"github.com/gw/gw/internal/units"
)

// Limits that are not a field's max tag.
const (
	maxListeners = 1024
	maxPools     = 20_000
	maxSinks     = 1024
	maxRoutes    = 100_000
	maxEndpoints = 10_000
	maxNameBytes = 4096
	maxPathBytes = 2048
	maxDuration  = 365 * 24 * time.Hour
	// maxHints bounds the searches for a near miss, each of which reads every name.
	maxHints = 100
)

// Validate judges c as it would be after SetDefaults, and leaves it unchanged.
// The error is an Errors with every fault. It reads no file that c names.
func (c *Config) Validate() error {
	kept := *c
	kept.Disposable = false
	_, err := kept.Complete(nil)
	return err
}

// validateSize refuses a config that is too large to look into.
func (c *Config) validateSize() error {
	var v validator
	if len(c.Include) > 0 {
		v.fail("include", "works only in a config file; in Go, add to Pools and Routes")
	}
	v.atMost("listeners", len(c.Listeners), maxListeners)
	v.atMost("pools", len(c.Pools), maxPools)
	v.atMost("sinks", len(c.Sinks), maxSinks)
	v.atMost("routes", len(c.Routes), maxRoutes)
	if v.faults != nil {
		return v.faults
	}
	return nil
}

// validate passes over the checks of one pool or route alone, if that is the same as before.
func (done *Completed) validate() error {
	c := done.Config
	v := validator{listenerNames: slices.Sorted(maps.Keys(c.Listeners)), poolNames: done.poolNames, sinkNames: slices.Sorted(maps.Keys(c.Sinks))}
	changedPools := slices.DeleteFunc(slices.Clone(done.poolNames), done.SamePool)

	v.changedRanges(done, changedPools)
	v.listeners(c)
	v.accessFields(c.Log)
	v.tracing(c.Tracing)
	for _, name := range changedPools {
		v.name("pools."+name, name)
		v.pool("pools."+name, c.Pools[name])
	}
	for _, name := range v.sinkNames {
		v.name("sinks."+name, name)
		v.sink("sinks."+name, c.Sinks[name])
	}
	v.routes(c.Routes, done.routes)
	v.tunnels(c, done.routes)
	v.awaits(c)
	v.store(c)
	v.signalNames(c.Routes)
	v.signalCopies(c.Routes)
	v.signalHashes(c)
	if v.faults != nil {
		return v.faults
	}
	return nil
}

// validator collects the faults of one config.
type validator struct {
	listenerNames, poolNames, sinkNames []string // sorted
	faults                              Errors
	regexSteps                          int      // of the routes so far
	namedPools                          []string // by the route that is being checked
}

func (v *validator) fail(key, format string, args ...any) {
	v.faults = append(v.faults, Error{Key: key, Cause: fmt.Sprintf(format, args...)})
}

func (v *validator) changedRanges(done *Completed, changedPools []string) {
	c, rest := done.Config, *done.Config
	rest.Pools, rest.Routes = nil, nil
	v.ranges("", reflect.ValueOf(&rest).Elem())
	for _, name := range changedPools {
		v.ranges("pools."+name, reflect.ValueOf(c.Pools[name]))
	}
	for i := range c.Routes {
		if !done.routes[i].same {
			v.ranges(item("routes", i), reflect.ValueOf(&c.Routes[i]).Elem())
		}
	}
}

// ranges checks what a field's type and tags say about its values.
func (v *validator) ranges(key string, value reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		for _, f := range fieldsOf(value.Type()) {
			if inner := reflect.Indirect(value.Field(f.index)); inner.IsValid() && !inner.IsZero() {
				key := strings.TrimPrefix(key+"."+f.key, ".")
				v.bounds(key, f, inner)
				v.ranges(key, inner)
			}
		}
	case reflect.Slice:
		for i := range value.Len() {
			v.ranges(item(key, i), value.Index(i))
		}
	case reflect.Map:
		names := value.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, name := range names {
			v.ranges(key+"."+name.String(), value.MapIndex(name))
		}
	}
}

func (v *validator) bounds(key string, f field, value reflect.Value) {
	switch {
	case f.enum != nil && !slices.Contains(f.enum, value.String()):
		v.fail(key, "%q is not one of %s%s", value.String(), strings.Join(f.enum, ", "), suggest.Hint(value.String(), f.enum))
	case value.CanFloat() && math.IsNaN(value.Float()):
		v.fail(key, "must be a number")
	case value.CanInt() && value.Int() < 0, value.CanFloat() && value.Float() < 0:
		v.fail(key, "must not be negative")
	case value.Type() == reflect.TypeFor[time.Duration]() && value.Int() > int64(maxDuration):
		v.fail(key, "must be at most 365 days")
	case !f.max.IsValid():
	case value.Type() == reflect.TypeFor[Size]() && value.Int() > f.max.Int():
		v.fail(key, "must be at most %s", units.FormatSize(f.max.Int()))
	case value.CanInt() && value.Int() > f.max.Int(), value.CanFloat() && value.Float() > f.max.Float():
		v.fail(key, "must be at most %v", f.max)
	}
}

func (v *validator) atMost(key string, n, limit int) {
	if n > limit {
		v.fail(key, "has %d entries; the limit is %d", n, limit)
	}
}

// atLeast refuses a period so short that it would keep a core busy.
func (v *validator) atLeast(key string, d, least time.Duration) {
	if 0 <= d && d < least {
		v.fail(key, "must be at least %s", least)
	}
}

// ordered refuses a first wait that is longer than the longest.
func (v *validator) ordered(key, first string, d time.Duration, longest string, limit time.Duration) {
	if d > limit {
		v.fail(key+"."+first, "is more than %s, which is %s; raise that too", longest, units.FormatDuration(limit))
	}
}

// unused refuses the named keys of block unless they are unset or at their default.
func unused[T any](v *validator, key string, block T, why string, names ...string) {
	value := reflect.ValueOf(block)
	for _, f := range fieldsOf(value.Type()) {
		if slices.Contains(names, f.key) && !isDefault(f, value.Field(f.index)) {
			v.fail(key+"."+f.key, "has no effect %s", why)
		}
	}
}

func isDefault(f field, value reflect.Value) bool {
	switch {
	case f.fallback.IsValid():
		return reflect.DeepEqual(value.Interface(), f.fallback.Interface())
	case value.Kind() == reflect.Struct:
		return !slices.ContainsFunc(fieldsOf(value.Type()), func(f field) bool { return !isDefault(f, value.Field(f.index)) })
	case value.Kind() == reflect.Slice, value.Kind() == reflect.Map:
		return value.Len() == 0
	}
	return value.IsZero()
}

func (v *validator) name(key, name string) {
	switch {
	case name == "":
		v.fail(key, "a name must not be empty")
	case len(name) > maxNameBytes:
		v.fail(key, "a name has at most %d bytes", maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		v.fail(key, "a name must be printable text")
	}
}

// refer checks that name is among the sorted names of a kind.
func (v *validator) refer(key, kind, name string, names []string) {
	if kind == "pool" {
		v.namedPools = append(v.namedPools, name)
	}
	if _, ok := slices.BinarySearch(names, name); ok {
		return
	}
	hint := ""
	if len(v.faults) < maxHints && len(name) <= maxNameBytes {
		hint = suggest.Hint(name, names)
	}
	v.fail(key, "there is no %s %q%s", kind, name, hint)
}

func (v *validator) statuses(key string, statuses []int, least int) {
	for i, status := range statuses {
		if status < least || status > 599 {
			v.fail(item(key, i), "must be a status from %d to 599", least)
		}
	}
}

func item(key string, i int) string { return key + "[" + strconv.Itoa(i) + "]" }
