package configfile

import (
	"cmp"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gw/gw/config"
)

// A shorter value is hidden only where it is quoted: it would match parts of words.
const minHiddenBytes = 4

var (
	variableReference = regexp.MustCompile(`\$\{(\w+)`)
	// A suggestion is matched with its words, so that it does not unquote and stays.
	quotedText = regexp.MustCompile(`(did you mean )?"([^"\\]|\\.)*"`)
)

// references are the values of a file that have a variable, by key. What a
// variable holds may be a secret, so gw shows the reference in its place.
type references map[string]reference

type reference struct {
	typed    string // as in the file
	expanded string
	freeText bool // not a number or one of a few choices
}

// hider returns a function that puts ${NAME} in place of what each variable holds.
func (r references) hider(lookup func(string) (string, bool)) func(string) string {
	names := map[string]string{}
	for _, ref := range r {
		for _, match := range variableReference.FindAllStringSubmatch(ref.typed, -1) {
			value, _ := lookup(match[1])
			if !ref.freeText || len(value) < minHiddenBytes {
				continue
			}
			quoted := strconv.Quote(value)
			for _, spelling := range []string{value, quoted[1 : len(quoted)-1], strings.ToLower(value), filepath.Clean(value)} {
				if len(spelling) >= minHiddenBytes {
					names[spelling] = match[0] + "}"
				}
			}
		}
	}
	var pairs []string
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, value := range slices.SortedFunc(maps.Keys(names), longestFirst) {
		pairs = append(pairs, value, names[value])
	}
	return strings.NewReplacer(pairs...).Replace
}

// hideQuoted hides the parts of a key's own value that a cause quotes, such as a URL's scheme.
func (r references) hideQuoted(key, cause string) string {
	ref := cmp.Or(r[key], r[parent(key)]) // an endpoint's address may stand for its block
	return quotedText.ReplaceAllStringFunc(cause, func(quoted string) string {
		part, err := strconv.Unquote(quoted)
		part = strings.ToLower(part)
		if err != nil || !strings.Contains(strings.ToLower(ref.expanded), part) || part == "" {
			return quoted
		}
		return strconv.Quote(ref.typed)
	})
}

// renameRoutes takes variables out of the default names, which are made from
// host and path, and which metrics, logs and the status page show.
func (d *decoder) renameRoutes(routes []config.Route) {
	for i := range routes {
		route, key := &routes[i], "routes["+strconv.Itoa(i)+"]"
		var host string
		if hosts := route.AllHosts(); len(hosts) > 0 {
			host = hosts[0]
		}
		number, isDefault := strings.CutPrefix(route.Name, host+route.Path)
		if isDefault && d.positions[key+".name"].Line == 0 {
			host = cmp.Or(d.references[key+".host"].typed, d.references[key+".hosts[0]"].typed, host)
			path := cmp.Or(d.references[key+".path"].typed, route.Path)
			route.Name = host + path + number
		}
	}
}

// withoutVariables reads the file again and leaves each value with a variable
// unset. Where a default differs from the real one, it is made from a variable.
func (f *File) withoutVariables() *config.Config {
	d := newDecoder(f.sources, f.root, Options{LookupEnv: f.lookup})
	d.skipVariables = true
	cfg := new(config.Config)
	d.value("", f.root, reflect.ValueOf(cfg).Elem(), "")
	cfg.SetDefaults()
	return cfg
}
