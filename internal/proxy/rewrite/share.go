package rewrite

import (
	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

// ShareRules are how one share of a split edits headers.
type ShareRules struct {
	route    *Rules
	request  headerRules
	response responseRules
}

// newShareRules returns an entry for each share, which is nil if it edits nothing.
func newShareRules(rw *Rules) (all []*ShareRules) {
	for i := range rw.cfg.Split {
		var rules *ShareRules
		if share := &rw.cfg.Split[i]; share.EditsHeaders() {
			rules = &ShareRules{rw, newHeaderRules(share.RequestHeaders, rw.cfg.PathRegex), responseRulesOf(&config.Route{PathRegex: rw.cfg.PathRegex}, share.ResponseHeaders)}
		}
		all = append(all, rules)
	}
	return all
}

// Share returns the rules of split[i], or nil.
func (rw *Rules) Share(i int) *ShareRules { return rw.shares[i] }

// Request edits what Rules.Request has made.
func (s *ShareRules) Request(x *exchange.Exchange) {
	out := &x.Command.Request
	out.Fields = s.route.addHeaders(x, s.request.stripSpellings(out.Fields), &s.request)
}

// Response edits an endpoint's response.
func (s *ShareRules) Response(x *exchange.Exchange, resp *wire.Response) {
	if s.response.removesVary {
		resp.Fields = resp.Fields.Without(wire.Vary)
	}
	resp.Fields = s.route.addHeaders(x, s.response.strip(resp.Fields), &s.response.headerRules)
}

// StripTrailers leaves out of a request's trailers the names that the route, or any share, sets or removes.
func (rw *Rules) StripTrailers(fields wire.Fields) wire.Fields {
	for _, share := range rw.shares {
		if share != nil {
			fields = share.request.stripSpellings(fields)
		}
	}
	return rw.Strip(fields)
}
