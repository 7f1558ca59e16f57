// Package filter says how a request is admitted or refused on its way to a
// route's action, and how the head of its response is edited. gw's own guards
// are filters, and a program adds its own through gateway.Options.
package filter

import (
	"net/netip"
	"time"
)

// Filter judges the requests of a route. Many goroutines call it at once. It
// may wait for another service, since each request has a goroutine of its own.
type Filter interface {
	// Traits is asked once, when a config is built.
	Traits() Traits
	// Request admits or refuses r. Nothing of r may be kept after the call.
	Request(r *Request) Verdict
}

// ResponseEditor is a Filter that also edits the head of every response on its
// route, whether an endpoint or gw gives it. That includes the refusals of other
// filters, so Response may be called for a request that Request has not seen.
type ResponseEditor interface {
	Response(r *Request, resp *Response)
}

// Traits are what gw must know of a filter before any request comes.
type Traits struct {
	// Guard says that the filter decides who may pass. It then holds for every
	// request that the route matches, in any spelling, and other routes inherit it.
	// After a reload, it asks the filter again about each stream that is still open.
	Guard bool
	// Limit says that the filter counts requests, and is inherited likewise.
	Limit bool
	// Supplies names the headers by which the filter tells the endpoint who the
	// client is. A client's own are removed, on every route to the same endpoints.
	Supplies []string
	// Consumes names the client's headers that must not reach the endpoint.
	Consumes []string
}

// Request is a request as it came. A filter changes only Identity, Forward and Reply.
type Request struct {
	Method []byte
	Host   []byte
	Target []byte // the path and query, with their escapes
	Header Header
	// Client is the caller's address; behind a trusted proxy, the one that the proxy gives.
	// It is the zero Addr if the proxy gives something else, such as "unknown".
	Client netip.Addr
	// Time is when the request began.
	Time time.Time
	// Again is set when a guard is asked again about an open stream. There is no body then.
	Again bool

	// Identity is who a sign-in filter has found the client to be.
	Identity []byte
	// Forward holds headers to add for the endpoint, in place of the client's of those names.
	Forward Header
	// Reply holds the headers of a refusal or an answer. It is empty when a filter begins.
	Reply Header

	Caller
}

// Caller is the client that waits for the response.
type Caller interface {
	// Body waits for the whole body, within the route's max_request_bytes. After
	// an error gw refuses the request by itself, whatever the verdict.
	Body() ([]byte, error)
	// Gone reports, without waiting, whether the client has left.
	Gone() bool
}

// Response is the head of a response.
type Response struct {
	Status int // to read only
	Header Header
	// Local is set if gw gives the response, and not an endpoint.
	Local bool
}
