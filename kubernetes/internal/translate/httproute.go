package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
)

// missingPool has no endpoint. It takes the share of the backends that do not resolve.
const missingPool = "missing backend"

// addRules adds a route for each match of each rule, on each host.
func (t *translator) addRules(r *gatewayRoute, places map[string][]*listener) {
	template, options := route{from: r.from}, poolOptions{}
	nginx := annotationsOf(r.from, nginxPrefix)
	template.closeForUnreadGuards(nginx)
	t.reportRest(r.from, nginx)
	t.applyOwnAnnotations(&template, &options.Pool)
	if r.from.kind == "GRPCRoute" {
		options.scheme = "h2c"
	} else if template.Signal == nil {
		template.MaxRequestBytes = maxSize // Gateway API knows no limit
	}
	hosts := slices.Sorted(maps.Keys(places))
	for i := range r.spec.Rules {
		rule, ofRule := &r.spec.Rules[i], template
		redirect := ofRule.applyFilters(rule.Filters)
		if redirect == nil {
			t.applyBackends(r, &ofRule, rule, withTimeouts(options, rule.Timeouts, i))
		}
		if rule.Retry != nil || rule.SessionPersistence != nil {
			t.addEvent(r.from, reasonIgnored, "ignored: the retry and sessionPersistence of a rule")
		}
		matches := rule.Matches
		if len(matches) == 0 {
			matches = []gatewayv1.HTTPRouteMatch{{}}
		}
		for _, match := range matches {
			ofMatch := ofRule
			if err := ofMatch.applyMatch(match); err != nil {
				t.addEvent(r.from, reasonClosed, "a match of rules[%d] is left out: %v", i, err)
				continue
			}
			for _, host := range hosts {
				t.addOnHost(ofMatch, host, places[host], redirect)
			}
		}
	}
}

func (t *translator) addOnHost(r route, host string, listeners []*listener, redirect *gatewayv1.HTTPRequestRedirectFilter) {
	r.Host = host
	if redirect == nil && isExact(host) {
		for _, l := range listeners {
			r.Listeners = append(r.Listeners, l.socket)
		}
		r.Listeners = slices.Compact(slices.Sorted(slices.Values(r.Listeners)))
		t.add(r)
		return
	}
	// The listener decides which names a wildcard reaches, and the scheme and port of a new URL.
	for _, l := range listeners {
		r.Listeners, r.listener = []string{l.socket}, l
		if redirect != nil {
			r.Redirect = redirectFrom(l, redirect)
		}
		t.add(r)
	}
}

func withTimeouts(options poolOptions, timeouts *gatewayv1.HTTPRouteTimeouts, rule int) *poolOptions {
	if timeouts == nil {
		return &options
	}
	parse := func(text *gatewayv1.Duration) time.Duration {
		d, _ := time.ParseDuration(string(ptr.Deref(text, "0s"))) // the API server has checked it
		return min(d, maxDuration)
	}
	options.variant = " rule " + strconv.Itoa(rule)
	attempt := parse(timeouts.BackendRequest)
	switch {
	case timeouts.Request != nil: // 0s stands for no limit
		options.Transport.Call, options.Retry.AttemptTimeout = cmp.Or(parse(timeouts.Request), maxDuration), attempt
	case timeouts.BackendRequest != nil:
		options.Transport.Call = cmp.Or(attempt, maxDuration)
	}
	options.Transport.Silence = cmp.Or(attempt, options.Transport.Call)
	return &options
}

