package filters

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/units"
)

// rateLimit counts each request against its client's limit.
type rateLimit struct {
	limiter *limiter     // set when the config is put in force
	shared  *sharedLimit // or nil
	header  string       // that tells clients apart, or ""
	claim   string       // likewise
	detail  string       // of its 429
	// supplied is set if the header is one that filters supply.
	supplied bool
}

// refusalLimit stands before sign-in where clients are told apart by a header or claim.
// Each guess at a secret is then a new client, so it counts refusals by address.
type refusalLimit struct{ rateLimit }

// keptLimiter is a route's limiter from one config to the next.
type keptLimiter struct{ *limiter }

func newAddressLimit(env *Env) (filter.Filter, error) {
	switch cfg := env.Route.RateLimit; {
	case cfg == nil:
		return nil, nil
	case cfg.Header != "" || cfg.Claim != "":
		f := new(refusalLimit)
		f.declare(env)
		return f, nil
	}
	f := newRateLimit(env)
	f.declare(env)
	return f, nil
}

func newKeyLimit(env *Env) (filter.Filter, error) {
	if cfg := env.Route.RateLimit; cfg == nil || cfg.Header == "" && cfg.Claim == "" {
		return nil, nil
	}
	f := newRateLimit(env)
	lifecycle.Declare(env.Parts, lifecycle.Part[*keptLimiter]{Name: env.Identity, Use: f.use})
	return f, nil
}

// withSecondRate has a constructor make the limit of rate_limit.also, which has counts of its own.
func withSecondRate(build func(*Env) (filter.Filter, error)) func(*Env) (filter.Filter, error) {
	return func(env *Env) (filter.Filter, error) {
		if env.Route.RateLimit == nil || env.Route.RateLimit.Also == nil {
			return nil, nil
		}
		second, route, limit := *env, *env.Route, *env.Route.RateLimit
		limit.Requests, limit.Per, limit.Burst = limit.Also.Requests, limit.Also.Per, limit.Also.Burst
		route.RateLimit = &limit
		second.Route, second.Identity = &route, "also "+env.Identity
		return build(&second)
	}
}

func newRateLimit(env *Env) *rateLimit {
	cfg, client := env.Route.RateLimit, "address"
	if cfg.Header != "" || cfg.Claim != "" {
		client = cfg.Header + cfg.Claim
	}
	return &rateLimit{
		shared: newSharedLimit(env), header: cfg.Header, claim: cfg.Claim,
		detail: fmt.Sprintf("the limit of %d requests per %s for each %s is reached", cfg.Requests, units.FormatDuration(cfg.Per), client),
	}
}

func (f *rateLimit) declare(env *Env) {
	cfg := *env.Route.RateLimit
	lifecycle.Declare(env.Parts, lifecycle.Part[*keptLimiter]{
		Name:   env.Identity,
		Open:   func() (*keptLimiter, error) { return &keptLimiter{newLimiter(cfg)}, nil },
		Update: func(kept *keptLimiter) { kept.limiter = kept.update(cfg) },
		Use:    f.use,
	})
}

func (f *rateLimit) use(kept *keptLimiter) { f.limiter = kept.limiter }

func (f *rateLimit) distrust(names []string) { f.supplied = HasName(names, []byte(f.header)) }

func (*rateLimit) Traits() filter.Traits { return filter.Traits{Limit: true} }

func (f *rateLimit) Request(r *filter.Request) filter.Verdict {
	if wait, ok := f.allow(r); !ok {
		return filter.Verdict{Status: http.StatusTooManyRequests, RetryAfter: wait, Detail: f.detail}
	}
	return filter.Admit()
}

func (f *rateLimit) allow(r *filter.Request) (wait time.Duration, ok bool) {
	fields := wire.Fields(r.Header)
	if f.supplied {
		fields = wire.Fields(r.Forward)
	}
	state := stateOf(r)
	value, _ := state.get(claimSlot(f.claim))
	if f.header != "" {
		value = clientValue(state, fields, f.header)
	}
	if signed, verified := state.get(signedSlot); verified && strings.EqualFold(f.header, "Authorization") {
		value = signed
	}
	key := f.limiter.key(r.Client, value)
	if f.shared != nil {
		taskOf(r).Leave()
		return f.shared.allow(f.limiter, key, r.Client, value)
	}
	return f.limiter.allow(key, r.Time)
}

// Request makes an address with too many refusals wait even with the right
// token, or 429 would only be another word for a wrong guess.
func (f *refusalLimit) Request(r *filter.Request) filter.Verdict {
	if wait := f.limiter.refusalWait(r.Client, r.Time); wait > 0 {
		return filter.Verdict{Status: http.StatusTooManyRequests, RetryAfter: wait, Detail: "too many requests from this address were refused"}
	}
	return filter.Admit()
}

// Response counts a 401 or 403, or the same in gRPC, whether gw or the endpoint gives it.
func (f *refusalLimit) Response(r *filter.Request, resp *filter.Response) {
	text, _ := wire.Fields(resp.Header).Get(wire.GRPCStatus)
	code, _ := wire.ParseLength(text)
	if resp.Status == http.StatusUnauthorized || resp.Status == http.StatusForbidden || code == grpc.Unauthenticated || code == grpc.PermissionDenied {
		f.limiter.countRefusal(r.Client, time.Now())
	}
}
