package forward

import (
	"bytes"
	"strconv"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

var affinityCookie = wire.NewField("Set-Cookie", "")

// cookieAttributes follow the value of an affinity cookie, for each scheme.
type cookieAttributes struct{ http, https string }

func newCookieAttributes(cfg *config.Affinity, cors *config.CORS) cookieAttributes {
	common := "; Path=" + cfg.Path
	if cfg.Domain != "" {
		common += "; Domain=" + cfg.Domain
	}
	if cfg.MaxAge > 0 {
		common += "; Max-Age=" + strconv.Itoa(int(cfg.MaxAge/time.Second))
	}
	common += "; HttpOnly"
	a := cookieAttributes{http: common, https: common + "; Secure"}
	switch {
	case cfg.SameSite == "lax":
		a.http, a.https = a.http+"; SameSite=Lax", a.https+"; SameSite=Lax"
	case cfg.SameSite == "strict":
		a.http, a.https = a.http+"; SameSite=Strict", a.https+"; SameSite=Strict"
	case cfg.SameSite == "none", cors != nil && cors.Credentials:
		// A browser keeps and sends a cookie for another site's page only so, and that only with Secure.
		a.https += "; SameSite=None"
	}
	if cfg.Secure {
		a.http = a.https
	}
	return a
}

// boundPool returns the pool of a split in which affinity has bound the client to an
// endpoint that can serve, or nil. A weight of 0 takes a pool's clients away, and sticky has its own rule.
func (a *forwardAction) boundPool(x *exchange.Exchange) *Pool {
	if a.sticky != nil {
		return nil
	}
	for i, to := range a.pools {
		if to.affinity != nil && a.weights[i] > 0 && to.Pool.Binds(x.Req.Fields.Cookie(to.affinity)) {
			return to
		}
	}
	return nil
}

// bindClient sets the pool's affinity cookie on an endpoint's response, unless the
// client already has it for that endpoint.
func bindClient(x *exchange.Exchange, to *Pool, resp *wire.Response) {
	transaction := &x.Command.Transaction
	binding := to.Pool.BindingOf(transaction.Endpoint)
	if binding == nil || bytes.Equal(binding[:], transaction.Bound) {
		return
	}
	start := len(x.Text)
	x.Text = append(append(x.Text, to.affinity...), '=')
	x.Text = append(x.Text, binding[:]...)
	if x.Scheme() == "https" {
		x.Text = append(x.Text, to.attributes.https...)
	} else {
		x.Text = append(x.Text, to.attributes.http...)
	}
	resp.Fields = append(resp.Fields, affinityCookie.With(x.Since(start)))
}
