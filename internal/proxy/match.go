package proxy

import (
	"bytes"
	"errors"
	"unsafe"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/units"
)

var errTimeoutHeader = errors.New("the Gw-Timeout header is not a duration above 0, such as 250ms")

func match(x *request) exchange.Outcome {
	req := x.Req
	x.Host, x.Client = req.Host, req.Peer.Addr
	x.Path, _, _ = bytes.Cut(req.Target, []byte("?"))
	if req.Fault != nil {
		// A refused URL or host may hold a password, which the log must not.
		x.Host = nil
		if !bytes.HasPrefix(x.Path, []byte("/")) {
			x.Path = nil
		}
		return x.RefuseFault(req.Fault)
	}
	if end := x.readFields(); end != exchange.Undecided {
		return end
	}
	if x.binding.passthrough != nil {
		if end := x.refusePassedThrough(); end != exchange.Undecided {
			return end
		}
	}
	found, err := x.binding.table.Match(&req.Request, req.Peer.HTTPS())
	if found.Varies() {
		start := len(x.Text)
		x.Text = x.binding.table.AppendVary(x.Text, &found)
		x.Vary = x.Since(start)
	}
	switch {
	case errors.Is(err, router.ErrNoRoute):
		return exchange.NoRoute
	case err != nil:
		return x.Refuse(exchange.Malformed, err)
	}
	x.route, x.Found = x.binding.routes[found.Route], found
	x.Metrics, x.ErrorPages = x.route.metrics, x.route.errorPages
	if x.misdirected() {
		return exchange.Misdirected
	}
	if x.returned && x.loops() {
		return exchange.Looped
	}
	return exchange.Undecided
}

// readFields notes, in one pass, what the request's fields tell gw. It removes
// those that this client has no right to send before any route can go by them.
func (x *request) readFields() exchange.Outcome {
	req := x.Req
	x.Trusted = req.Settings.Trusted.Contains(req.Peer.Addr)
	if x.Trusted {
		x.Client, x.unknownClient = clientAddress(req.Peer.Addr, req.Fields, req.Settings.Trusted)
	}
	x.DetectGRPC()
	end, kept := exchange.Undecided, 0
	for i := range req.Fields {
		switch f := &req.Fields[i]; f.Kind {
		case wire.RequestID:
			x.RequestID = f.Value
		case wire.Traceparent:
			if x.Traceparent == nil {
				x.Traceparent = f.Value
			} else {
				x.Traceparent = []byte{} // it is no list, so two are invalid
			}
		case wire.Via:
			if bytes.Contains(f.Value, x.runtime.ViaName) {
				x.returned = true
			}
		case wire.GwTimeout:
			// The string does not outlive the call, and so needs no copy.
			d, err := units.ParseDuration(unsafe.String(unsafe.SliceData(f.Value), len(f.Value)))
			if err != nil || d <= 0 {
				end = x.Refuse(exchange.Malformed, errTimeoutHeader)
			}
			x.ShortenTimeout(d)
		case wire.ClientCert:
			continue
		case wire.ForwardedFor, wire.ForwardedProto, wire.ForwardedHost, wire.ForwardedOther:
			if !x.Trusted || f.Kind == wire.ForwardedOther && !namesClient(f, x.Client) {
				x.recheck.untrustedForwarding = append(x.recheck.untrustedForwarding, *f)
				continue
			}
		}
		if kept != i {
			req.Fields[kept] = req.Fields[i]
		}
		kept++
	}
	req.Fields = append(req.Fields[:kept], x.identity()...)
	return end
}
