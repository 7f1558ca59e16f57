// Package statefun is the action that sends a StateFun call to its function.
package statefun

import (
	"errors"
	"net/http"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/forward"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/pemfile"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/statefun"
	"github.com/gw/gw/internal/upstream"
)

// functionAction sends a StateFun call to the endpoint of the function that its body names.
type functionAction struct {
	cfg     *config.StateFun
	rewrite *rewrite.Rules
	module  *statefun.Module
	pools   []*forward.Pool // of the module's endpoints, in order
	hosts   *hostPools      // set when the config is put in force
}

// New returns the action of a route with `statefun`.
func New(b *action.Builder, r *action.Route) action.Action {
	a, key := &functionAction{cfg: r.Config.StateFun, rewrite: r.Rewrite}, r.Key+".statefun"
	var err error
	a.module, err = statefun.Load(a.cfg.Module)
	if err != nil {
		b.Faults.Add(key+".module", err)
		return a
	}
	b.PrivateFiles = append(b.PrivateFiles, a.module.Files...)
	for _, e := range a.module.Endpoints {
		to := forward.NewPool(b, r, r.Config.Name+"/"+e.Functions, e.Pool)
		a.pools = append(a.pools, to)
		if _, inConfig := b.Config.Pools[to.Name]; inConfig || b.PoolNames[to.Name] {
			b.Faults.Add(key, errors.New("its pool "+to.Name+" has the name of another; rename the route or that pool"))
		} else if !e.PerFunction {
			settings, err := a.settings(e, nil)
			b.Faults.Add(key, err)
			part := action.PartName(r.Identity, to.Name)
			b.DeclarePool(part, to.Name, settings)
			lifecycle.Use(b.Parts, part, &to.Pool)
		}
	}
	a.declareHostPools(b, r)
	return a
}

func (a *functionAction) declareHostPools(b *action.Builder, r *action.Route) {
	runtime, health := b.Runtime, b.Config.Health
	lifecycle.Declare(b.Parts, lifecycle.Part[*hostPools]{
		Name: action.PartName(r.Identity, r.Config.Name),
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
		// Never required: a client could make the gateway unready with a made-up name.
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

func (a *functionAction) Traits() action.Traits {
	return action.Traits{TakesBody: true, TakesCommands: true}
}

func (a *functionAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if string(x.Req.Method) != http.MethodPost {
		return nil, exchange.WrongMethod
	}
	if end := x.Gather(); end != exchange.Undecided {
		return nil, end
	}
	e, function, err := a.module.Route(x.Req.Body)
	if errors.Is(err, statefun.ErrUndeclared) {
		return nil, x.Refuse(exchange.NoRoute, err)
	} else if err != nil {
		return nil, x.Refuse(exchange.Malformed, err)
	}
	to := a.pools[e.Index]
	x.Metrics = to.Metrics
	if end := x.LimitPayload(to.MaxPayload); end != exchange.Undecided {
		return nil, end
	}
	a.rewrite.Request(x)
	start := len(x.Text)
	x.Text = e.AppendHost(x.Text, function)
	host, pool := x.Since(start), to.Pool
	if e.PerFunction {
		h := a.hosts.enter(to.Name, host, e, function)
		if h == nil {
			x.Detail = "the route has max_pools busy pools; nothing was sent"
			return nil, exchange.Overloaded
		}
		defer h.leave()
		pool = h.pool
	}
	if len(a.rewrite.Host) == 0 {
		x.Command.Request.Host = host
	}
	start = len(x.Text)
	x.Text = e.AppendTarget(x.Text, function)
	x.Command.Request.Target = x.Since(start)
	return x.Complete(to.Send(x, pool, time.Now()))
}

func (a *functionAction) Describe(*exchange.Exchange) string {
	return "calls the function's endpoint in " + a.cfg.Module
}
