package cache

import (
	"net/http"
	"net/url"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

// invalidate drops the entries that a request may have made untrue (RFC 9111, section 4.4), whichever
// route has stored them. resp is nil if there was none.
func (a *cacheAction) invalidate(x *exchange.Exchange, resp *wire.Response) {
	switch string(x.Req.Method) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return
	}
	if resp == nil && !x.Command.Transaction.MayHaveRun || resp != nil && resp.Status >= http.StatusBadRequest {
		return
	}
	a.store.invalidate(a.store.hashURL(x.Host, x.Req.Target))
	if resp == nil {
		return
	}
	for _, f := range resp.Fields {
		if wire.EqualFold(f.Name, "location") || wire.EqualFold(f.Name, "content-location") {
			a.invalidateLocation(x, f)
		}
	}
}

// invalidateLocation drops the entries of a URL on the request's own host.
func (a *cacheAction) invalidateLocation(x *exchange.Exchange, location wire.Field) {
	asClientGetsIt := &wire.Response{Fields: wire.Fields{location}}
	a.rewrite.BeginResponse(x, asClientGetsIt)
	base, err := url.ParseRequestURI(string(x.Req.Target))
	if err != nil {
		return
	}
	named, err := base.Parse(string(asClientGetsIt.Fields[0].Value))
	if err != nil {
		return
	}
	target := []byte(named.RequestURI())
	onOwnHost := a.store.hashURL(x.Host, target)
	if named.Host == "" || a.store.hashURL([]byte(named.Host), target) == onOwnHost {
		a.store.invalidate(onOwnHost)
	}
}
