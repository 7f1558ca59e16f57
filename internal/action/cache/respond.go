package cache

import (
	"bytes"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

var (
	cacheStatus  = wire.NewField("Cache-Status", "")
	ageField     = wire.NewField("Age", "")
	contentRange = wire.NewField("Content-Range", "")

	// wholeBodyFields are not true of a part of the body, and contentFields of a response with none.
	wholeBodyFields = []string{"content-range", "content-md5", "content-digest"}
	contentFields   = []string{"content-type", "content-encoding", "content-language", "content-range", "content-md5", "content-digest"}
	weakPrefix      = []byte("W/")
)

// forwardedStatus returns the Cache-Status (RFC 9211) of a response that an endpoint has been asked for.
func forwardedStatus(x *exchange.Exchange, why, more string) wire.Field {
	start := len(x.Text)
	x.Text = append(append(append(x.Text, "gw; fwd="...), why...), more...)
	return cacheStatus.With(x.Since(start))
}

// hitStatus returns that of a stored response. Its ttl is below 0 if that is stale.
func hitStatus(x *exchange.Exchange, left time.Duration) wire.Field {
	seconds := int64(left / time.Second)
	if left <= 0 {
		seconds--
	}
	start := len(x.Text)
	x.Text = strconv.AppendInt(append(x.Text, "gw; hit; ttl="...), seconds, 10)
	return cacheStatus.With(x.Since(start))
}

// respond gives an entry that was fetched for another request.
func (r *request) respond(x *exchange.Exchange, e *entry, now time.Time, counted result) (*wire.Response, exchange.Outcome) {
	r.action.results.add(counted)
	age := ageField.With(x.Number(int64(e.age(now) / time.Second)))
	if counted == collapsed {
		return r.respondWith(x, e, age, forwardedStatus(x, r.whyFetched(), "; collapsed"))
	}
	return r.respondWith(x, e, age, hitStatus(x, e.left(now, r.action.ttl)))
}

// respondWith gives what the client asks for of an entry, as if its endpoint had, so that the route edits it in the same way.
func (r *request) respondWith(x *exchange.Exchange, e *entry, more ...wire.Field) (*wire.Response, exchange.Outcome) {
	r.held = e.body
	r.action.store.hold(e.body)
	x.AsFromEndpoint(e.endpoint, math.MaxInt64)
	status, data := e.status, e.body.data
	fields := r.response.Head.Fields[:0]
	fields = append(fields, e.fields...)
	switch {
	case r.conditional && status < http.StatusMultipleChoices && r.clientHas(x, e):
		status, data, fields = http.StatusNotModified, nil, without(fields, contentFields)
	case r.partial && status == http.StatusOK && !x.Req.IsHead():
		status, data, fields = selectRange(x, e, fields)
	}
	if !wire.Bodiless(status) {
		fields = append(fields, exchange.ContentLength.With(x.Number(int64(len(data)))))
	}
	if x.Req.IsHead() {
		data = nil
	}
	resp := r.response.Set(status, append(fields, more...), data)
	if status == e.status {
		resp.Reason = e.reason
	}
	return resp, exchange.Relayed
}

// clientHas reports whether the request's conditions name the entry (RFC 9111, section 4.3.2).
func (r *request) clientHas(x *exchange.Exchange, e *entry) bool {
	r.conditions = wire.Request{Method: x.Req.Method, Fields: append(r.conditions.Fields[:0], x.Req.Fields...)}
	r.action.rewrite.RestoreTags(x, &r.conditions)
	byTag := false
	for _, f := range r.conditions.Fields {
		if wire.EqualFold(f.Name, ifNoneMatch.Name) {
			byTag = true
			if listsTag(f.Value, e.tag) {
				return true
			}
		}
	}
	if byTag {
		return false
	}
	since, _ := x.Req.Fields.Named(ifModifiedSince.Name)
	modified := e.modified
	if modified == nil {
		modified, _ = e.fields.Named(dateField.Name)
	}
	if bytes.Equal(since, modified) {
		return true
	}
	sinceDate, valid := parseDate(since)
	modifiedDate, dated := parseDate(modified)
	return valid && dated && !modifiedDate.After(sinceDate)
}

// listsTag compares weakly (RFC 9110, section 8.8.3.2).
func listsTag(list, tag []byte) bool {
	tag = bytes.TrimPrefix(tag, weakPrefix)
	for len(list) > 0 {
		var item []byte
		item, list, _ = cutQuotedItem(list)
		if string(item) == "*" || len(tag) > 0 && bytes.Equal(bytes.TrimPrefix(item, weakPrefix), tag) {
			return true
		}
	}
	return false
}

// selectRange returns the response to a request with Range (RFC 9110, section 14.2). It edits fields.
func selectRange(x *exchange.Exchange, e *entry, fields wire.Fields) (status int, data []byte, _ wire.Fields) {
	data = e.body.data
	if version, has := x.Req.Fields.Named([]byte("if-range")); has {
		isStrongTag := bytes.Equal(version, e.tag) && !bytes.HasPrefix(version, weakPrefix)
		if len(version) == 0 || !isStrongTag && !bytes.Equal(version, e.modified) {
			return http.StatusOK, data, fields
		}
	}
	asked, _ := x.Req.Fields.Named([]byte("range"))
	status, offset, length := wire.ParseRange(asked, int64(len(data)))
	switch status {
	case http.StatusOK:
		return status, data, fields
	case http.StatusPartialContent:
		fields = without(fields, wholeBodyFields)
	default:
		fields = fields[:0] // or a cache in front could keep the error for the entry's lifetime
	}
	start := len(x.Text)
	x.Text = wire.AppendContentRange(x.Text, offset, length, int64(len(data)))
	return status, data[offset:][:length], append(fields, contentRange.With(x.Since(start)))
}

func without(fields wire.Fields, names []string) wire.Fields {
	return slices.DeleteFunc(fields, func(f wire.Field) bool { return hasName(names, f.Name) })
}
