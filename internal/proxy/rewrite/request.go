package rewrite

import (
	"slices"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/compress"
	"github.com/gw/gw/internal/proxy/filters"
)

// The fields that gw adds to a request.
var (
	forwardedFor   = wire.NewField("X-Forwarded-For", "")
	forwardedHost  = wire.NewField("X-Forwarded-Host", "")
	forwardedPlain = wire.NewField("X-Forwarded-Proto", "http")
	forwardedTLS   = wire.NewField("X-Forwarded-Proto", "https")
	ViaField       = wire.NewField("Via", "")
)

// Request makes x.Command.Request what the endpoint gets. docs/http.md lists the changes.
func (rw *Rules) Request(x *exchange.Exchange) {
	out := &x.Command.Request
	fields := rw.AdmittedFields(x)
	if x.Editor != nil {
		fields = x.Editor.EditFields(fields)
	}
	fields = AddForwarding(x, fields)
	if rw.target.sendsPrefix {
		fields = rw.addPrefix(x, fields)
	}
	fields = rw.AddHop(x, fields)
	*out = x.Req.Request
	out.Fields, out.Target = rw.addHeaders(x, rw.Strip(fields), &rw.headers), rw.RewrittenTarget(x)
	if len(rw.Host) > 0 {
		out.Host = rw.Host
	}
	rw.RestoreTags(x, out)
}

// AdmittedFields returns a copy of the client's fields, as the route's filters pass them on.
func (rw *Rules) AdmittedFields(x *exchange.Exchange) wire.Fields {
	fields := rw.Withhold(append(x.Command.Request.Fields[:0], x.Req.Fields...))
	if len(x.Inherited) > 0 {
		fields = slices.DeleteFunc(fields, func(f wire.Field) bool { return rw.withholds(x, f.Name) })
	}
	added := x.Supplied()
	for i := range added {
		fields = fields.WithoutVariable(added[i].Name)
	}
	return append(fields, added...)
}

// AddForwarding says who the client is. Only a trusted proxy's own words are
// still among the fields.
func AddForwarding(x *exchange.Exchange, fields wire.Fields) wire.Fields {
	chain := x.Req.Peer.Text
	if x.Trusted {
		start := len(x.Text)
		for _, f := range fields {
			if f.Kind == wire.ForwardedFor && len(f.Value) > 0 {
				x.Text = append(append(x.Text, f.Value...), ", "...)
			}
		}
		x.Text = append(x.Text, chain...)
		fields, chain = fields.Without(wire.ForwardedFor), x.Since(start)
	}
	fields = append(fields, forwardedFor.With(chain))
	if !x.Trusted || !fields.Has(wire.ForwardedProto) {
		fields = append(fields, OwnScheme(x))
	}
	if len(x.Host) > 0 && (!x.Trusted || !fields.Has(wire.ForwardedHost)) {
		fields = append(fields, forwardedHost.With(x.Host))
	}
	return fields
}

// OwnScheme returns the X-Forwarded-Proto of the client's connection to gw.
func OwnScheme(x *exchange.Exchange) wire.Field {
	if x.Req.Peer.HTTPS() {
		return forwardedTLS
	}
	return forwardedPlain
}

// AddHop adds the request's id, this gateway's Via and the trace.
func (rw *Rules) AddHop(x *exchange.Exchange, fields wire.Fields) wire.Fields {
	if x.RequestID == nil || x.MadeID {
		fields = append(fields, exchange.RequestIDField.With(x.ID()))
	}
	fields = append(fields, rw.ownVia(x))
	if x.Span != nil {
		fields = x.Span.PassOn(fields)
	}
	return fields
}

// AsSent sets sent to the request with its rewritten target and headers.
func (rw *Rules) AsSent(x *exchange.Exchange, sent *wire.Request) {
	room := sent.Fields[:0]
	*sent = x.Req.Request
	sent.Target = rw.RewrittenTarget(x)
	sent.Fields = rw.addHeaders(x, rw.Strip(append(room, x.Req.Fields...)), &rw.headers)
	for _, share := range rw.shares { // none is drawn yet, so the guards of each count
		if share != nil {
			sent.Fields = rw.addHeaders(x, sent.Fields, &share.request)
		}
	}
}

// Strip leaves out the names that the route sets or removes.
func (rw *Rules) Strip(fields wire.Fields) wire.Fields { return rw.headers.stripSpellings(fields) }

func (h *headerRules) stripSpellings(fields wire.Fields) wire.Fields {
	for _, name := range h.remove {
		fields = fields.WithoutVariable(name)
	}
	return fields
}

// Withhold leaves out the fields that no client may send on.
func (rw *Rules) Withhold(fields wire.Fields) wire.Fields {
	for _, name := range rw.Withheld {
		fields = fields.WithoutVariable(name)
	}
	return fields
}

// withholds reports whether a header of the client's is kept from the endpoint.
func (rw *Rules) withholds(x *exchange.Exchange, header []byte) bool {
	return slices.ContainsFunc(rw.Withheld, func(name []byte) bool { return wire.SameVariable(name, header) }) ||
		slices.ContainsFunc(x.Inherited, func(s *filters.Step) bool {
			return filters.HasName(s.Supplies, header) || filters.HasName(s.Consumes, header)
		})
}

// FieldsFor returns the fields in which to look for a header that tells clients
// apart: the filters' if they supply it, and otherwise the client's.
func (rw *Rules) FieldsFor(x *exchange.Exchange, name []byte) wire.Fields {
	if filters.HasName(rw.Identities, name) {
		return x.Supplied()
	}
	return x.Req.Fields
}

// ownVia returns the Via field that this gateway adds to a request.
func (rw *Rules) ownVia(x *exchange.Exchange) wire.Field {
	start := len(x.Text)
	x.Text = append(x.Text, x.Req.Version...)
	x.Text = append(x.Text, ' ')
	x.Text = append(x.Text, rw.viaName...)
	x.Text = append(x.Text, rw.ViaMark...)
	return ViaField.With(x.Since(start))
}

// RestoreTags undoes, in a copy of the request, what compressing does to entity tags.
func (rw *Rules) RestoreTags(x *exchange.Exchange, req *wire.Request) {
	if rw.RestoresTags {
		compress.RestoreTags(req, &x.Text)
	}
}
