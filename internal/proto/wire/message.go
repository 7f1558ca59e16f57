// Package wire holds HTTP messages as they are apart from any HTTP version,
// and the header rules that every version shares. It does no I/O.
package wire

import "github.com/gw/gw/internal/task"

// Unknown is the length of a body that is not known until it ends.
const Unknown = -1

// MaxFields is the most lines in a head or a trailer block.
const MaxFields = 1024

// MaxResponseHead is the largest response head or trailer block.
const MaxResponseHead = 128 << 10

// MaxInterims is the most 1xx responses before a final one.
const MaxInterims = 128

// Request is a request head with its body. Its owner keeps every slice valid
// until the response's body is closed.
type Request struct {
	Method []byte
	Target []byte // path and query, as they came
	Host   []byte
	// Fields are the end-to-end fields: no Host and nothing hop-by-hop.
	// Content-Length keeps its place among them; a writer adds it when it is
	// missing and Length is above 0.
	Fields Fields
	Length int64  // of the body, or Unknown
	Body   []byte // the whole body, when Upload is nil
	Upload Upload // a body that is still arriving
	// Upgrade is the protocol that the client asks to switch to.
	Upgrade []byte
	// WantsTrailers is set when the client sent "TE: trailers".
	WantsTrailers bool
	// Once forbids sending the request a second time, whatever its method.
	Once bool
}

// Upload is a request body that is still arriving.
type Upload interface {
	// Next waits for more of the body and returns at least one byte, valid
	// until the next call, or an error. Only a whole body ends in io.EOF. An abort
	// of t, the calling task, ends the wait and leaves the rest of the body as it is.
	Next(t *task.Task) ([]byte, error)
	// Trailers is valid after io.EOF.
	Trailers() Fields
}

// MessageUpload is an Upload that may be a stream of gRPC messages.
type MessageUpload interface {
	// OverHTTP2 says that the body goes to an HTTP/2 endpoint. The goroutine
	// that calls Next calls it first.
	OverHTTP2()
}

// Response is a response head with its body. Reason, Fields and Upgrade are
// valid until the first call of Body.Next or Body.Close.
type Response struct {
	Status int
	Reason []byte // empty over HTTP/2
	// Fields are the end-to-end fields, with Content-Length as in Request.
	Fields Fields
	// Length counts the body bytes that follow, or is Unknown. It is 0 after
	// HEAD, 204 and 304 and when an HTTP/2 head ends its stream.
	Length int64
	Body   Download
	// Local is set if gw gives the response itself. Body may then be nil.
	Local bool
	// Upgrade is set after 101, when Body has the connection.
	Upgrade []byte
}

// Download is a response body that is still arriving.
type Download interface {
	// Next waits for more of the body and returns at least one byte, valid
	// until the next call, or an error. Only a whole body ends in io.EOF.
	Next() ([]byte, error)
	// Ready reports whether Next would return without waiting.
	Ready() bool
	// Trailers is valid after io.EOF, until Close.
	Trailers() Fields
	// Close must be called once. It cancels an exchange that is not complete,
	// and returns only when nothing uses the Request any more.
	Close()
}

// IsHead reports whether the response has no body whatever its head says.
func (r *Request) IsHead() bool { return string(r.Method) == "HEAD" }

// ForbidsLength reports whether a response of this status must have no
// Content-Length (RFC 9110, section 8.6). HTTP/2 clients refuse one that does.
func ForbidsLength(status int) bool { return status < 200 || status == 204 }

// Bodiless reports whether a response of this status never has a body
// (RFC 9110, section 6.4.1).
func Bodiless(status int) bool { return status < 200 || status == 204 || status == 304 }
