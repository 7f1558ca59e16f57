// Package exchange is what an action may use of a request: its body, its command to
// an endpoint, its outcome, and the responses that gw makes itself. Package proxy writes them.
package exchange

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/observe/tracing"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream/transport"
)

// Exchange is one request and its response. It is pooled, and each part keeps its scratch space for the next request.
type Exchange struct {
	Arrival
	result
	Phases Phases
	Stream Stream

	// Filter is the request as filters see it. Its Forward has the fields that they have supplied for the endpoint.
	Filter filter.Request
	// Inherited has the filters of other routes that the request has been given so far.
	Inherited []*filters.Step

	body    requestBody
	Command command
	local   localResponse
	// Text backs the values that gw writes into the messages. It only grows
	// during a request, so a slice of it stays true.
	Text []byte
}

// Arrival is the request as it came, and what the phases before its action learn
// of it. No phase edits the head after match: the endpoint gets a copy.
type Arrival struct {
	Req  *server.Request
	Task *task.Task // the request's, unless its command goes on without the client
	Log  *zerolog.Logger
	Span *tracing.Span // nil unless the request is sampled

	Host, Path, RequestID, Traceparent []byte
	Client                             netip.Addr
	Trusted                            bool // it came through a trusted proxy
	grpc                               bool
	MadeID                             bool          // RequestID is gw's own
	Waited                             bool          // so Req.Start is no longer the time
	Timeout                            time.Duration // the client's own, or 0

	Found      router.Match
	Vary       []byte         // the headers that chose the route, or nil
	ErrorPages map[int][]byte // the route's, by status

	// For templates. Groups and Target are nil until one needs them.
	Groups       [][]byte
	Target       []byte // what rewrite_path makes
	KeptQuery    []byte // stands in for the query while rewrite_path is filled in
	HasKeptQuery bool
}

// result is what the phases leave for the response, the metrics and the log.
type result struct {
	Detail     string // why gw refuses, for the client
	RefusedBy  string // the name of a filter, or ""
	RetryAfter time.Duration
	Cause      error // for the log

	Status        int // once a head is on its way
	CountedStatus int // if another than Status
	Metrics       *Metrics
	overhead      overhead

	Next Continuation // or nil
	// ActionState is pooled memory of the action that the response still needs, or nil.
	ActionState interface{ Release() }
	Observer    Observer // or nil
	Editor      Editor   // or nil
}

// Editor lets an action send other fields than the client has.
type Editor interface {
	// EditFields gets a copy of the fields, as filters pass them on and before the route's rules.
	EditFields(wire.Fields) wire.Fields
}

// Observer sees a command as its endpoint gets it.
type Observer interface {
	// Sending is called before x.Command.Request goes to a pool, and again if it goes to another. It may wrap the Upload.
	Sending(x *Exchange)
	// Release is called when the request has ended, and nothing reads its Upload any more.
	Release()
}

// Phases is what an action may ask of the phases around it.
type Phases interface {
	transport.Client
	// AdmitAt takes the request through the further guards of another path that it leads to.
	AdmitAt(path []byte) (*wire.Response, Outcome)
	// MayCopyTo reports whether the request has passed all that guards one of Traits.CopiesTo, given by its index.
	// host, unless it is empty, is the copy's own.
	MayCopyTo(pool int, host []byte) bool
	// Release comes before a long wait. It gives up the request's config, and its place among limits.max_inflight.
	Release()
	// EditTrailers applies the route's rules to the request's trailers.
	EditTrailers(wire.Fields) wire.Fields
	// StandIn returns a function that refuses the client while the action still uses the exchange. That returns the status.
	StandIn() func(Outcome, error) int
}

// Stream is a request that lasts, as reloads and drains see it.
type Stream interface {
	// Watch has a reload abort the request with task.Revoked, if it must.
	Watch()
	// WatchEvents also has it end when its listener closes.
	WatchEvents()
	// Revoked reports whether the config in force refuses it. t is the calling task.
	Revoked(t *task.Task) bool
	// Refused returns the refusal that Revoked has found, or Undecided.
	Refused() Outcome
}

// ErrPanicked is the fault of a request whose code has panicked.
var ErrPanicked = errors.New(Panicked.Detail())

// Reset releases what the request held, and readies the exchange for another.
func (x *Exchange) Reset() {
	if x.ActionState != nil {
		x.ActionState.Release()
	}
	if x.Observer != nil {
		x.Observer.Release()
	}
	x.body.release()
	x.Command.Reset()
	if x.Filter.Caller != nil {
		x.Filter = filter.Request{Forward: x.Filter.Forward[:0], Reply: x.Filter.Reply[:0]}
		x.Inherited = x.Inherited[:0]
	}
	x.Arrival, x.result, x.Text = Arrival{}, result{}, x.Text[:0]
}

// Supplied returns the fields that filters have added for the endpoint.
func (x *Exchange) Supplied() wire.Fields { return wire.Fields(x.Filter.Forward) }

// Continuation is the second half of an action that has returned Pending.
type Continuation interface {
	// Resume is called each time that the request's task is woken, and returns as Act does.
	Resume(*Exchange) (*wire.Response, Outcome)
}

// Suspend has an action return until next can go on.
func (x *Exchange) Suspend(next Continuation) (*wire.Response, Outcome) {
	x.Next = next
	return nil, Pending
}

// Complete takes what an action has returned, and waits while that is Pending.
func (x *Exchange) Complete(resp *wire.Response, end Outcome) (*wire.Response, Outcome) {
	for end == Pending {
		x.Task.Block()
		resp, end = x.Next.Resume(x)
	}
	return resp, end
}

// Since returns what was appended to x.Text from start on.
func (x *Exchange) Since(start int) []byte { return x.Text[start:len(x.Text):len(x.Text)] }

// Number returns n as text that lasts until the request has ended.
func (x *Exchange) Number(n int64) []byte {
	start := len(x.Text)
	x.Text = strconv.AppendInt(x.Text, n, 10)
	return x.Since(start)
}

// ID returns the request's X-Request-Id, and makes one if it came with none.
func (x *Exchange) ID() []byte {
	if x.RequestID == nil {
		var random [16]byte
		binary.LittleEndian.PutUint64(random[:], rand.Uint64())
		binary.LittleEndian.PutUint64(random[8:], rand.Uint64())
		start := len(x.Text)
		x.Text = hex.AppendEncode(x.Text, random[:])
		x.RequestID, x.MadeID = x.Since(start), true
	}
	return x.RequestID
}

// Scheme returns the one that the client used, which a trusted proxy may state.
func (x *Exchange) Scheme() string { return router.Scheme(x.Req.Fields, x.Req.Peer.HTTPS()) }

// ShortenTimeout takes a client's own limit, if that is above 0 and the shortest so far.
func (x *Exchange) ShortenTimeout(d time.Duration) {
	if d > 0 && (x.Timeout == 0 || d < x.Timeout) {
		x.Timeout = d
	}
}

// Survive makes a panic cost this request alone. It is deferred on a goroutine that the server does not know.
func (x *Exchange) Survive(then func()) {
	if cause := recover(); cause != nil {
		x.Log.Error().Str("panic", fmt.Sprint(cause)).Bytes("stack", debug.Stack()).Msg("request failed")
		then()
	}
}
