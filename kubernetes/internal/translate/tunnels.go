package translate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
)

// tunnelAsHTTP writes a TLSRoute or TCPRoute as an HTTPRoute with one rule, so that it attaches in the same way.
func tunnelAsHTTP(common gatewayv1.CommonRouteSpec, hostnames []gatewayv1.Hostname, refs []gatewayv1.BackendRef) *gatewayv1.HTTPRouteSpec {
	var rule gatewayv1.HTTPRouteRule
	for _, ref := range refs {
		rule.BackendRefs = append(rule.BackendRefs, gatewayv1.HTTPBackendRef{BackendRef: ref})
	}
	return &gatewayv1.HTTPRouteSpec{CommonRouteSpec: common, Hostnames: hostnames, Rules: []gatewayv1.HTTPRouteRule{rule}}
}

func tlsAsHTTP(spec *gatewayv1.TLSRouteSpec) *gatewayv1.HTTPRouteSpec {
	var refs []gatewayv1.BackendRef
	for _, rule := range spec.Rules {
		refs = append(refs, rule.BackendRefs...)
	}
	return tunnelAsHTTP(spec.CommonRouteSpec, spec.Hostnames, refs)
}

func tcpAsHTTP(spec *gatewayv1.TCPRouteSpec) *gatewayv1.HTTPRouteSpec {
	var refs []gatewayv1.BackendRef
	for _, rule := range spec.Rules {
		refs = append(refs, rule.BackendRefs...)
	}
	return tunnelAsHTTP(spec.CommonRouteSpec, nil, refs)
}

// mayPassThrough keeps a guest from a host: it would get every connection, also those for the owner's paths.
func (t *translator) mayPassThrough(r *gatewayRoute, p place) error {
	h := t.hosts[p.host]
	if h == nil || h.owner == r.from.namespace() || h.owner == p.listener.gateway.Namespace && h.name == p.listener.host {
		return nil
	}
	return withCause(CauseHost, fmt.Errorf("the host %s belongs to the namespace %s, and a TLSRoute would take all of its connections", h.name, h.owner))
}

// addTunnel gives a TLSRoute its hosts, or a TCPRoute its listeners. A closed one keeps them, and its connections are reset.
func (t *translator) addTunnel(r *gatewayRoute, places map[string][]*listener) {
	certificates, parts := r.destinations(places)
	for i, part := range parts {
		target := t.tunnelTarget(&destination{r, certificates[i], poolOptions{scheme: "http"}})
		for _, host := range slices.Sorted(maps.Keys(part)) {
			if r.from.kind == "TLSRoute" {
				t.addOnHost(route{from: r.from, Route: config.Route{Passthrough: true, Pool: target.Pool, Split: target.Split}}, host, part[host], nil)
			} else {
				t.addOnPorts(r.from, target, part[host])
			}
		}
	}
	if r.isClosed {
		r.from.open = 0
	}
}

func (t *translator) tunnelTarget(to *destination) config.TCP {
	r := route{from: to.owner.from}
	nginx, own := annotationsOf(r.from, nginxPrefix), annotationsOf(r.from, ownPrefix)
	r.closeForUnreadGuards(nginx)
	own.text(shareHost) // assignHosts reads it
	if own.text(routeAnnotation) != "" {
		r.failGuard(errors.New(ownPrefix + "route may guard access, and gw cannot honour it on this " + r.from.kind))
	}
	t.reportRest(r.from, nginx)
	t.reportRest(r.from, own)
	if t.applyBackends(to, &r, to.owner.spec.Rules[0].BackendRefs) && r.fault == nil {
		return config.TCP{Pool: r.Pool, Split: r.Split}
	}
	t.reportClosed(r.from, r.fault)
	to.owner.isClosed = r.fault != nil
	t.addMissingPool()
	return config.TCP{Pool: missingPool}
}

// addOnPorts leaves a listener to its oldest route, as Gateway API says.
func (t *translator) addOnPorts(from *source, target config.TCP, listeners []*listener) {
	for _, l := range listeners {
		if l.tcpRoute != nil {
			t.report(from, Breaks, CauseConflict, fmt.Sprintf("ignored: the older %s serves port %d", l.tcpRoute, l.Port))
			continue
		}
		l.tcpRoute, *t.Config.Listeners[l.socket].TCP = from, t.settings.withDefaultLists(target)
		from.open++
	}
}

// refuseOtherNames returns routes that reset a connection which no TLSRoute takes, on the ports where gw has nothing else to serve.
func (t *translator) refuseOtherNames(gateways []*servedGateway) (routes []config.Route) {
	passes, ends := map[string]bool{}, map[string]bool{httpsListener: t.settings.Gateway == Name{}} // the one that Ingresses use
	for _, g := range gateways {
		for _, l := range g.listeners {
			switch {
			case !l.serves():
			case l.Protocol == gatewayv1.TLSProtocolType:
				passes[l.socket] = true
			default:
				ends[l.socket] = true
			}
		}
	}
	for _, socket := range slices.Sorted(maps.Keys(passes)) {
		if !ends[socket] {
			t.addMissingPool()
			routes = append(routes, config.Route{Name: "other names on " + socket, Listeners: []string{socket}, Passthrough: true, Pool: missingPool})
		}
	}
	return routes
}
