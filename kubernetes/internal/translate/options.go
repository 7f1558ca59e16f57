package translate

import (
	"crypto/x509"
	"net/http"

	"github.com/valyala/fasthttp"

	"github.com/gw/gw/gateway"
)

const (
	unavailableHandler = "unavailable"
	invalidHandler     = "invalid"
	closedBody         = "This route is closed. The status or the Events of its Kubernetes object say why.\n"
)

// Options gives a gateway all that a translated config names. loading returns the result whose config it reads.
func Options(loading func() *Result) gateway.Options {
	return gateway.Options{
		Handlers: map[string]fasthttp.RequestHandler{
			unavailableHandler: closedHandler(http.StatusServiceUnavailable),
			invalidHandler:     closedHandler(http.StatusInternalServerError),
		},
		Certificate: func(name string) *gateway.Certificate { return loading().Certificates[name] },
		Authorities: func(name string) *x509.CertPool { return loading().Authorities[name] },
		Secrets:     func(name string) []byte { return loading().Passwords[name] },
		Passwords:   func(name string) []byte { return loading().Passwords[name] },
	}
}

func closedHandler(status int) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) { ctx.Error(closedBody, status) }
}
