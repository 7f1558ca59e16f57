package cache

import (
	"net/http"
	"slices"
	"strings"

	"github.com/gw/gw/internal/credentials"
	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
)

// audience ranks requests by their credentials. An entry is filled and read by those up to its own.
type audience uint8

const (
	anonymous audience = iota
	withCookies
	withCredentials
)

func audienceOfRequest(all []credentials.Credential) audience {
	switch {
	case len(all) == 0:
		return anonymous
	case slices.ContainsFunc(all, func(c credentials.Credential) bool { return c.Kind != credentials.Cookie }):
		return withCredentials
	}
	return withCookies
}

func audienceOfResponse(d *directives, f *freshness) audience {
	switch {
	case f.implied:
		return anonymous
	case d.public, d.sharedMaxAge.stated:
		return withCredentials
	case f.lifetime > 0, f.whileRevalidate > 0:
		return withCookies
	}
	// With no-cache alone, one user's page could pass another's If-Modified-Since.
	return anonymous
}

// speaksOfRequest reports whether a status is about one request's own head or timing, and so says nothing to others.
func speaksOfRequest(status int) bool {
	switch status {
	case http.StatusPartialContent, http.StatusNotModified, http.StatusBadRequest, http.StatusNotAcceptable, http.StatusRequestTimeout,
		http.StatusLengthRequired, http.StatusPreconditionFailed, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
		http.StatusRequestedRangeNotSatisfiable, http.StatusExpectationFailed, http.StatusMisdirectedRequest, http.StatusTooEarly,
		http.StatusPreconditionRequired, http.StatusTooManyRequests, http.StatusRequestHeaderFieldsTooLarge,
		http.StatusNetworkAuthenticationRequired:
		return true
	}
	return false
}

// takesImpliedLifetime lists the statuses that are "heuristically cacheable" (RFC 9110, section 15.1).
func takesImpliedLifetime(status int) bool {
	switch status {
	case http.StatusOK, http.StatusNonAuthoritativeInfo, http.StatusNoContent, http.StatusMultipleChoices, http.StatusMovedPermanently,
		http.StatusPermanentRedirect, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusRequestURITooLong,
		http.StatusNotImplemented:
		return true
	}
	return false
}

// isError lists the statuses that stale-if-error covers (RFC 5861, section 4).
func isError(status int) bool {
	switch status {
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// mayShare reports whether a response may go to another client at all (RFC 9111, section 3).
func mayShare(status int, fields wire.Fields, d *directives, f *freshness) bool {
	label, _ := fields.Get(wire.ContentType)
	isStream := wire.HasPrefixFold(label, "text/event-stream") || wire.HasPrefixFold(label, "multipart/x-mixed-replace") || grpc.HasWebContentType(fields)
	switch {
	case d.noStore, readDirectives(fields, "cdn-cache-control").noStore, readDirectives(fields, "surrogate-control").noStore:
		return false
	case hasField(fields, "set-cookie"), hasField(fields, "set-cookie2"), isStream, fields.Has(wire.Trailer):
		return false
	case status == http.StatusUnauthorized, status == http.StatusProxyAuthRequired: // a challenge is made for one client
		return false
	case d.mustUnderstand && http.StatusText(status) == "":
		return false
	}
	// An error needs a lifetime of its own: many endpoints say public to all that they give.
	return !f.implied || takesImpliedLifetime(status)
}

// readVary returns the names of the headers that select a response. ok is false if no other request can match.
func readVary(fields wire.Fields) (names []string, ok bool) {
	for _, f := range fields {
		for rest := f.Value; f.Kind == wire.Vary && len(rest) > 0; {
			var name []byte
			name, rest = wire.CutItem(rest)
			if len(name) == 0 {
				continue
			}
			// gw writes these itself, so the client's own fields do not tell what the endpoint got.
			kind := wire.KindOf(name)
			if string(name) == "*" || !wire.ValidName(name) || kind == wire.ForwardedFor || kind == wire.RequestID || kind == wire.Traceparent {
				return nil, false
			}
			names = append(names, strings.ToLower(string(name)))
		}
	}
	// Some endpoints compress and do not say why.
	if fields.Has(wire.ContentEncoding) {
		names = append(names, "accept-encoding")
	}
	slices.Sort(names)
	return slices.Compact(names), true
}
