package translate

import (
	"regexp"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// grpcAsHTTP writes a GRPCRoute as the HTTPRoute that it is on the wire.
func grpcAsHTTP(spec *gatewayv1.GRPCRouteSpec) *gatewayv1.HTTPRouteSpec {
	converted := &gatewayv1.HTTPRouteSpec{CommonRouteSpec: spec.CommonRouteSpec, Hostnames: spec.Hostnames}
	for _, rule := range spec.Rules {
		to := gatewayv1.HTTPRouteRule{Name: rule.Name, Filters: grpcFilters(rule.Filters), SessionPersistence: rule.SessionPersistence}
		for _, match := range rule.Matches {
			toMatch := gatewayv1.HTTPRouteMatch{Path: methodPath(match.Method)}
			for _, header := range match.Headers {
				toMatch.Headers = append(toMatch.Headers, gatewayv1.HTTPHeaderMatch{
					Type: (*gatewayv1.HeaderMatchType)(header.Type), Name: gatewayv1.HTTPHeaderName(header.Name), Value: header.Value,
				})
			}
			to.Matches = append(to.Matches, toMatch)
		}
		for _, ref := range rule.BackendRefs {
			to.BackendRefs = append(to.BackendRefs, gatewayv1.HTTPBackendRef{BackendRef: ref.BackendRef, Filters: grpcFilters(ref.Filters)})
		}
		converted.Rules = append(converted.Rules, to)
	}
	return converted
}

func grpcFilters(filters []gatewayv1.GRPCRouteFilter) (converted []gatewayv1.HTTPRouteFilter) {
	for _, f := range filters {
		converted = append(converted, gatewayv1.HTTPRouteFilter{
			Type: gatewayv1.HTTPRouteFilterType(f.Type), RequestHeaderModifier: f.RequestHeaderModifier, ResponseHeaderModifier: f.ResponseHeaderModifier,
			RequestMirror: f.RequestMirror,
		})
	}
	return converted
}

// methodPath matches the path of a call, which is /SERVICE/METHOD.
func methodPath(match *gatewayv1.GRPCMethodMatch) *gatewayv1.HTTPPathMatch {
	if match == nil {
		return nil
	}
	path := func(kind gatewayv1.PathMatchType, value string) *gatewayv1.HTTPPathMatch {
		return &gatewayv1.HTTPPathMatch{Type: &kind, Value: &value}
	}
	const anyName = "[^/]+"
	switch {
	case ptr.Deref(match.Type, "") == gatewayv1.GRPCMethodMatchRegularExpression:
		return path(gatewayv1.PathMatchRegularExpression, "/(?:"+ptr.Deref(match.Service, anyName)+")/(?:"+ptr.Deref(match.Method, anyName)+")")
	case match.Service == nil:
		return path(gatewayv1.PathMatchRegularExpression, "/"+anyName+"/"+regexp.QuoteMeta(ptr.Deref(match.Method, "")))
	case match.Method == nil:
		return path(gatewayv1.PathMatchPathPrefix, "/"+*match.Service)
	}
	return path(gatewayv1.PathMatchExact, "/"+*match.Service+"/"+*match.Method)
}
