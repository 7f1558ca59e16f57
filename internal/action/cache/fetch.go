package cache

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

var (
	ifNoneMatch     = wire.NewField("If-None-Match", "")
	ifModifiedSince = wire.NewField("If-Modified-Since", "")
	dateField       = wire.NewField("Date", "")

	// clientConditions ask for less than the whole response.
	clientConditions = []string{"if-none-match", "if-modified-since", "range", "if-range"}
	// unsharedFields are for the client that a response was given to.
	unsharedFields = []string{
		"age", "x-request-id", "traceparent", "traceresponse", "authentication-info",
		"proxy-authenticate", "proxy-authentication-info", "proxy-authorization",
	}
	// bodyFields are true of the stored bytes, so a 304 does not change them (RFC 9111, section 3.2).
	bodyFields = []string{"content-encoding", "content-range", "content-md5", "content-digest", "etag"}
)

// fetch is a request to an endpoint, whose response may be stored.
type fetch struct {
	action *cacheAction
	query
	stale  *entry  // that it revalidates or replaces, or nil; only setStale sets it
	flight *flight // that it leads, or nil
	watch  *watch  // of its URL, or nil
	sent   time.Time
}

// setStale keeps the entry's body counted, also after an eviction, until it is called with nil.
func (f *fetch) setStale(e *entry) {
	if e != nil {
		f.action.store.hold(e.body)
	}
	if f.stale != nil {
		f.action.store.release(f.stale.body)
	}
	f.stale = e
}

// setWatch ends the watch that the fetch has had. w may be nil.
func (f *fetch) setWatch(w *watch) {
	f.action.store.watches.end(f.watch)
	f.watch = w
}

// EditFields implements exchange.Editor. It asks for the whole response, unless that is the stale one.
func (f *fetch) EditFields(fields wire.Fields) wire.Fields {
	fields = without(fields, clientConditions)
	switch {
	case f.stale == nil:
	case f.stale.tag != nil: // alone, or an endpoint that goes by the date could renew it with another version's 304
		fields = append(fields, ifNoneMatch.With(f.stale.tag))
	case f.stale.modified != nil:
		fields = append(fields, ifModifiedSince.With(f.stale.modified))
	}
	return fields
}

// renews reports whether a response says that the stale entry is still true.
func (f *fetch) renews(resp *wire.Response) bool {
	return resp.Status == http.StatusNotModified && f.stale != nil && f.stale.hasValidator()
}

func (e *entry) hasValidator() bool { return e.tag != nil || e.modified != nil }

// responseHead is a response's head, in memory of its own.
type responseHead struct {
	entry    *entry      // which has a body only if it renews another
	unshared wire.Fields // for the client that fetched it
	storable bool
}

// readHead makes an entry of a response. It keeps nothing of resp.
func (f *fetch) readHead(resp *wire.Response, endpoint string) responseHead {
	now := time.Now()
	e := &entry{status: resp.Status, reason: slices.Clone(resp.Reason), endpoint: endpoint}
	var fields, unshared wire.Fields
	for _, field := range resp.Fields {
		if hasName(unsharedFields, field.Name) || f.isAffinityCookie(field) {
			unshared = append(unshared, field)
		} else if field.Kind != wire.ContentLength {
			fields = append(fields, field)
		}
	}
	if !hasField(fields, "date") {
		fields = append(fields, dateField.With(now.UTC().AppendFormat(nil, http.TimeFormat)))
	}
	if f.renews(resp) {
		e.status, e.reason, e.body, e.endpoint = f.stale.status, f.stale.reason, f.stale.body, f.stale.endpoint
		fields = renewFields(f.stale.fields, fields)
	}
	d := readDirectives(fields, "cache-control")
	e.freshness = readFreshness(slices.Concat(fields, unshared), &d, f.sent, now)
	e.audience = audienceOfResponse(&d, &e.freshness)
	e.fields = cloneFields(fields)
	e.tag, _ = e.fields.Named([]byte("etag"))
	e.modified, _ = e.fields.Named([]byte("last-modified"))
	vary, selectable := readVary(fields)
	e.key, e.vary, e.selector = slices.Clone(f.key), vary, appendSelector(nil, vary, f.fields)
	e.measure()

	usable := e.hasValidator() || e.left(now, f.action.ttl)+max(e.whileRevalidate, e.ifError) > 0
	storable := selectable && usable && f.audience <= e.audience && mayShare(e.status, fields, &d, &e.freshness)
	return responseHead{entry: e, unshared: cloneFields(unshared), storable: storable}
}

// isAffinityCookie reports whether a field sets gw's own cookie, which is no part of the endpoint's response.
func (f *fetch) isAffinityCookie(field wire.Field) bool {
	if !wire.EqualFold(field.Name, "set-cookie") {
		return false
	}
	name, _, _ := bytes.Cut(field.Value, []byte("="))
	return slices.Contains(f.action.credentials.AffinityCookies, string(name))
}

// renewFields returns the stored fields, with those of a 304 in their place.
func renewFields(stored, newer wire.Fields) wire.Fields {
	newer = without(newer, bodyFields)
	kept := slices.DeleteFunc(slices.Clone(stored), func(f wire.Field) bool {
		_, replaced := newer.Named(f.Name)
		// A filter in front of the endpoint may leave its own names out of a 304's Vary.
		return replaced && f.Kind != wire.Vary
	})
	for _, f := range newer {
		isKept := func(old wire.Field) bool { return old.Kind == wire.Vary && bytes.Equal(old.Value, f.Value) }
		if f.Kind != wire.Vary || !slices.ContainsFunc(kept, isKept) {
			kept = append(kept, f)
		}
	}
	return kept
}

// store ends the fetch with a whole entry.
func (f *fetch) store(e *entry) (stored bool) {
	stored = f.action.store.put(f.watch, e, f.stale)
	if !stored {
		e = nil
	}
	f.end(lookAgain, e)
	return stored
}

// refuse ends the fetch with a response that cannot be stored. A note spares later requests the wait for another.
func (f *fetch) refuse(status int) {
	if isError(status) {
		f.end(failed, nil)
		return
	}
	if f.flight != nil || f.stale != nil {
		note := &entry{key: slices.Clone(f.key), audience: f.audience}
		note.measure()
		f.action.store.put(f.watch, note, f.stale)
	}
	f.end(goAlone, nil)
}

// end lets those who wait go on. Only its first call counts.
func (f *fetch) end(end ending, stored *entry) {
	if f.flight != nil {
		f.action.store.flights.end(f.flight, end, stored)
		f.flight = nil
	}
}

// flightKey is the same for the fetches of one entry, as far as a Vary that is known can tell.
func (f *fetch) flightKey(vary []string) flightKey {
	f.selector = appendSelector(f.selector[:0], vary, f.fields)
	return flightKey{key: string(f.key), selector: string(f.selector), audience: f.audience, watch: f.watch}
}
