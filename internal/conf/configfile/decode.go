package configfile

import (
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/conf/yamltext"
)

// decoder fills a config from a tree by the key tags.
type decoder struct {
	opts      Options
	sources   map[string]string            // the absolute path of each file, by the path that faults show
	positions map[string]yamltext.Position // by key
	unread    map[string]bool              // keys whose value could not be read
	faults    config.Errors

	references    references
	skipVariables bool // leave each value that has a variable unset
}

func newDecoder(sources map[string]string, root *yamltext.Node, opts Options) *decoder {
	return &decoder{opts: opts, sources: sources, positions: map[string]yamltext.Position{"": root.Position}, unread: map[string]bool{}, references: references{}}
}

func (d *decoder) report(at yamltext.Position, key, cause string) {
	if len(d.faults) <= maxFaults {
		d.faults = append(d.faults, config.Error{File: at.File, Line: at.Line, Key: key, Cause: cause})
	}
}

func (d *decoder) reportRepeat(at yamltext.Position, key string, first yamltext.Position) {
	cause := fmt.Sprintf("is already set on line %d", first.Line)
	if first.File != at.File {
		cause += " of " + first.File
	}
	d.report(at, key, cause)
}

func (d *decoder) fail(key, format string, args ...any) {
	d.unread[key] = true
	d.report(d.position(key), key, fmt.Sprintf(format, args...))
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

func (d *decoder) value(key string, n *yamltext.Node, v reflect.Value, tag reflect.StructTag) {
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(key, n, v.Elem(), "")
	case v.Kind() == reflect.Slice:
		d.list(key, n, v, tag)
	case v.Kind() != reflect.Map && !isBlock(v.Type()):
		d.scalar(key, n, v, tag)
	case n.Kind == yamltext.Blank:
	case n.Kind == yamltext.Scalar && v.Type() == reflect.TypeFor[config.Endpoint]():
		d.scalar(key, n, v.FieldByName("Address"), "")
	case v.Type() == reflect.TypeFor[config.Retry]() && d.saysUntilCall(n):
		v.FieldByName("UntilCall").SetBool(true)
	case strings.Contains(n.Text, ":\u00a0"):
		d.fail(key, "%s", yamltext.NoBreakSpace)
	case n.Kind != yamltext.Mapping:
		d.fail(key, "expected %s, found %s", shapeOf(v.Type()), n.Kind)
	case v.Kind() == reflect.Map:
		d.named(key, n, v, tag)
	default:
		d.block(key, n, v)
	}
}

func (d *decoder) list(key string, n *yamltext.Node, v reflect.Value, tag reflect.StructTag) {
	items := n.Items
	switch {
	case n.Kind == yamltext.Scalar:
		items = []*yamltext.Node{n}
	case n.Kind == yamltext.Mapping:
		d.fail(key, "expected a list, found %s; start each item with a dash", n.Kind)
		return
	case n.Kind == yamltext.Blank && tag.Get("default") != "":
		d.fail(key, "has no value; write [] for none, or leave it out for %s", tag.Get("default"))
		return
	}
	if v.Type() == reflect.TypeFor[[]int]() { // every such list is one of statuses
		items = expandClasses(items)
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		at := key + "[" + strconv.Itoa(i) + "]"
		d.positions[at] = item.Position
		if item.Kind == yamltext.Blank || item.Kind == yamltext.Null {
			d.fail(at, "has no value")
			continue
		}
		d.value(at, item, v.Index(i), "")
	}
}

var statusClass = regexp.MustCompile(`^[1-5][xX][xX]$`)

// expandClasses puts its hundred statuses in the place of a class, such as 5xx.
func expandClasses(items []*yamltext.Node) (expanded []*yamltext.Node) {
	seen := map[byte]bool{}
	for _, item := range items {
		if item.Kind != yamltext.Scalar || !statusClass.MatchString(item.Text) {
			expanded = append(expanded, item)
			continue
		}
		for n := 0; n < 100 && !seen[item.Text[0]]; n++ {
			expanded = append(expanded, &yamltext.Node{Kind: item.Kind, Position: item.Position, Text: fmt.Sprintf("%c%02d", item.Text[0], n)})
		}
		seen[item.Text[0]] = true
	}
	return expanded
}

// distinct returns the entries of a mapping, and reports and leaves out repeats.
func (d *decoder) distinct(key string, n *yamltext.Node) []yamltext.Entry {
	first := make(map[string]yamltext.Position, len(n.Entries))
	entries := make([]yamltext.Entry, 0, len(n.Entries))
	for _, e := range n.Entries {
		if earlier, ok := first[e.Name]; ok {
			d.reportRepeat(e.Position, join(key, e.Name), earlier)
			continue
		}
		// YAML reads {name:a} as one key with no value.
		if name, _, joined := strings.Cut(e.Name, ":"); joined && (e.Value.Kind == yamltext.Blank || e.Value.Kind == yamltext.Null) {
			d.positions[join(key, name)] = e.Position
			d.fail(join(key, name), "put a space after the colon")
			continue
		}
		first[e.Name], d.positions[join(key, e.Name)] = e.Position, e.Position
		entries = append(entries, e)
	}
	return entries
}

// named fills a map, whose keys are the user's own names.
func (d *decoder) named(key string, n *yamltext.Node, v reflect.Value, tag reflect.StructTag) {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.Entries)))
	for _, e := range d.distinct(key, n) {
		value := reflect.New(v.Type().Elem()).Elem()
		d.value(join(key, e.Name), e.Value, value, tag)
		v.SetMapIndex(reflect.ValueOf(e.Name), value)
	}
}

func (d *decoder) block(key string, n *yamltext.Node, v reflect.Value) {
	keys := keysOf(v.Type())
	untilCall := false
	for _, e := range d.distinct(key, n) {
		f, known := keys.fields[e.Name]
		switch {
		case key == "" && isIgnored(e.Name):
		case !known:
			d.unknown(key, n, e, v)
		case e.Value.Kind == yamltext.Null:
		case e.Name == "attempts" && v.Type() == reflect.TypeFor[config.Retry]() && d.saysUntilCall(e.Value):
			untilCall = true
		default:
			d.value(join(key, e.Name), e.Value, v.FieldByIndex(f.Index), f.Tag)
		}
	}
	if untilCall {
		v.FieldByName("UntilCall").SetBool(true)
	}
}

// isIgnored reports whether a top-level key is a home for anchors, or an editor's pointer to the schema.
func isIgnored(name string) bool { return strings.HasPrefix(name, "x-") || name == "$schema" }

func (d *decoder) saysUntilCall(n *yamltext.Node) bool {
	text, _ := expand(n.Text, d.opts.LookupEnv)
	return n.Kind == yamltext.Scalar && strings.EqualFold(text, "until_call")
}

// unknown reports a key that v lacks. The value of a misspelt key is read as
// the key that was meant, so that one slip makes one fault.
func (d *decoder) unknown(key string, n *yamltext.Node, e yamltext.Entry, v reflect.Value) {
	if len(d.faults) > maxFaults {
		return
	}
	keys := keysOf(v.Type())
	meant, cause := keys.explain(e.Name)
	d.report(e.Position, join(key, e.Name), cause)
	if meant == "" || slices.ContainsFunc(n.Entries, func(e yamltext.Entry) bool { return e.Name == meant }) {
		return
	}
	f, before := keys.fields[meant], len(d.faults)
	d.value(join(key, meant), e.Value, v.FieldByIndex(f.Index), f.Tag)
	d.faults, d.unread[join(key, meant)] = d.faults[:before], true
}
