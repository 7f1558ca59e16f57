// Package idempotency says whose key a request has, what a repeat must share with
// the first request, and how a response is stored and given again. All that it
// hashes or encodes is part of the stored record's format.
package idempotency

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/credentials"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/store"
)

const maxKeyBytes = 255

var (
	errKeySize     = errors.New("an idempotency key has from 1 to 255 bytes")
	errKeyRepeated = errors.New("the request has more than one idempotency key")
)

// Keys are the keys of one route.
type Keys struct {
	cfg         config.Idempotency
	route       string
	credentials credentials.Rules
}

// NewKeys takes what the route is known by on every replica.
func NewKeys(cfg config.Idempotency, route string, affinityCookies []string) *Keys {
	return &Keys{cfg: cfg, route: route, credentials: credentials.Rules{Scope: cfg.Scope, AffinityCookies: affinityCookies}}
}

// Find returns the request's key, or nil if it has none. The IETF's draft puts
// a key in quotes and Stripe does not, so both spellings are one key.
func (k *Keys) Find(req *wire.Request) (key []byte, err error) {
	// Some clients send one key with a command and with the reads that follow it.
	if string(req.Method) == http.MethodGet || req.IsHead() {
		return nil, nil
	}
	count := 0
	for _, f := range req.Fields {
		if wire.EqualFold(f.Name, k.cfg.Header) {
			key = f.Value
			count++
		}
	}
	if n := len(key); n >= 2 && key[0] == '"' && key[n-1] == '"' {
		key = key[1 : n-1]
	}
	switch {
	case count == 0:
		return nil, nil
	case count > 1:
		return nil, errKeyRepeated
	case len(key) == 0 || len(key) > maxKeyBytes:
		return nil, errKeySize
	}
	return key, nil
}

// Request is a request with a key, and with its whole body.
type Request struct {
	credentials.Request
	Key, Method, Host, Target, Body []byte
	// FieldsFor returns the fields in which a header counts: Forwarded if a filter supplies it.
	FieldsFor func(name []byte) wire.Fields
}

// StoreKey says whose key it is, and what it was used for. It keeps r.
func (k *Keys) StoreKey(r *Request) store.Key {
	id := newDigest()
	id.add("route", []byte(k.route))
	id.add("key", r.Key)
	signedIn := id.addClient(r)
	scoped := id.addScope(r, k.cfg.Scope)
	return store.Key{
		ID: id.sum(), Request: k.fingerprint(r), TTL: k.cfg.TTL,
		RequestV1: func() store.Digest { return fingerprintV1(r, signedIn, scoped) },
	}
}

// addClient adds the first thing that says who the client is, and reports whether there is one.
// Other credentials stay out of the id, or a changed cookie would run the command twice.
func (d digest) addClient(r *Request) bool {
	return d.add("identity", r.Identity) ||
		!r.FromProxy && d.addHeader(r.Fields, "client-cert") ||
		d.addHeader(r.Fields, "authorization")
}

func (d digest) addScope(r *Request, scope config.Scope) (found bool) {
	for _, name := range scope.Headers {
		found = d.addHeader(r.FieldsFor([]byte(name)), name) || found
	}
	if scope.Cookie != "" {
		found = d.add("cookie", r.Fields.Cookie([]byte(scope.Cookie))) || found
	}
	return found
}

