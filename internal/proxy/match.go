package proxy

import (
	"bytes"
	"errors"
	"net/netip"
	"time"
	"unsafe"

	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/units"
)

var errTimeoutHeader = errors.New("the Gw-Timeout header is not a duration above 0, such as 250ms")

// arrival is the request as it came, and what match learns of it. No later
// phase edits the head: rewrite makes a copy for the endpoint.
type arrival struct {
	runtime  *Runtime
	listener *Listener
	binding  *binding // nil once the request no longer counts among its users
	req      *server.Request
	task     *task.Task // the request's, unless its command goes on without the client

	host, path, requestID, traceparent []byte
	client                             netip.Addr
	unknownClient                      bool // a trusted proxy could not give its address, so client is that proxy
	trusted, grpc                      bool
	returned                           bool          // it has passed this gateway before
	timeout                            time.Duration // the client's own, or 0

	route *route
	found router.Match
	rest  []byte // of the target, after the route's prefix
	vary  []byte // the headers that chose the route, or nil

	// For templates. groups and target are nil until one needs them.
	groups       [][]byte
	target       []byte // what rewrite_path makes
	keptQuery    []byte // stands in for the query while rewrite_path is filled in
	hasKeptQuery bool
	madeID       bool // requestID is gw's own
}

func match(x *exchange) outcome {
	req := x.req
	x.host, x.client = req.Host, req.Peer.Addr
	x.path, _, _ = bytes.Cut(req.Target, []byte("?"))
	if req.Fault != nil {
		// A refused URL or host may hold a password, which the log must not.
		x.host = nil
		if !bytes.HasPrefix(x.path, []byte("/")) {
			x.path = nil
		}
		return x.refuseFault(req.Fault)
	}
	if end := x.readFields(); end != undecided {
		return end
	}
	found, err := x.binding.table.Match(&req.Request, req.Peer.HTTPS())
	if found.Varies() {
		start := len(x.text)
		x.text = x.binding.table.AppendVary(x.text, &found)
		x.vary = x.since(start)
	}
	switch {
	case errors.Is(err, router.ErrNoRoute):
		return noRoute
	case err != nil:
		return x.refuse(malformed, err)
	}
	x.route, x.rest, x.found = x.binding.routes[found.Route], found.Rest, found
	x.metrics = x.route.metrics
	if x.misdirected() {
		return misdirected
	}
	if x.returned && x.loops() {
		return looped
	}
	return undecided
}

// readFields notes, in one pass, what the request's fields tell gw. It removes
// those that this client has no right to send before any route can go by them.
func (x *exchange) readFields() outcome {
	req := x.req
	x.trusted = req.Settings.Trusted.Contains(req.Peer.Addr)
	if x.trusted {
		x.client, x.unknownClient = clientAddress(req.Peer.Addr, req.Fields, req.Settings.Trusted)
	}
	x.grpc = req.Version == "2" && grpc.HasContentType(req.Fields)
	end, kept := undecided, 0
	for i := range req.Fields {
		switch f := &req.Fields[i]; f.Kind {
		case wire.RequestID:
			x.requestID = f.Value
		case wire.Traceparent:
			if x.traceparent == nil {
				x.traceparent = f.Value
			} else {
				x.traceparent = []byte{} // it is no list, so two are invalid
			}
		case wire.Via:
			if bytes.Contains(f.Value, x.runtime.ViaName) {
				x.returned = true
			}
		case wire.GwTimeout:
			// The string does not outlive the call, and so needs no copy.
			d, err := units.ParseDuration(unsafe.String(unsafe.SliceData(f.Value), len(f.Value)))
			if err != nil || d <= 0 {
				end = x.refuse(malformed, errTimeoutHeader)
			}
			x.shortenTimeout(d)
		case wire.GRPCTimeout:
			if x.grpc {
				x.shortenTimeout(grpc.ParseTimeout(f.Value))
			}
		case wire.ClientCert:
			continue
		case wire.ForwardedFor, wire.ForwardedProto, wire.ForwardedHost, wire.ForwardedOther:
			if !x.trusted || f.Kind == wire.ForwardedOther && !credible(f, x.client) {
				x.recheck.disbelieved = append(x.recheck.disbelieved, *f)
				continue
			}
		}
		if kept != i {
			req.Fields[kept] = req.Fields[i]
		}
		kept++
	}
	req.Fields = append(req.Fields[:kept], req.Identity()...)
	return end
}

func (x *exchange) shortenTimeout(d time.Duration) {
	if d > 0 && (x.timeout == 0 || d < x.timeout) {
		x.timeout = d
	}
}
