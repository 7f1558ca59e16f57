package proxy

import (
	"errors"
	"net/http"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/pemfile"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/statefun"
	"github.com/gw/gw/internal/upstream"
)

// functionAction sends a StateFun call to the endpoint of the function that its body names.
type functionAction struct {
	cfg    *config.StateFun
	module *statefun.Module
	pools  []*routePool // of the module's endpoints, in order
	hosts  *hostPools   // set when the config is put in force
}

func newFunctionAction(b *builder, r *route) action {
	if r.cfg.StateFun == nil {
		return nil
	}
	r.takesBody, r.takesCommands = true, true
	a, key := &functionAction{cfg: r.cfg.StateFun}, r.key+".statefun"
	var err error
	a.module, err = statefun.Load(a.cfg.Module)
	if err != nil {
		b.faults.Add(key+".module", err)
		return a
	}
	b.privateFiles().add(a.module.Files)
	for _, e := range a.module.Endpoints {
		to := b.newRoutePool(r, r.cfg.Name+"/"+e.Functions, e.Pool)
		a.pools = append(a.pools, to)
		if b.poolNames[to.name] {
			b.faults.Add(key, errors.New("its pool "+to.name+" has the name of another; rename the route or that pool"))
		} else if !e.PerFunction {
			settings, err := a.settings(e, nil)
			b.faults.Add(key, err)
			part := partName(r.identity, to.name)
			b.declarePool(part, to.name, settings)
			lifecycle.Use(b.parts, part, &to.pool)
		}
	}
	a.declareHostPools(b, r)
	return a
}

func (a *functionAction) declareHostPools(b *builder, r *route) {
	runtime, health := b.runtime, b.cfg.Health
	lifecycle.Declare(b.parts, lifecycle.Part[*hostPools]{
		Name: partName(r.identity, r.cfg.Name),
		Open: func() (*hostPools, error) { return newHostPools(a, runtime.Log), nil },
		Use: func(hosts *hostPools) {
			hosts.apply(a)
			a.hosts = hosts
		},
		Report: func(hosts *hostPools, s *status.Snapshot) {
			for _, pool := range hosts.all() {
				s.Pools = append(s.Pools, pool.Status(s.Time, health))
			}
		},
		Close: (*hostPools).close,
	})
}

// settings are those of an endpoint's pool or, if it has one for each, of a function's.
func (a *functionAction) settings(e *statefun.Endpoint, function []byte) (*upstream.Settings, error) {
	cfg := e.Pool
	cfg.Probe, cfg.Discovery, cfg.Retry.AttemptTimeout = a.cfg.Probe, a.cfg.Discovery, a.cfg.AttemptTimeout
	if e.PerFunction {
		// Never required: a caller could make the gateway unready with a made-up name.
		cfg.Endpoints = []config.Endpoint{e.Address(function)}
	} else {
		cfg.Required = a.cfg.Required
	}
	cfg.SetDefaults()
	settings, err := upstream.Prepare(cfg, pemfile.Authorities)
	if err == nil {
		settings.UseTLS(e.TLS)
		settings.RetryEverything()
	}
	return settings, err
}

func (a *functionAction) act(x *exchange) (*wire.Response, outcome) {
	if string(x.req.Method) != http.MethodPost {
		return nil, wrongMethod
	}
	if end := x.gather(); end != undecided {
		return nil, end
	}
	e, function, err := a.module.Route(x.req.Body)
	if errors.Is(err, statefun.ErrUndeclared) {
		return nil, x.refuse(noRoute, err)
	} else if err != nil {
		return nil, x.refuse(malformed, err)
	}
	to := a.pools[e.Index]
	x.metrics = to.metrics
	if end := x.limitPayload(to.maxPayload); end != undecided {
		return nil, end
	}
	rewrite(x)
	start := len(x.text)
	x.text = e.AppendHost(x.text, function)
	host, pool := x.since(start), to.pool
	if e.PerFunction {
		h := a.hosts.enter(to.name, host, e, function)
		if h == nil {
			x.detail = "the route has max_pools busy pools; nothing was sent"
			return nil, overloaded
		}
		defer h.leave()
		pool = h.pool
	}
	if len(x.route.host) == 0 {
		x.command.request.Host = host
	}
	start = len(x.text)
	x.text = e.AppendTarget(x.text, function)
	x.command.request.Target = x.since(start)
	resp, end := x.send(pool, to.maxPayload, time.Now())
	return x.complete(to.received(x, resp, end))
}

func (a *functionAction) describe(*exchange) string {
	return "calls the function's endpoint in " + a.cfg.Module
}
