package configfile

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/suggest"
)

// blockKeys are the keys of one struct type.
type blockKeys struct {
	places []string // where the block occurs, such as pools.NAME.probe
	names  []string // in the struct's order
	fields map[string]reflect.StructField
}

var blocks = sync.OnceValue(func() map[reflect.Type]*blockKeys {
	all := map[reflect.Type]*blockKeys{}
	addBlocks(all, reflect.TypeFor[config.Config](), "")
	return all
})

// keysOf also takes a type that is no part of a config.
func keysOf(t reflect.Type) *blockKeys {
	if keys := blocks()[t]; keys != nil {
		return keys
	}
	own := map[reflect.Type]*blockKeys{}
	addBlocks(own, t, "")
	return own[t]
}

func addBlocks(all map[reflect.Type]*blockKeys, t reflect.Type, place string) {
	switch {
	case t.Kind() == reflect.Pointer:
		addBlocks(all, t.Elem(), place)
	case t.Kind() == reflect.Slice:
		addBlocks(all, t.Elem(), place+"[]")
	case t.Kind() == reflect.Map:
		addBlocks(all, t.Elem(), place+".NAME")
	case isBlock(t):
		keys := &blockKeys{fields: map[string]reflect.StructField{}}
		if all[t] != nil {
			keys.places = all[t].places
		}
		keys.places, all[t] = append(keys.places, place), keys
		for f := range t.Fields() {
			if name := f.Tag.Get("key"); name != "" {
				keys.names, keys.fields[name] = append(keys.names, name), f
				addBlocks(all, f.Type, join(place, name))
			}
		}
	}
}

// explain returns the key of this block that name probably stands for, if
// any, and the cause to report.
func (k *blockKeys) explain(name string) (meant, cause string) {
	meant, cause = suggest.Nearest(name, k.names), "unknown key"
	if meant != "" {
		cause += "; did you mean " + strconv.Quote(meant) + "?"
	}
	switch home, ok := k.nearestHome(name); {
	case meant != "":
	case ok && home == "":
		cause += " here; it belongs at the top level"
	case ok:
		cause += " here; it belongs under " + home
	default:
		cause += "; the keys here are " + strings.Join(k.names, ", ")
	}
	return meant, cause
}

// nearestHome returns the related place with such a key that is the fewest steps from this block.
func (k *blockKeys) nearestHome(name string) (home string, ok bool) {
	var homes []string
	for _, other := range blocks() {
		if _, has := other.fields[name]; has {
			homes = append(homes, other.places...)
		}
	}
	homes = slices.DeleteFunc(homes, func(home string) bool {
		return !slices.ContainsFunc(k.places, func(place string) bool { return related(place, home) })
	})
	if len(homes) == 0 {
		return "", false
	}
	slices.Sort(homes)
	return slices.MinFunc(homes, func(a, b string) int { return steps(k.places[0], a) - steps(k.places[0], b) }), true
}

// related reports whether a key could slip from home to place: by its
// indentation, or from a pool to the route that uses it.
func related(place, home string) bool {
	within := func(inner, outer string) bool { return outer == "" || strings.HasPrefix(inner+".", outer+".") }
	return within(place, home) || within(home, place) || place == "routes[]" && (home == "pools.NAME" || home == "pools.NAME.transport")
}

func steps(from, to string) int {
	isDot := func(c rune) bool { return c == '.' }
	a, b := strings.FieldsFunc(from, isDot), strings.FieldsFunc(to, isDot)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	return len(a) + len(b)
}

// shapeOf says how a map or a block is written.
func shapeOf(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Map:
		return "entries of the form name: value"
	case t == reflect.TypeFor[config.Retry]():
		return "until_call or a block such as {attempts: 3}"
	}
	return "a block of keys such as {" + keysOf(t).names[0] + ": ...}"
}
