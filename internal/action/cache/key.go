package cache

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/template"
)

// echoedHeaders are those that frameworks build URLs and CORS headers from, often with no Vary. Any client can send them.
var echoedHeaders = []string{
	"origin", "x-host", "x-original-host", "x-http-host-override", "x-scheme", "x-url-scheme", "x-script-name", "front-end-https",
}

// keyRules say what a route's requests must share for one to get the response to another, whatever its Vary.
type keyRules struct {
	generation uint64 // of the route's destination
	headers    []string
	cookies    [][]byte
	byAddress  bool
}

func newKeyRules(cfg *config.Config, route *config.Route) keyRules {
	k := keyRules{headers: slices.AppendSeq(slices.Clone(echoedHeaders), maps.Keys(route.Headers))}
	for _, name := range slices.Sorted(maps.Keys(route.Cookies)) {
		k.cookies = append(k.cookies, []byte(name))
	}
	for _, name := range rewrite.PoolsOf(route) {
		k.addHash(cfg.Pools[name].Hash)
	}
	for _, text := range route.RequestHeaders.Template {
		parts, _ := template.Parse(text, template.Groups(route.PathRegex)) // Validate has parsed it
		k.headers = append(k.headers, parts.Headers()...)
		k.byAddress = k.byAddress || slices.ContainsFunc(parts, func(p template.Part) bool { return p.Kind == template.ClientIP })
	}
	// A route adds Vary where its endpoints lack one.
	for _, rules := range []map[string]string{route.ResponseHeaders.Set, route.ResponseHeaders.Add} {
		for name, list := range rules {
			if strings.EqualFold(name, "vary") {
				k.addVary(list)
			}
		}
	}
	return k
}

func (k *keyRules) addHash(by config.Key) {
	if by.Header != "" {
		k.headers = append(k.headers, by.Header)
	}
	if by.Cookie != "" {
		k.cookies = append(k.cookies, []byte(by.Cookie))
	}
}

func (k *keyRules) addVary(list string) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		k.headers = append(k.headers, name)
		k.byAddress = k.byAddress || wire.KindOf([]byte(name)) == wire.ForwardedFor
	}
}

// appendKey appends a request's key. Each part has its length, and each list an end, so no two requests run together.
func (k *keyRules) appendKey(dst []byte, x *exchange.Exchange, choice action.Choice) []byte {
	dst = binary.AppendUvarint(dst, k.generation)
	dst = appendPart(dst, x.Scheme())
	dst = appendPart(dst, x.Host)
	dst = appendPart(dst, x.Req.Target)
	dst = appendPart(dst, x.Target)
	if !choice.Fixed {
		choice.Pool = ""
	}
	dst = appendPart(dst, choice.Pool)
	var address []byte
	if k.byAddress {
		all := x.Client.As16()
		address = all[:]
	}
	dst = appendPart(dst, address)
	for i := range x.Req.Fields {
		dst = k.appendClientField(dst, &x.Req.Fields[i])
	}
	dst = append(dst, endOfList)
	for _, f := range x.Supplied() {
		dst = appendField(dst, f.Name, f.Value)
	}
	dst = append(dst, endOfList)
	for _, name := range k.cookies {
		dst = appendPart(dst, x.Req.Fields.Cookie(name))
	}
	return dst
}

// appendClientField leaves out what a trusted proxy says of the client's address, and keeps the rest of what it says.
func (k *keyRules) appendClientField(dst []byte, f *wire.Field) []byte {
	switch {
	case hasName(k.headers, f.Name):
	case !f.Kind.Forwarding(), f.Kind == wire.ForwardedFor, wire.SameVariable(f.Name, "x-real-ip"):
		return dst
	case wire.EqualFold(f.Name, "forwarded"):
		return appendForwarded(dst, f)
	}
	return appendField(dst, f.Name, f.Value)
}

// appendForwarded appends all but the addresses of a Forwarded field (RFC 7239).
func appendForwarded(dst []byte, f *wire.Field) []byte {
	for element := range bytes.SplitSeq(f.Value, []byte(",")) {
		dst = appendField(dst, f.Name, nil)
		for pair := range bytes.SplitSeq(element, []byte(";")) {
			if pair = wire.Trim(pair); !wire.HasPrefixFold(pair, "for=") && !wire.HasPrefixFold(pair, "by=") {
				dst = appendField(dst, f.Name, pair)
			}
		}
	}
	return dst
}

// appendSelector appends what a request has of the headers that a Vary names. The values stay as they
// are: RFC 9111 lets a cache take "DE" for "de", but an endpoint may not, and would give all its default.
func appendSelector(dst []byte, vary []string, request wire.Fields) []byte {
	for _, name := range vary {
		dst = appendPart(dst, name)
		for i := range request {
			if f := &request[i]; wire.SameVariable(f.Name, name) {
				dst = appendField(dst, f.Name, f.Value)
			}
		}
		dst = append(dst, endOfList)
	}
	return dst
}

// endOfList is the length of no field's name.
const endOfList = 0

func appendField(dst, name, value []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(name)))
	for _, c := range name {
		dst = append(dst, wire.Lower(c))
	}
	return appendPart(dst, value)
}

func appendPart[T string | []byte](dst []byte, part T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
}

// hasName goes by each spelling that an endpoint may read as the same name.
func hasName(names []string, name []byte) bool {
	for _, listed := range names {
		if len(listed) == len(name) && wire.SameVariable(name, listed) {
			return true
		}
	}
	return false
}
