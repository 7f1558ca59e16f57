package static

import (
	"cmp"
	"fmt"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/template"
)

var location = wire.NewField("Location", "")

// redirectAction responds with a template's URL, or with the request's own,
// changed in the parts that the route gives.
type redirectAction struct {
	config.Redirect
	rewrite  *rewrite.Rules
	template template.Template // or nil
}

// NewRedirect returns the action of a route with `redirect`.
func NewRedirect(_ *action.Builder, r *action.Route) action.Action {
	return &redirectAction{Redirect: *r.Config.Redirect, rewrite: r.Rewrite, template: rewrite.URLTemplate(&r.Config, r.Config.Redirect.To)}
}

func (a *redirectAction) Traits() action.Traits { return action.Traits{} }

func (a *redirectAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if len(x.Host) == 0 && a.Host == "" || x.Req.Target[0] != '/' {
		x.Detail = "a redirect needs a Host and a path"
		return nil, exchange.Malformed
	}
	url := a.url(x)
	return x.LocalResponse(a.Status, append(x.LocalFields(), location.With(url)), nil), exchange.Local
}

func (a *redirectAction) url(x *exchange.Exchange) []byte {
	if a.template != nil {
		return a.expand(x)
	}
	start, scheme := len(x.Text), x.Scheme()
	x.Text = append(append(x.Text, cmp.Or(a.Scheme, scheme)...), "://"...)
	switch {
	case a.Host != "":
		x.Text = append(x.Text, a.Host...)
	case a.Scheme != "" && a.Scheme != scheme:
		name, _ := netaddr.CutPort(x.Host) // the port belongs to the old scheme
		x.Text = append(x.Text, name...)
	default:
		x.Text = append(x.Text, x.Host...)
	}
	if a.Path == "" {
		x.Text = append(x.Text, x.Req.Target...)
	} else {
		x.Text = rewrite.AppendUnder(x.Text, a.Path, x.Found.Rest)
	}
	return x.Since(start)
}

// expand gives a path the request's origin, so that no client can make it //other.example.com.
func (a *redirectAction) expand(x *exchange.Exchange) []byte {
	url := x.Since(a.rewrite.ExpandURL(x, a.template))
	if a.template[0].Place == template.InOrigin {
		return url
	}
	start := len(x.Text)
	x.Text = append(append(append(x.Text, x.Scheme()...), "://"...), x.Host...)
	x.Text = append(x.Text, url...)
	return x.Since(start)
}

func (a *redirectAction) Describe(x *exchange.Exchange) string {
	if len(x.Host) == 0 || x.Req.Target[0] != '/' {
		return fmt.Sprintf("redirects with %d", a.Status)
	}
	return fmt.Sprintf("redirects with %d to %s", a.Status, a.url(x))
}
