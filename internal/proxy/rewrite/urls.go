package rewrite

import (
	"fmt"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/wire"
)

// poolURLs returns what rewrite_location needs of a route's pools, or nil. Routes with the same pools share it.
func poolURLs(cfg *config.Config, route *config.Route, parts *lifecycle.Set) *Pool {
	if !route.RewriteLocation {
		return nil
	}
	names := PoolsOf(route)
	pool, _ := lifecycle.Load(parts, fmt.Sprintf("%q", names), func() (*Pool, error) {
		var endpoints []config.Endpoint
		for _, name := range names {
			endpoints = append(endpoints, cfg.Pools[name].Endpoints...)
		}
		return NewPool(endpoints), nil
	})
	return pool
}

// mapping describes the request as it came and as it is sent. It borrows x.Text, which the caller takes back.
func (rw *Rules) mapping(x *exchange.Exchange) Mapping {
	rules := &rw.target
	sentPath := rw.SentPath(x)
	return Mapping{
		Scheme: x.Scheme(), Host: x.Host, Path: x.Path,
		Pool: rw.response.urls, Endpoint: x.Command.Transaction.Endpoint, SentHost: rw.Host, SentPath: sentPath,
		Prefix: rules.prefix, Replacement: rules.replacement, Templated: x.Target != nil, Text: x.Text,
	}
}

// MapRequest maps the URLs in the headers of a rewritten request, if the route has rewrite_location.
func (rw *Rules) MapRequest(x *exchange.Exchange) error {
	if rw.response.urls == nil {
		return nil
	}
	m := rw.mapping(x)
	err := m.Request(&x.Command.Request)
	x.Text = m.Text
	return err
}

func (rw *Rules) mapResponse(x *exchange.Exchange, resp *wire.Response) {
	m := rw.mapping(x)
	m.Response(resp.Fields)
	x.Text = m.Text
}

// PoolsOf names the pools of a route.
func PoolsOf(cfg *config.Route) (pools []string) {
	if cfg.Pool != "" {
		pools = append(pools, cfg.Pool)
	}
	for _, share := range cfg.Split {
		pools = append(pools, share.Pool)
	}
	return pools
}
