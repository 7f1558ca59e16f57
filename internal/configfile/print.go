package configfile

import (
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/units"
)

// Print writes cfg as YAML that loads to the same config, but for the values
// of secret keys, which it hides. Keys that are off or unset are left out.
func Print(w io.Writer, cfg *config.Config) error {
	_, err := fmt.Fprintln(w, strings.Join(printed(reflect.ValueOf(cfg), false).lines, "\n"))
	return err
}

// text is a value as YAML: inline after its key, or lines below it.
type text struct {
	inline string
	lines  []string
}

func (t *text) addKey(name string, value text) {
	t.lines = append(t.lines, strings.TrimSpace(quote(name)+": "+value.inline))
	for _, line := range value.lines {
		t.lines = append(t.lines, "  "+line)
	}
}

func printed(v reflect.Value, secret bool) (t text) {
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Slice:
		return printedList(v)
	case v.Kind() == reflect.Map:
		names := v.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, name := range names {
			t.addKey(name.String(), printed(v.MapIndex(name), secret))
		}
	case isBlock(v.Type()):
		keys := blocks()[v.Type()]
		for _, name := range keys.names {
			f := keys.fields[name]
			if value := v.FieldByIndex(f.Index); !value.IsZero() {
				t.addKey(name, printed(value, f.Tag.Get("secret") == "true"))
			}
		}
	case secret:
		return text{inline: quote("(hidden)")}
	default:
		return text{inline: printedScalar(v)}
	}
	if t.lines == nil {
		t.inline = "{}"
	}
	return t
}

func printedList(v reflect.Value) (t text) {
	var inline []string
	for i := range v.Len() {
		item := printed(v.Index(i), false)
		inline = append(inline, item.inline)
		indent := "- "
		for _, line := range item.lines {
			t.lines, indent = append(t.lines, indent+line), "  "
		}
	}
	if t.lines == nil {
		t.inline = "[" + strings.Join(inline, ", ") + "]"
	}
	return t
}

func printedScalar(v reflect.Value) string {
	switch value := v.Interface().(type) {
	case time.Duration:
		return units.FormatDuration(value)
	case config.Size:
		return units.FormatSize(int64(value))
	case string:
		return quote(strings.ReplaceAll(value, "${", "$${"))
	default:
		return quote(fmt.Sprint(value))
	}
}

var plain = regexp.MustCompile(`^[\w/]([\w./:-]*[\w/])?$`)

// quote leaves bare only what is sure to read back unchanged. Go's escapes are all YAML's too.
func quote(s string) string {
	if plain.MatchString(s) && !strings.EqualFold(s, "null") {
		return s
	}
	return strconv.Quote(s)
}
