package proxy

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"

	"github.com/gw/gw/internal/proto/wire"
)

var (
	forwardedFor   = wire.NewField("X-Forwarded-For", "")
	forwardedHost  = wire.NewField("X-Forwarded-Host", "")
	forwardedPlain = wire.NewField("X-Forwarded-Proto", "http")
	forwardedTLS   = wire.NewField("X-Forwarded-Proto", "https")
	requestID      = wire.NewField("X-Request-Id", "")
	via            = wire.NewField("Via", "")
)

// rewrite makes x.command.request what the endpoint gets. docs/http.md lists the changes.
func rewrite(x *exchange) {
	r, out := x.route, &x.command.request
	fields := x.addForwarding(x.admittedFields())
	if r.requestRules.target.sendsPrefix {
		fields = x.addPrefix(fields)
	}
	if x.requestID == nil || x.madeID {
		fields = append(fields, requestID.With(x.id()))
	}
	fields = append(fields, x.ownVia())
	if x.span != nil {
		fields = x.span.PassOn(fields)
	}

	*out = x.req.Request
	out.Fields, out.Target = x.addHeaders(r.requestRules.strip(fields), &r.requestRules.headerRules), x.rewrittenTarget()
	if len(r.host) > 0 {
		out.Host = r.host
	}
	x.restoreTags(out)
}

// admittedFields returns a copy of the client's fields, as the route's filters pass them on.
func (x *exchange) admittedFields() wire.Fields {
	fields := x.route.requestRules.withhold(append(x.command.request.Fields[:0], x.req.Fields...))
	if len(x.inheritedSteps()) > 0 {
		fields = slices.DeleteFunc(fields, func(f wire.Field) bool { return x.withholds(f.Name) })
	}
	added := x.filters.forwarded()
	for i := range added {
		fields = fields.WithoutVariable(added[i].Name)
	}
	return append(fields, added...)
}

// addForwarding says who the client is. Only a trusted proxy's own words are
// still among the fields.
func (x *exchange) addForwarding(fields wire.Fields) wire.Fields {
	chain := x.req.Peer.Text
	if x.trusted {
		start := len(x.text)
		for _, f := range fields {
			if f.Kind == wire.ForwardedFor && len(f.Value) > 0 {
				x.text = append(append(x.text, f.Value...), ", "...)
			}
		}
		x.text = append(x.text, chain...)
		fields, chain = fields.Without(wire.ForwardedFor), x.since(start)
	}
	fields = append(fields, forwardedFor.With(chain))
	if !x.trusted || !fields.Has(wire.ForwardedProto) {
		fields = append(fields, x.ownScheme())
	}
	if len(x.host) > 0 && (!x.trusted || !fields.Has(wire.ForwardedHost)) {
		fields = append(fields, forwardedHost.With(x.host))
	}
	return fields
}

func (x *exchange) ownScheme() wire.Field {
	if x.req.Peer.HTTPS() {
		return forwardedTLS
	}
	return forwardedPlain
}

// id returns the request's X-Request-Id, and makes one if it came with none.
func (x *exchange) id() []byte {
	if x.requestID == nil {
		var random [16]byte
		binary.LittleEndian.PutUint64(random[:], rand.Uint64())
		binary.LittleEndian.PutUint64(random[8:], rand.Uint64())
		start := len(x.text)
		x.text = hex.AppendEncode(x.text, random[:])
		x.requestID, x.madeID = x.since(start), true
	}
	return x.requestID
}
