package controller

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/kubernetes/internal/translate"
)

const (
	// Statuses are compared again after settleTime, when the cache has seen the last writes, and then every checkInterval.
	settleTime    = time.Second
	checkInterval = 30 * time.Second
	// eventInterval is when an Event that still holds is sent again. The API server keeps one for an hour.
	eventInterval = 30 * time.Minute
)

// report is what to write. record is the version of the record of owners that it may replace.
type report struct {
	translate.Report
	record *corev1.ConfigMap
	serves string // for servesAnnotation
}

// reporter tells the cluster what has become of its objects.
type reporter struct {
	cache *cache
	api   *api
	log   zerolog.Logger

	latest    atomic.Pointer[report]
	published chan struct{}

	sent map[string]bool
}

func (r *reporter) publish(latest *report) {
	r.latest.Store(latest)
	notify(r.published)
}

// run writes for as long as this replica leads.
func (r *reporter) run(ctx context.Context) {
	for wait := settleTime; ; {
		p := &pass{reporter: r, ctx: ctx, report: r.latest.Load()}
		p.recordOwners()
		p.writeStatuses()
		p.sendEvents()
		if p.err != nil && ctx.Err() == nil {
			r.log.Warn().Err(p.err).Msg("a status, an Event or the record of owners is not written yet")
		}
		select {
		case <-ctx.Done():
			return
		case <-r.published:
			wait = settleTime
		case <-time.After(wait):
			wait = min(4*wait, checkInterval)
		}
	}
}

// pass compares one report with the cluster.
type pass struct {
	*reporter
	ctx    context.Context
	report *report
	writes int
	err    error // the last
}

// outdated ends a long pass for a newer report. A few writes come first, so that a stream of reports starves nothing.
func (p *pass) outdated() bool {
	return p.ctx.Err() != nil || p.writes >= 100 && p.latest.Load() != p.report
}

// recordOwners lets a replica that starts later know who named each host first.
func (p *pass) recordOwners() {
	record := p.report.record.DeepCopy()
	record.BinaryData = p.report.Owners.Record()
	metav1.SetMetaDataAnnotation(&record.ObjectMeta, servesAnnotation, p.report.serves)
	if maps.EqualFunc(record.BinaryData, p.report.record.BinaryData, bytes.Equal) && p.report.record.Annotations[servesAnnotation] == p.report.serves {
		return
	}
	if err := p.api.save(p.ctx, record); err != nil && !isOvertaken(err) { // the watch brings the newer one
		p.err = err
	}
}

func (p *pass) writeStatuses() {
	report := p.report
	for name, conditions := range report.GatewayClasses {
		update(p, name, func(o *gatewayv1.GatewayClass) { setConditions(&o.Status.Conditions, conditions) })
	}
	for name, wanted := range report.Gateways {
		update(p, name, func(o *gatewayv1.Gateway) { setGatewayStatus(&o.Status, wanted) })
	}
	for name, parents := range report.HTTPRoutes {
		update(p, name, func(o *gatewayv1.HTTPRoute) {
			setParents(&o.Status.RouteStatus, parents, o.Namespace, report.Elsewhere)
		})
	}
	for name, parents := range report.GRPCRoutes {
		update(p, name, func(o *gatewayv1.GRPCRoute) {
			setParents(&o.Status.RouteStatus, parents, o.Namespace, report.Elsewhere)
		})
	}
	for name, parents := range report.TLSRoutes {
		update(p, name, func(o *gatewayv1.TLSRoute) {
			setParents(&o.Status.RouteStatus, parents, o.Namespace, report.Elsewhere)
		})
	}
	for name, parents := range report.TCPRoutes {
		update(p, name, func(o *gatewayv1.TCPRoute) {
			setParents(&o.Status.RouteStatus, parents, o.Namespace, report.Elsewhere)
		})
	}
	for name, ancestors := range report.TLSPolicies {
		update(p, name, func(o *gatewayv1.BackendTLSPolicy) { setAncestors(&o.Status, ancestors, o.Namespace, report.Elsewhere) })
	}
	if report.Addresses == nil {
		return
	}
	kind := new(networkingv1.Ingress)
	for name, served := range report.Ingresses {
		// Of thousands, few need a copy and a write.
		cached, exists := p.cache.find(kind, name).(*watchedIngress)
		if exists && !hasIngressStatus(cached.status, report.Addresses, served) {
			old := &networkingv1.Ingress{ObjectMeta: cached.meta(), Status: cached.status}
			write(p, old, func(o *networkingv1.Ingress) { setIngressStatus(&o.Status, report.Addresses, served) })
		}
	}
}

func hasIngressStatus(status networkingv1.IngressStatus, addresses []string, served bool) bool {
	current := status.LoadBalancer.Ingress
	setIngressStatus(&status, addresses, served)
	return slices.EqualFunc(current, status.LoadBalancer.Ingress, func(a, b networkingv1.IngressLoadBalancerIngress) bool {
		return a.IP == b.IP && a.Hostname == b.Hostname && len(a.Ports) == len(b.Ports)
	})
}

// statusOf spares write the comparison of whole objects.
func statusOf(o object) any {
	return reflect.ValueOf(o).Elem().FieldByName("Status").Interface()
}

// update is write for an object that is kept whole, unless it has gone.
func update[T object](p *pass, name translate.Name, edit func(T)) {
	var kind T
	if cached, exists := p.cache.find(kind, name).(T); exists {
		write(p, cached, edit)
	}
}

// write sets an object's status if edit changes it, and only over the version that edit saw.
func write[T object](p *pass, cached T, edit func(T)) {
	if p.outdated() {
		return
	}
	changed := cached.DeepCopyObject().(T)
	edit(changed)
	if equality.Semantic.DeepEqual(statusOf(changed), statusOf(cached)) {
		return
	}
	p.writes++
	err := p.api.patchStatus(p.ctx, cached, changed)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		p.err = fmt.Errorf("%s: %w", translate.NameOf(cached), err)
	}
}

// sendEvents names each Event by what it says and when, so that neither a pass nor a new leader repeats one.
func (p *pass) sendEvents() {
	now, sent := metav1.Now(), map[string]bool{}
	for _, e := range p.report.Events {
		o := e.Object
		sum := sha256.Sum256(fmt.Appendln(nil, o.GetUID(), e.Message, now.Truncate(eventInterval).Unix()))
		name := fmt.Sprintf("gw-ingress.%x", sum[:12])
		sent[name] = p.sent[name]
		if sent[name] || p.outdated() {
			continue
		}
		version := gatewayv1.GroupVersion.String()
		if e.Kind == "Ingress" {
			version = networkingv1.SchemeGroupVersion.String()
		}
		p.writes++
		err := p.api.save(p.ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: name},
			InvolvedObject: corev1.ObjectReference{APIVersion: version, Kind: e.Kind, Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID()},
			Type:           corev1.EventTypeWarning, Reason: e.Reason, Message: shorten(e.Message),
			Source: corev1.EventSource{Component: "gw-ingress"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
		})
		sent[name] = err == nil || apierrors.IsAlreadyExists(err)
		if !sent[name] {
			p.err = err
		}
	}
	p.sent = sent
}

// shorten cuts a message to what the API server takes for an Event.
func shorten(message string) string { return fmt.Sprintf("%.1000s", message) }
