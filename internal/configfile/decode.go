package configfile

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/yamltext"
)

// decoder fills a config from a tree by the key tags.
type decoder struct {
	opts      Options
	path, dir string
	lines     map[string]int  // by key
	unread    map[string]bool // keys whose value could not be read
	faults    config.Errors
}

func (d *decoder) report(line int, key, cause string) {
	if len(d.faults) <= maxFaults {
		d.faults = append(d.faults, config.Error{File: d.path, Line: line, Key: key, Cause: cause})
	}
}

func (d *decoder) fail(key, format string, args ...any) {
	d.unread[key] = true
	d.report(d.line(key), key, fmt.Sprintf(format, args...))
}

func join(key, name string) string {
	if key == "" {
		return name
	}
	return key + "." + name
}

// isBlock reports whether a t is written as a block of keys.
func isBlock(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[netip.Prefix]()
}

func (d *decoder) value(key string, n *node, v reflect.Value, tag reflect.StructTag) {
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(key, n, v.Elem(), "")
	case v.Kind() == reflect.Slice:
		d.list(key, n, v, tag)
	case v.Kind() != reflect.Map && !isBlock(v.Type()):
		d.scalar(key, n, v, tag)
	case n.kind == blank:
	case n.kind == scalar && v.Type() == reflect.TypeFor[config.Endpoint]():
		d.scalar(key, n, v.FieldByName("Address"), "")
	case v.Type() == reflect.TypeFor[config.Retry]() && d.saysUntilCall(n):
		v.FieldByName("UntilCall").SetBool(true)
	case strings.Contains(n.text, ":\u00a0"):
		d.fail(key, "%s", yamltext.NoBreakSpace)
	case n.kind != mapping:
		d.fail(key, "expected %s, found %s", shapeOf(v.Type()), n.kind)
	case v.Kind() == reflect.Map:
		d.named(key, n, v)
	default:
		d.block(key, n, v)
	}
}

func (d *decoder) list(key string, n *node, v reflect.Value, tag reflect.StructTag) {
	items := n.items
	switch {
	case n.kind == scalar:
		items = []*node{n}
	case n.kind == mapping:
		d.fail(key, "expected a list, found %s; start each item with a dash", n.kind)
		return
	case n.kind == blank && tag.Get("default") != "":
		d.fail(key, "has no value; write [] for none, or leave it out for %s", tag.Get("default"))
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		at := key + "[" + strconv.Itoa(i) + "]"
		d.lines[at] = item.line
		if item.kind == blank || item.kind == null {
			d.fail(at, "has no value")
			continue
		}
		d.value(at, item, v.Index(i), "")
	}
}

// distinct returns the entries of a mapping, and reports and leaves out repeats.
func (d *decoder) distinct(key string, n *node) []entry {
	first := make(map[string]int, len(n.entries))
	entries := make([]entry, 0, len(n.entries))
	for _, e := range n.entries {
		if line, ok := first[e.name]; ok {
			d.report(e.line, join(key, e.name), fmt.Sprintf("is already set on line %d", line))
			continue
		}
		first[e.name], d.lines[join(key, e.name)] = e.line, e.line
		entries = append(entries, e)
	}
	return entries
}

// named fills a map, whose keys are the user's own names.
func (d *decoder) named(key string, n *node, v reflect.Value) {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.entries)))
	for _, e := range d.distinct(key, n) {
		value := reflect.New(v.Type().Elem()).Elem()
		d.value(join(key, e.name), e.value, value, "")
		v.SetMapIndex(reflect.ValueOf(e.name), value)
	}
}

func (d *decoder) block(key string, n *node, v reflect.Value) {
	keys := blocks()[v.Type()]
	untilCall := false
	for _, e := range d.distinct(key, n) {
		f, known := keys.fields[e.name]
		switch {
		case key == "" && (strings.HasPrefix(e.name, "x-") || e.name == "$schema"):
			// A home for anchors, and an editor's pointer to the schema.
		case !known:
			d.unknown(key, n, e, v)
		case e.value.kind == null:
		case e.name == "attempts" && v.Type() == reflect.TypeFor[config.Retry]() && d.saysUntilCall(e.value):
			untilCall = true
		default:
			d.value(join(key, e.name), e.value, v.FieldByIndex(f.Index), f.Tag)
		}
	}
	if untilCall {
		v.FieldByName("UntilCall").SetBool(true)
	}
}

func (d *decoder) saysUntilCall(n *node) bool {
	text, _ := expand(n.text, d.opts.LookupEnv)
	return n.kind == scalar && strings.EqualFold(text, "until_call")
}

// unknown reports a key that v lacks. The value of a misspelt key is read as
// the key that was meant, so that one slip makes one fault.
func (d *decoder) unknown(key string, n *node, e entry, v reflect.Value) {
	if len(d.faults) > maxFaults {
		return
	}
	keys := blocks()[v.Type()]
	meant, cause := keys.explain(e.name)
	d.report(e.line, join(key, e.name), cause)
	if meant == "" || slices.ContainsFunc(n.entries, func(e entry) bool { return e.name == meant }) {
		return
	}
	f, before := keys.fields[meant], len(d.faults)
	d.value(join(key, meant), e.value, v.FieldByIndex(f.Index), f.Tag)
	d.faults, d.unread[join(key, meant)] = d.faults[:before], true
}
