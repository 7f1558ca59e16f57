package translate

import (
	"reflect"

	"github.com/gw/gw/config"
)

// canary says which requests of another Ingress's path this one takes.
type canary struct {
	header, headerValue, cookie string
	weight, total               int
}

func readCanary(a *annotations) *canary {
	if !a.flag("canary", false) {
		return nil
	}
	c := &canary{
		header: a.text("canary-by-header"), headerValue: a.text("canary-by-header-value"), cookie: a.text("canary-by-cookie"),
		weight: a.number("canary-weight", 0), total: a.number("canary-weight-total", 100),
	}
	c.total = max(c.total, c.weight, 1)
	return c
}

// joinCanary adds c to the path that it is a canary of. main is nil if there is none.
func (t *translator) joinCanary(main, c *claim) {
	own := &c.owner.template
	switch {
	case main == nil || main.owner.Namespace != c.owner.Namespace:
		t.report(own.from, Breaks, CauseConflict, "ignored: no Ingress of this namespace serves "+c.host+c.path+", so it can have no canary")
	case main.canary != nil:
		t.report(own.from, Breaks, CauseConflict, "ignored: "+c.host+c.path+" has an older canary")
	case t.asksForOtherGuards(c.owner, main.owner):
		t.reportClosed(own.from, own.fault)
		t.report(own.from, Closed, CauseGuard, "closed: a canary has the guards of "+main.owner.template.from.String()+", and this one asks for others")
	case own.fault != nil:
		t.reportClosed(own.from, own.fault)
	default:
		main.canary = c
	}
}

func (t *translator) asksForOtherGuards(canary, main *ingress) bool {
	own := &canary.template
	if own.fault == nil {
		return own.guarded() && !sameGuards(own, &main.template)
	}
	// A check may not have seen the Secret, so it goes by the name.
	const key = nginxPrefix + "auth-secret"
	return t.settings.checker != nil && canary.Annotations[key] != "" && canary.Annotations[key] != main.Annotations[key]
}

func sameGuards(a, b *route) bool {
	guards := func(r *route) config.Route {
		return config.Route{Allow: r.Allow, Deny: r.Deny, Basic: r.Basic, ForwardAuth: r.ForwardAuth, Bearer: r.Bearer, JWT: r.JWT, HMAC: r.HMAC, ClientCert: r.ClientCert}
	}
	return reflect.DeepEqual(guards(a), guards(b))
}

// addCanary adds the routes that go by a header or a cookie, and gives main its weights.
func (t *translator) addCanary(main *route, c *claim, fallback Backend) {
	from, rule := c.canary.owner.template.from, c.canary.owner.canary
	options := c.owner.pool
	options.fallback = &fallback // as in ingress-nginx, a canary with no pod takes no request
	backend, err := t.ingressPool(c.canary, options)
	pool := backend.Pool
	if err != nil {
		t.reportClosed(from, err)
		return
	}
	addVariant := func(pool string, headers, cookies map[string]string, rank int) {
		r := *main
		r.from, r.Pool, r.Headers, r.Cookies, r.Priority = from, pool, headers, cookies, main.Priority+rank
		t.add(r)
	}
	switch {
	case rule.header == "":
	case rule.headerValue != "":
		addVariant(pool, map[string]string{rule.header: rule.headerValue}, nil, rankCanaryHeader)
	default:
		addVariant(pool, map[string]string{rule.header: "always"}, nil, rankCanaryHeader)
		addVariant(main.Pool, map[string]string{rule.header: "never"}, nil, rankCanaryHeader)
	}
	if rule.cookie != "" {
		addVariant(pool, nil, map[string]string{rule.cookie: "always"}, rankCanaryCookie)
		addVariant(main.Pool, nil, map[string]string{rule.cookie: "never"}, rankCanaryCookie)
	}
	switch {
	case rule.weight == 0:
	case main.Signal != nil:
		t.report(from, Breaks, CauseAnnotation, "ignored: a signal route has one sink, so canary-weight has no effect")
	default:
		main.sendTo(map[string]int{main.Pool: rule.total - rule.weight, pool: rule.weight})
	}
}
