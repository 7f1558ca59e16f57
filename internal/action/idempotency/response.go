package idempotency

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/store"
)

// A body that is larger or slower than this flows on to the first client, and is not stored.
const (
	maxKeptBody = 1 << 20
	maxKeptTime = time.Minute
)

// Kept says how much of a response the store has.
type Kept string

// The words are part of the record's format.
const (
	Whole    Kept = "whole"
	HeadOnly Kept = "head"
	// Failure stands for gw's own 502 or 504, and has only a status.
	Failure Kept = "failure"
)

// Response is how a keyed command ended, or the result of its reply.
type Response struct {
	Status int
	Kept   Kept
	// Endpoint is the address that responded, which rewrite_location needs.
	Endpoint string
	Fields   wire.Fields
	Body     []byte
}

// Encode writes a line like "201 whole 10.0.0.1:80", a line for each field but
// Set-Cookie, an empty line and the body.
func (r *Response) Encode() []byte {
	text := fmt.Appendf(nil, "%d %s %s\n", r.Status, r.Kept, r.Endpoint)
	for _, f := range r.Fields {
		if !wire.EqualFold(f.Name, "set-cookie") {
			text = fmt.Appendf(text, "%s: %s\n", f.Name, f.Value)
		}
	}
	return append(append(text, '\n'), r.Body...)
}

// Decode returns a response that borrows text. It lets nothing pass that could break a connection.
func Decode(text []byte) (*Response, error) {
	head, body, ended := bytes.Cut(text, []byte("\n\n"))
	lines := bytes.Split(head, []byte("\n"))
	code, rest, _ := bytes.Cut(lines[0], []byte(" "))
	kept, endpoint, _ := bytes.Cut(rest, []byte(" "))
	status, _ := strconv.Atoi(string(code))
	r := &Response{Status: status, Kept: Kept(kept), Endpoint: string(endpoint), Body: body}
	if !ended || status < 200 || status > 999 || r.Kept != Whole && r.Kept != HeadOnly && r.Kept != Failure {
		return nil, store.ErrUnreadable
	}
	for _, line := range lines[1:] {
		name, value, found := bytes.Cut(line, []byte(": "))
		if !found || !wire.ValidName(name) || !wire.ValidValue(value) || wire.KindOf(name).HopByHop() || wire.EqualFold(name, "set-cookie") {
			return nil, store.ErrUnreadable
		}
		r.Fields = append(r.Fields, wire.Field{Name: name, Value: value, Kind: wire.KindOf(name)})
	}
	return r, nil
}

// InvitesRepeat reports whether a status says that the endpoint did not run the command, and may later.
func InvitesRepeat(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return true
	}
	return false
}

// Failed is the ending of a command that may have run, and that got gw's own status.
func Failed(status int) store.Ending {
	text := (&Response{Status: status, Kept: Failure}).Encode()
	return store.Ending{Response: text, Short: text, Awaits: true}
}

// Capture is an endpoint's response, for its first client and for the store, in one copy.
type Capture struct {
	held.Response
	Ending store.Ending
	// Whole is false if some of the body is still with the endpoint.
	Whole     bool
	BodyBytes int
}

// NewCapture reads as much of resp as is stored. While there is no room in memory,
// the body waits in the endpoint's connection.
func NewCapture(resp *wire.Response, endpoint string, memory *budget.Account) (*Capture, error) {
	c := new(Capture)
	stored := Response{Status: resp.Status, Kept: HeadOnly, Endpoint: endpoint, Fields: resp.Fields}
	short := stored.Encode()
	// After a 5xx, as after a 202, a worker may have the job.
	c.Ending = store.Ending{Response: short, Short: short, Awaits: resp.Status == http.StatusAccepted || resp.Status >= 500}

	limits := held.Limits{Bytes: maxKeptBody, Time: maxKeptTime}
	label, _ := resp.Fields.Get(wire.ContentType)
	if wire.HasPrefixFold(label, "text/event-stream") {
		limits.Time = 0
	}
	stored.Kept = Whole
	head, taken := stored.Encode(), 0
	text, whole, err := c.Read(head, resp, limits, func(n int) bool {
		if held.AwaitRoom(memory, n) != nil {
			return false
		}
		taken = n
		return true
	})
	memory.Give(budget.Responses, taken-cap(text)-2*len(head))
	if whole {
		c.Ending.Response, c.Whole = text, true
	}
	c.BodyBytes = len(text) - len(head)
	return c, err
}