// fingerprint hashes what a repeat must share with the first request.
func (k *Keys) fingerprint(r *Request) store.Digest {
	type labelled struct {
		label string
		value []byte
	}
	var parts []labelled
	for _, c := range k.credentials.Append(nil, &r.Request) {
		name, value := string(c.Name), c.Value
		if c.Kind != credentials.Cookie {
			name = strings.ToLower(name)
		}
		switch {
		case c.Kind == credentials.Header && strings.EqualFold(name, k.cfg.Header):
			continue // the key itself, which has two spellings
		case c.Kind == credentials.Header && k.credentials.InScope(c.Name):
			continue // the id has it, as the endpoint gets it: a client's copy of a supplied header is nothing
		case c.Kind == credentials.Header && name == "authorization":
			value = lowerScheme(value)
		}
		parts = append(parts, labelled{string(c.Kind) + " " + name, value})
	}
	// Whatever a filter tells the endpoint, such as a role, may part two users of one identity.
	for _, f := range r.Forwarded {
		if f.Kind != wire.Cookie && !wire.EqualFold(f.Name, "authorization") {
			parts = append(parts, labelled{"forwarded " + strings.ToLower(string(f.Name)), f.Value})
		}
	}
	// Many clients keep their headers in a map, and send them in any order.
	slices.SortStableFunc(parts, func(a, b labelled) int { return cmp.Compare(a.label, b.label) })
	d := newDigest()
	for _, part := range parts {
		d.write(part.label, part.value)
	}
	d.addAddress(r)
	d.addBody(r)
	return d.sum()
}

// lowerScheme is for Authorization, whose scheme has no case (RFC 9110, section 11.1).
func lowerScheme(value []byte) []byte {
	end := max(bytes.IndexByte(value, ' '), 0)
	return slices.Concat(bytes.ToLower(value[:end]), value[end:])
}

// fingerprintV1 is the fingerprint in a record of version 1.
func fingerprintV1(r *Request, signedIn, scoped bool) store.Digest {
	d := newDigest()
	if !signedIn {
		d.addHeader(r.Fields, "client-cert")
	}
	if !signedIn && !scoped {
		d.addCookies(r.Fields)
		d.addHeader(r.Fields, "x-api-key")
	}
	for _, f := range r.Forwarded {
		d.add("forwarded "+strings.ToLower(string(f.Name)), f.Value)
	}
	d.addAddress(r)
	d.add("body", r.Body)
	return d.sum()
}

func (d digest) addAddress(r *Request) {
	d.add("method", r.Method)
	d.add("host", []byte(siteName(r.Host)))
	d.add("target", r.Target)
}

// siteName is a host without what differs between replicas: a port, or an IP address.
func siteName(host []byte) string {
	name := (&url.URL{Host: string(host)}).Hostname()
	if _, err := netip.ParseAddr(name); err == nil {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(name, "."))
}

// addBody leaves out the boundary of a multipart body, which a client draws anew for
// each try. A boundary stands at the start of a line (RFC 2046, section 5.1.1).
func (d digest) addBody(r *Request) {
	label, _ := r.Fields.Get(wire.ContentType)
	mediaType, parameters, _ := mime.ParseMediaType(string(label))
	if !strings.HasPrefix(mediaType, "multipart/") || parameters["boundary"] == "" {
		d.add("body", r.Body)
		return
	}
	delimiter := []byte("\n--" + parameters["boundary"])
	body, opens := bytes.CutPrefix(r.Body, delimiter[1:])
	if opens {
		d.write("opening", nil)
	}
	for part := range bytes.SplitSeq(body, delimiter) {
		d.write("part", part)
	}
}

// digest hashes labelled values so that no two lists of them read the same.
type digest struct{ hash.Hash }

func newDigest() digest { return digest{sha256.New()} }

func (d digest) sum() store.Digest { return store.Digest(d.Sum(nil)) }

func (d digest) write(label string, value []byte) {
	d.Write(binary.BigEndian.AppendUint64([]byte(label+"\x00"), uint64(len(value))))
	d.Write(value)
}

// add leaves out an empty value, and reports whether there was one to add.
func (d digest) add(label string, value []byte) bool {
	if len(value) > 0 {
		d.write(label, value)
	}
	return len(value) > 0
}

// addHeader adds every field that an endpoint may take for that header.
func (d digest) addHeader(fields wire.Fields, name string) (found bool) {
	for _, f := range fields {
		if wire.SameVariable(f.Name, name) {
			found = d.add("header "+strings.ToLower(name), f.Value) || found
		}
	}
	return found
}

func (d digest) addCookies(fields wire.Fields) {
	for _, f := range fields {
		if f.Kind != wire.Cookie {
			continue
		}
		for pair := range bytes.SplitSeq(f.Value, []byte(";")) {
			d.add("cookie", wire.Trim(pair))
		}
	}
}
