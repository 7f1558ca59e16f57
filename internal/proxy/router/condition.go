package router

import (
	"bytes"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

// source is where a request keeps names with values.
type source uint8

const (
	inHeaders source = iota
	inQuery
	inCookies
	sources
)

// condition is a header, query parameter or cookie that a route asks for.
type condition struct {
	source source
	name   string // a header's is in lower case
	kind   wire.Kind
	value  string
	sent   string // value as a request has it
}

const anyValue = "*"

func conditionsOf(route *config.Route) (conditions []condition) {
	for from, values := range [sources]map[string]string{route.Headers, route.Query, route.Cookies} {
		if len(values) == 0 {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			c := condition{source: source(from), name: name, value: values[name], sent: values[name]}
			switch c.source {
			case inHeaders:
				c.name, c.kind = strings.ToLower(name), wire.KindOf([]byte(name))
			case inQuery:
				c.sent = url.QueryEscape(c.value)
			}
			conditions = append(conditions, c)
		}
	}
	return conditions
}

func (c *condition) sentName() string {
	if c.source == inQuery {
		return url.QueryEscape(c.name)
	}
	return c.name
}

// isUpgrade reports whether it asks for the one header that is not among a request's fields.
func (c *condition) isUpgrade() bool { return c.kind == wire.Upgrade }

// holds reports whether the request has the name, as the config spells it, with the value.
func (c *condition) holds(req *wire.Request) (found bool) {
	if c.isUpgrade() {
		return len(req.Upgrade) > 0 && (c.value == anyValue || wire.EqualFold(req.Upgrade, c.value))
	}
	if c.source == inHeaders {
		for i := range req.Fields {
			if f := &req.Fields[i]; wire.EqualFold(f.Name, c.name) && c.equals(f.Value) {
				return true
			}
		}
		return false
	}
	eachPair(req, c.source, false, func(name, value []byte) {
		found = found || c.spells(name, c.name) && c.equals(value)
	})
	return found
}

// mayHold reports whether some endpoint could read the name with the value.
func (c *condition) mayHold(req *wire.Request) (found bool) {
	if c.isUpgrade() {
		// It is a list of protocols, each with a version or none (RFC 9110, section 7.8).
		for item := range bytes.FieldsFuncSeq(req.Upgrade, func(r rune) bool { return strings.ContainsRune(",/ \t", r) }) {
			found = found || wire.EqualFold(item, c.value)
		}
		return found || c.holds(req)
	}
	eachPair(req, c.source, true, func(name, value []byte) {
		found = found || c.mayBeNamed(name) && (c.value == anyValue || sameUnwrapped(value, []byte(c.sent)))
	})
	return found
}

// surelyHolds reports whether it holds, and no endpoint could read another value for the name.
func (c *condition) surelyHolds(req *wire.Request) bool {
	sure := c.holds(req)
	if sure && c.value != anyValue && !c.isUpgrade() {
		// A header that equals the value is not split: the config's value has that comma too.
		eachPair(req, c.source, c.source != inHeaders, func(name, value []byte) {
			sure = sure && (!c.mayBeNamed(name) || c.equals(value))
		})
	}
	return sure
}

func (c *condition) mayBeNamed(name []byte) bool {
	if c.source == inHeaders {
		return wire.SameVariable(name, c.name)
	}
	return mayMean(name, c.name)
}

func (c *condition) equals(value []byte) bool { return c.value == anyValue || c.spells(value, c.value) }

// spells reports whether text, as the request has it, is want. Only a query is decoded.
func (c *condition) spells(text []byte, want string) bool {
	if c.source == inQuery {
		return equalUnescaped(text, want)
	}
	return string(text) == want
}

// separators are what ends a pair: for every server, and for some.
var separators = [sources]struct {
	usual byte
	other string
}{inQuery: {'&', ";#"}, inCookies: {';', ", "}}

// eachPair visits the request's names and values, as they came. With
// everyReading it also visits those that only some servers find: the items of a
// header's list, and the pairs between unusual separators.
func eachPair(req *wire.Request, from source, everyReading bool, visit func(name, value []byte)) {
	if from == inQuery {
		_, query, _ := bytes.Cut(req.Target, []byte("?"))
		eachPairIn(query, from, everyReading, visit)
		return
	}
	for i := range req.Fields {
		f := &req.Fields[i]
		if from == inCookies {
			if f.Kind == wire.Cookie {
				eachPairIn(f.Value, from, everyReading, visit)
			}
			continue
		}
		visit(f.Name, f.Value)
		if !everyReading || bytes.IndexByte(f.Value, ',') < 0 {
			continue
		}
		for rest := f.Value; len(rest) > 0; {
			var item []byte
			item, rest = wire.CutItem(rest)
			visit(f.Name, item)
		}
	}
}

func eachPairIn(text []byte, from source, everyReading bool, visit func(name, value []byte)) {
	for len(text) > 0 {
		var pair []byte
		pair, text, _ = bytes.Cut(text, []byte{separators[from].usual})
		pair = wire.Trim(pair)
		name, value, _ := bytes.Cut(pair, []byte("="))
		visit(wire.Trim(name), wire.Trim(value))
		if !everyReading || !bytes.ContainsAny(pair, separators[from].other) {
			continue
		}
		for part := range bytes.FieldsFuncSeq(pair, func(c rune) bool { return strings.ContainsRune(separators[from].other, c) }) {
			name, value, _ = bytes.Cut(part, []byte("="))
			visit(name, value)
		}
	}
}

// AppendQueryWithout appends the pairs of a query in which no server finds one of the names.
func AppendQueryWithout(dst, query []byte, names []string) []byte {
	start := len(dst)
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		named := false
		eachPairIn(pair, inQuery, true, func(name, _ []byte) {
			named = named || slices.ContainsFunc(names, func(want string) bool { return mayMean(name, want) })
		})
		if !named {
			dst = append(append(dst, pair...), '&')
		}
	}
	return dst[:max(start, len(dst)-1)]
}
