package proxy

import (
	"cmp"
	"fmt"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/template"
)

var location = wire.NewField("Location", "")

// redirectAction answers with a template's URL, or with the request's own,
// changed in the parts that the route gives.
type redirectAction struct {
	config.Redirect
	template template.Template // or nil
}

func newRedirectAction(_ *builder, r *route) action {
	if r.cfg.Redirect == nil {
		return nil
	}
	return &redirectAction{Redirect: *r.cfg.Redirect, template: urlTemplate(&r.cfg, r.cfg.Redirect.To)}
}

func (a *redirectAction) act(x *exchange) (*wire.Response, outcome) {
	if len(x.host) == 0 && a.Host == "" || x.req.Target[0] != '/' {
		x.detail = "a redirect needs a Host and a path"
		return nil, malformed
	}
	url := a.url(x)
	return x.localResponse(a.Status, append(x.localFields(), location.With(url)), nil), local
}

func (a *redirectAction) url(x *exchange) []byte {
	if a.template != nil {
		return a.expand(x)
	}
	start, scheme := len(x.text), x.scheme()
	x.text = append(append(x.text, cmp.Or(a.Scheme, scheme)...), "://"...)
	switch {
	case a.Host != "":
		x.text = append(x.text, a.Host...)
	case a.Scheme != "" && a.Scheme != scheme:
		name, _ := netaddr.CutPort(x.host) // the port belongs to the old scheme
		x.text = append(x.text, name...)
	default:
		x.text = append(x.text, x.host...)
	}
	if a.Path == "" {
		x.text = append(x.text, x.req.Target...)
	} else {
		x.text = appendUnder(x.text, a.Path, x.rest)
	}
	return x.since(start)
}

// expand gives a path the request's origin, so that no client can make it //other.example.com.
func (a *redirectAction) expand(x *exchange) []byte {
	url := x.since(x.expandURL(a.template))
	if a.template[0].Place == template.InOrigin {
		return url
	}
	start := len(x.text)
	x.text = append(append(append(x.text, x.scheme()...), "://"...), x.host...)
	x.text = append(x.text, url...)
	return x.since(start)
}

func (a *redirectAction) describe(x *exchange) string {
	if len(x.host) == 0 || x.req.Target[0] != '/' {
		return fmt.Sprintf("redirects with %d", a.Status)
	}
	return fmt.Sprintf("redirects with %d to %s", a.Status, a.url(x))
}
