package cache

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/gw/gw/internal/proto/wire"
)

// What an entry and each of its fields take beside their text, with the store's own share.
const entryBytes, fieldBytes = 512, 56

// entry is a response, or a note that one could not be stored. It does not change once it is in the store.
type entry struct {
	key      []byte
	vary     []string
	selector []byte // of the request that it was given to
	audience audience

	status        int
	reason        []byte
	fields        wire.Fields
	tag, modified []byte // ETag and Last-Modified
	endpoint      string // that gave it, which rewrite_location needs
	freshness
	body *body // nil in a note

	headBytes int // all but the body
}

// body is the content of an entry, and of those that renew it. It counts in the
// store's memory while any entry or request holds it, so also after an eviction.
type body struct {
	data    []byte
	holders atomic.Int64
}

func (e *entry) isNote() bool { return e.body == nil }

func (e *entry) size() int {
	if e.isNote() {
		return e.headBytes
	}
	return e.headBytes + cap(e.body.data)
}

// measure sets headBytes, once the rest of the head is set.
func (e *entry) measure() {
	e.headBytes = entryBytes + cap(e.key) + cap(e.selector) + len(e.reason) + cap(e.fields)*fieldBytes + e.fields.TextBytes()
	for _, name := range e.vary {
		e.headBytes += len(name) + fieldBytes
	}
}

// replaces reports whether e makes an older entry needless.
func (e *entry) replaces(old *entry) bool {
	switch {
	case !bytes.Equal(e.key, old.key):
		return false
	case e.isNote():
		return old.isNote() && old.audience == e.audience
	case old.isNote():
		return old.audience <= e.audience
	}
	return bytes.Equal(e.selector, old.selector)
}

// query is what the store needs to know of a request.
type query struct {
	url      uint64
	key      []byte
	fields   wire.Fields // the client's
	audience audience
	selector []byte // scratch space
}

// selects reports whether a response may be given to the request, if it is fresh.
func (q *query) selects(e *entry) bool {
	if q.audience > e.audience || !bytes.Equal(q.key, e.key) {
		return false
	}
	q.selector = appendSelector(q.selector[:0], e.vary, q.fields)
	return bytes.Equal(q.selector, e.selector)
}

// clone returns a query that shares no memory with the request.
func (q *query) clone() query {
	return query{url: q.url, key: slices.Clone(q.key), fields: cloneFields(q.fields), audience: q.audience}
}

func cloneFields(fields wire.Fields) wire.Fields {
	text := make([]byte, 0, fields.TextBytes())
	keep := func(borrowed []byte) []byte {
		start := len(text)
		text = append(text, borrowed...)
		return text[start:len(text):len(text)]
	}
	clone := make(wire.Fields, len(fields))
	for i, f := range fields {
		clone[i] = wire.Field{Name: keep(f.Name), Value: keep(f.Value), Kind: f.Kind}
	}
	return clone
}
