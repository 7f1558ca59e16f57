package translate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
)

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
	certificates, parts := r.destinations(places)
	for i := range r.spec.Rules {
		for j, part := range parts {
			t.addRule(destination{r, certificates[j], options}, template, i, part)
		}
	}
}

func (t *translator) addRule(to destination, r route, index int, places map[string][]*listener) {
	rule := &to.owner.spec.Rules[index]
	redirect := r.applyFilters(rule.Filters)
	if redirect == nil && r.needsBackend() {
		t.applyMirrors(&to, &r, rule.Filters)
		to.options = withRetry(withTimeouts(to.options, rule, index), rule.Retry, index)
		if !t.applyBackends(&to, &r, rule.BackendRefs) {
			r.close() // with no fault: the rule is valid, and its response is an error
		}
	}
	if rule.SessionPersistence != nil {
		t.addEvent(r.from, reasonIgnored, "ignored: the sessionPersistence of a rule")
	}
	matches := rule.Matches
	if len(matches) == 0 {
		matches = []gatewayv1.HTTPRouteMatch{{}}
	}
	hosts := slices.Sorted(maps.Keys(places))
	for _, match := range matches {
		ofMatch := r
		if err := ofMatch.applyMatch(match); err != nil {
			t.addEvent(r.from, reasonClosed, "a match of rules[%d] is left out: %v", index, err)
			continue
		}
		for _, host := range hosts {
			t.addOnHost(ofMatch, host, places[host], redirect)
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

func durationOf(text *gatewayv1.Duration) time.Duration {
	d, _ := time.ParseDuration(string(ptr.Deref(text, "0s"))) // the API server has checked it
	return min(d, maxDuration)
}

func ruleVariant(index int) string { return " rule " + strconv.Itoa(index) }

func withTimeouts(options poolOptions, rule *gatewayv1.HTTPRouteRule, index int) poolOptions {
	timeouts := rule.Timeouts
	if timeouts == nil {
		return options
	}
	options.variant = ruleVariant(index)
	attempt := durationOf(timeouts.BackendRequest)
	switch {
	case timeouts.Request != nil, timeouts.BackendRequest != nil && rule.Retry != nil: // 0s stands for no limit
		options.Transport.Call, options.Retry.AttemptTimeout = cmp.Or(durationOf(timeouts.Request), maxDuration), attempt
	case timeouts.BackendRequest != nil:
		options.Transport.Call = cmp.Or(attempt, maxDuration)
	}
	options.Transport.Silence = cmp.Or(attempt, options.Transport.Call)
	return options
}

// The most that gw takes for retry.attempts and retry.budget.
const (
	maxAttempts    = 1000
	maxRetryBudget = 100
)

func withRetry(options poolOptions, retry *gatewayv1.HTTPRouteRetry, index int) poolOptions {
	if retry == nil {
		return options
	}
	options.variant = ruleVariant(index)
	retries := ptr.Deref(retry.Attempts, 2) // as many as gw's default
	if retries <= 0 {
		options.Retry = config.Retry{Attempts: 1, AttemptTimeout: options.Retry.AttemptTimeout}
		return options
	}
	// The budget lets every request have the retries that the rule states.
	options.Retry.Attempts, options.Retry.Budget, options.Retry.On = min(retries, maxAttempts-1)+1, float64(min(retries, maxRetryBudget)), nil
	for _, code := range retry.Codes {
		options.Retry.On = append(options.Retry.On, int(code))
	}
	if least := durationOf(retry.Backoff); least > 0 {
		options.Retry.Backoff = min(2*least, maxDuration) // gw takes up to half off a wait
		options.Retry.MaxBackoff = max(options.Retry.Backoff, time.Second)
	}
	return options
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
		r.Methods, r.GetWithoutHead = []string{string(*match.Method)}, true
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