func (t *translator) applyBackends(owner *gatewayRoute, r *route, rule *gatewayv1.HTTPRouteRule, options *poolOptions) {
	weights := map[string]int{}
	for _, ref := range rule.BackendRefs {
		if len(ref.Filters) > 0 {
			r.failGuard(errors.New("gw has no filters for one backend; put them on the rule"))
		}
		backend, err := t.backendPool(r.from, ref.BackendObjectReference, options)
		pool := backend.Pool
		if policy := t.tlsPolicyOf(backend); policy != nil {
			r.fail(fmt.Errorf("gw-ingress cannot honour the BackendTLSPolicy %s", NameOf(policy)))
			owner.refFault = cmp.Or(owner.refFault, refFault(gatewayv1.RouteReasonUnsupportedProtocol, "%v", r.fault))
		}
		if _, isRef := errors.AsType[*refError](err); isRef {
			owner.refFault, pool = cmp.Or(owner.refFault, err), missingPool
		} else {
			r.fail(err)
		}
		if weight := int(ptr.Deref(ref.Weight, 1)); weight > 0 {
			weights[pool] += weight
		}
	}
	if len(weights) == 0 || len(weights) == 1 && weights[missingPool] > 0 {
		r.close() // with no fault: the rule is valid, and its response is an error
		return
	}
	if weights[missingPool] > 0 {
		t.Config.Pools[missingPool] = config.Pool{Discovery: config.Discovery{AllowEmpty: true}}
	}
	r.sendTo(weights)
}

func (t *translator) backendPool(from *source, ref gatewayv1.BackendObjectReference, options *poolOptions) (Backend, error) {
	if ptr.Deref(ref.Group, "") != "" || ptr.Deref(ref.Kind, "Service") != "Service" {
		return Backend{}, refFault(gatewayv1.RouteReasonInvalidKind, "the backend %s must be a Service", ref.Name)
	}
	port := networkingv1.ServiceBackendPort{Number: ptr.Deref(ref.Port, 0)}
	return t.servicePool(from, refName(from.namespace(), ref.Namespace, ref.Name), port, options)
}

// tlsPolicyOf returns a policy that asks for verified TLS to a backend, or nil.
func (t *translator) tlsPolicyOf(b Backend) *gatewayv1.BackendTLSPolicy {
	for _, policy := range t.tlsPolicies[b.service.Namespace] {
		for _, target := range policy.Spec.TargetRefs {
			port := string(ptr.Deref(target.SectionName, gatewayv1.SectionName(b.portName)))
			if target.Group == "" && target.Kind == "Service" && string(target.Name) == b.service.Name && port == b.portName {
				return policy
			}
		}
	}
	return nil
}

func (r *route) applyMatch(match gatewayv1.HTTPRouteMatch) error {
	path := ptr.Deref(match.Path, gatewayv1.HTTPPathMatch{})
	written := ptr.Deref(path.Value, "/")
	r.Name, r.Path = written, written
	switch ptr.Deref(path.Type, gatewayv1.PathMatchPathPrefix) {
	case gatewayv1.PathMatchExact:
		r.Exact = true
	case gatewayv1.PathMatchRegularExpression:
		r.Path, r.PathRegex = plainPrefix(strings.TrimPrefix(written, "^")+"$"), "^(?:"+written+")$"
	}
	var err error
	for _, header := range match.Headers {
		isExact := ptr.Deref(header.Type, gatewayv1.HeaderMatchExact) == gatewayv1.HeaderMatchExact
		err = cmp.Or(err, addCondition(&r.Headers, strings.ToLower(string(header.Name)), header.Value, isExact))
	}
	for _, parameter := range match.QueryParams {
		isExact := ptr.Deref(parameter.Type, gatewayv1.QueryParamMatchExact) == gatewayv1.QueryParamMatchExact
		err = cmp.Or(err, addCondition(&r.Query, string(parameter.Name), parameter.Value, isExact))
	}
	// Gateway API ranks by path, then method, then the number of headers, then that of parameters.
	rank := len(r.Headers)<<5 | len(r.Query)
	if match.Method != nil {
		r.Methods = []string{string(*match.Method)}
		rank |= 1 << 10
	}
	r.Priority = priority(written, r.Exact, rank)
	if err != nil && r.guarded() {
		r.fail(err) // closed for more requests than it asks for, and not left to another rule
		return nil
	}
	return err
}

// addCondition keeps the first value of a name, as Gateway API says.
func addCondition(conditions *map[string]string, name, value string, isExact bool) error {
	if !isExact || value == "*" {
		return fmt.Errorf("gw matches %s only by an exact value other than *", name)
	}
	if *conditions == nil {
		*conditions = map[string]string{}
	}
	if _, exists := (*conditions)[name]; !exists {
		(*conditions)[name] = value
	}
	return nil
}
