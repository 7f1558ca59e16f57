package proxy

import (
	"bytes"
	"fmt"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/wire"
	urls "github.com/gw/gw/internal/proxy/rewrite"
)

// poolURLs returns what rewrite_location needs of a route's pools, or nil. Routes with the same pools share it.
func (b *builder) poolURLs(route *config.Route) *urls.Pool {
	if !route.RewriteLocation {
		return nil
	}
	names := poolsOf(route)
	pool, _ := lifecycle.Load(b.parts, fmt.Sprintf("%q", names), func() (*urls.Pool, error) {
		var endpoints []config.Endpoint
		for _, name := range names {
			endpoints = append(endpoints, b.cfg.Pools[name].Endpoints...)
		}
		return urls.NewPool(endpoints), nil
	})
	return pool
}

// mapping describes the request as it came and as it is sent. It borrows x.text, which the caller takes back.
func (x *exchange) mapping() urls.Mapping {
	rules := &x.route.requestRules.target
	sentPath, _, _ := bytes.Cut(x.rewrittenTarget(), []byte("?"))
	return urls.Mapping{
		Scheme: x.scheme(), Host: x.host, Path: x.path,
		Pool: x.route.responseRules.urls, Endpoint: x.command.transaction.Endpoint, SentHost: x.route.host, SentPath: sentPath,
		Prefix: rules.prefix, Replacement: rules.replacement, Templated: x.target != nil, Text: x.text,
	}
}

func (x *exchange) mapRequest() error {
	m := x.mapping()
	err := m.Request(&x.command.request)
	x.text = m.Text
	return err
}

func (x *exchange) mapResponse(resp *wire.Response) {
	m := x.mapping()
	m.Response(resp.Fields)
	x.text = m.Text
}
