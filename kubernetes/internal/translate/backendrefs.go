package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
)

const (
	// missingPool has no endpoint. It takes the share of the backends that do not resolve.
	missingPool = "missing backend"
	maxWeight   = 1_000_000
)

// destination is what decides the pools of a route's backends, on the Gateways that show one certificate.
type destination struct {
	owner       *gatewayRoute
	certificate backendCertificate
	options     poolOptions
}

// destinations parts a route's places by the certificate that their Gateways show. A route
// with no place has one too, since its status says whether its references resolve.
func (r *gatewayRoute) destinations(places map[string][]*listener) (certificates []backendCertificate, parts []map[string][]*listener) {
	for _, host := range slices.Sorted(maps.Keys(places)) {
		for _, l := range places[host] {
			i := slices.Index(certificates, l.gateway.certificate)
			if i < 0 {
				i = len(certificates)
				certificates, parts = append(certificates, l.gateway.certificate), append(parts, map[string][]*listener{})
			}
			parts[i][host] = append(parts[i][host], l)
		}
	}
	if parts == nil {
		return []backendCertificate{{}}, []map[string][]*listener{nil}
	}
	return certificates, parts
}

// applyBackends has a route share its requests among a rule's backends. It reports false if none of them can get any.
func (t *translator) applyBackends(to *destination, r *route, refs []gatewayv1.HTTPBackendRef) bool {
	var shares []config.Share
	for _, ref := range refs {
		share := config.Share{Weight: new(int(ptr.Deref(ref.Weight, 1)))}
		r.failGuard(applyBackendFilters(&share, ref.Filters))
		pool, err := t.backendPool(to, ref.BackendObjectReference)
		share.Pool = pool
		if _, isRef := errors.AsType[*refError](err); isRef {
			to.owner.refFault, share = cmp.Or(to.owner.refFault, err), config.Share{Pool: missingPool, Weight: share.Weight}
		} else {
			r.fail(err)
		}
		if *share.Weight > 0 {
			shares = addShare(shares, share)
		}
	}
	if !slices.ContainsFunc(shares, func(s config.Share) bool { return s.Pool != missingPool }) {
		return false
	}
	if slices.ContainsFunc(shares, func(s config.Share) bool { return s.Pool == missingPool }) {
		t.addMissingPool()
	}
	if len(shares) == 1 && !shares[0].EditsHeaders() {
		r.Pool = shares[0].Pool
	} else {
		r.Split = shares
	}
	return true
}

func (t *translator) addMissingPool() {
	t.Config.Pools[missingPool] = config.Pool{Discovery: config.Discovery{AllowEmpty: true}}
}

// addShare joins those that differ only in their weight.
func addShare(shares []config.Share, share config.Share) []config.Share {
	for _, known := range shares {
		if known.Pool == share.Pool && reflect.DeepEqual(known.RequestHeaders, share.RequestHeaders) && reflect.DeepEqual(known.ResponseHeaders, share.ResponseHeaders) {
			*known.Weight = min(*known.Weight+*share.Weight, maxWeight)
			return shares
		}
	}
	return append(shares, share)
}

func applyBackendFilters(share *config.Share, filters []gatewayv1.HTTPRouteFilter) (err error) {
	for _, f := range filters {
		switch {
		case f.RequestHeaderModifier != nil:
			share.RequestHeaders = headerRules(f.RequestHeaderModifier)
		case f.ResponseHeaderModifier != nil:
			share.ResponseHeaders = headerRules(f.ResponseHeaderModifier)
		default:
			err = joinFaults(err, fmt.Errorf("gw-ingress has no %s filter for one backend; put it on the rule", f.Type))
		}
	}
	return err
}

// applyMirrors leaves out a mirror that gw cannot send to, and the rule serves on.
func (t *translator) applyMirrors(to *destination, r *route, filters []gatewayv1.HTTPRouteFilter) {
	for _, f := range filters {
		if f.RequestMirror == nil {
			continue
		}
		pool, err := t.backendPool(to, f.RequestMirror.BackendRef)
		if _, isRef := errors.AsType[*refError](err); isRef {
			to.owner.refFault = cmp.Or(to.owner.refFault, err)
		}
		if err != nil {
			t.addEvent(r.from, reasonIgnored, "ignored: a mirror: %v", err)
			continue
		}
		r.Mirrors = append(slices.Clip(r.Mirrors), config.Mirror{Pool: pool, Share: new(mirroredShare(f.RequestMirror))})
	}
}

func mirroredShare(f *gatewayv1.HTTPRequestMirrorFilter) float64 {
	if f.Fraction != nil {
		return float64(f.Fraction.Numerator) / float64(max(ptr.Deref(f.Fraction.Denominator, 100), 1))
	}
	return float64(ptr.Deref(f.Percent, 100)) / 100
}

func (t *translator) backendPool(to *destination, ref gatewayv1.BackendObjectReference) (pool string, err error) {
	if ptr.Deref(ref.Group, "") != "" || ptr.Deref(ref.Kind, "Service") != "Service" {
		return "", refFault(gatewayv1.RouteReasonInvalidKind, "the backend %s must be a Service", ref.Name)
	}
	from, wanted := to.owner.from, networkingv1.ServiceBackendPort{Number: ptr.Deref(ref.Port, 0)}
	service := refName(from.namespace(), ref.Namespace, ref.Name)
	port, err := t.servicePort(from, service, wanted)
	options := &to.options
	if err == nil && from.kind != "TLSRoute" { // its clients bring their own TLS
		options, err = t.withBackendTLS(to, service, port, to.options)
	}
	if err != nil {
		return "", err
	}
	if options.scheme == "h2c" && schemes[port.appProtocol] == "https" {
		options.scheme = "https" // h2c is only a GRPCRoute's default, and withBackendTLS has made a copy
	}
	backend, err := t.servicePool(from, service, wanted, options)
	return backend.Pool, err
}
