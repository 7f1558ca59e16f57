package gateway

import (
	"errors"
	"net/http"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/statefun"
	"github.com/gw/gw/internal/upstream"
)

// functionRoute is what a statefun route adds to a route. The route's targets
// are the module's endpoints, in order.
type functionRoute struct {
	cfg    *config.StateFun
	module *statefun.Module
	hosts  *hostPools // set by install
}

func (p *plan) functionRoute(key string, r *route) *functionRoute {
	module, err := statefun.Load(r.cfg.StateFun.Module)
	if err != nil {
		p.fail(key+".module", err)
		return nil
	}
	f := &functionRoute{cfg: r.cfg.StateFun, module: module}
	for _, e := range module.Endpoints {
		name := r.cfg.Name + "/" + e.Functions
		r.addTarget(name, 1, e.Pool)
		if _, taken := p.pools[name]; taken {
			p.fail(key, errors.New("its pool "+name+" has the name of another; rename the route or that pool"))
		} else if !e.PerFunction {
			p.pools[name], err = f.settings(e, nil)
			p.fail(key, err)
		}
	}
	return f
}

// settings are those of an endpoint's pool or, if it has one for each, of a function's.
func (f *functionRoute) settings(e *statefun.Endpoint, function []byte) (*upstream.Settings, error) {
	cfg := e.Pool
	cfg.Probe, cfg.Discovery, cfg.Retry.AttemptTimeout = f.cfg.Probe, f.cfg.Discovery, f.cfg.AttemptTimeout
	if e.PerFunction {
		// Never required: a caller could make the gateway unready with a made-up name.
		cfg.Endpoints = []config.Endpoint{e.Address(function)}
	} else {
		cfg.Required = f.cfg.Required
	}
	cfg.SetDefaults()
	settings, err := upstream.Prepare(cfg)
	if err == nil {
		settings.UseTLS(e.TLS)
		settings.RetryEverything()
	}
	return settings, err
}

// callFunction sends a StateFun call to the endpoint of the function that its body names.
func callFunction(x *exchange) outcome {
	f, req := x.route.functions, x.req
	if string(req.Method) != http.MethodPost {
		return wrongMethod
	}
	if end := x.limitBody(int64(x.route.cfg.MaxRequestBytes)); end != undecided {
		return end
	}
	if !x.count() {
		return overloaded
	}
	if end := x.gather(); end != undecided {
		return end
	}
	e, function, err := f.module.Route(req.Body)
	if errors.Is(err, statefun.ErrUndeclared) {
		return x.refuse(noRoute, err)
	} else if err != nil {
		return x.refuse(malformed, err)
	}
	if x.target = &x.route.targets[e.Index]; req.Length > x.target.maxPayload {
		return bodyTooLarge
	}
	start := len(x.text)
	x.text = e.AppendHost(x.text, function)
	req.Host = x.since(start)
	pool := x.target.pool
	if e.PerFunction {
		h := f.hosts.enter(x.target.name, req.Host, e, function)
		if h == nil {
			x.detail = "the route has max_pools busy pools; nothing was sent"
			return overloaded
		}
		defer h.leave()
		pool = h.pool
	}
	rewrite(x)
	start = len(x.text)
	x.text = e.AppendTarget(x.text, function)
	req.Target = x.since(start)
	return x.send(pool, time.Now())
}
