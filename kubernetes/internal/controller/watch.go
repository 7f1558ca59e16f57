package controller

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"reflect"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/gw/gw/kubernetes/internal/translate"
)

const (
	// connectInterval is the time between attempts to reach the API server at the start.
	connectInterval = time.Second
	// kindInterval is the time between looks for a kind whose CRD is not installed.
	kindInterval = 10 * time.Second
)

// NewScheme knows the kinds that gw-ingress reads and writes.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(coordinationv1.AddToScheme, corev1.AddToScheme, discoveryv1.AddToScheme, networkingv1.AddToScheme, gatewayv1.Install, gatewayv1beta1.Install)
	return scheme, builder.AddToScheme(scheme)
}

func watchedKinds() []object {
	return []object{
		&corev1.Namespace{}, &corev1.Service{}, &corev1.Secret{}, &discoveryv1.EndpointSlice{},
		&networkingv1.IngressClass{}, &networkingv1.Ingress{},
		&gatewayv1beta1.ReferenceGrant{}, &gatewayv1.GatewayClass{}, &gatewayv1.Gateway{}, &gatewayv1.HTTPRoute{}, &gatewayv1.GRPCRoute{},
		&gatewayv1.TLSRoute{}, &gatewayv1.TCPRoute{}, &gatewayv1.BackendTLSPolicy{}, &corev1.ConfigMap{}, ownersRecord{&corev1.ConfigMap{}},
	}
}

// ownersRecord tells the record of the hosts' owners from the ConfigMaps that hold authorities.
type ownersRecord struct{ *corev1.ConfigMap }

func asRecord(value any) any {
	if missed, ok := value.(toolscache.DeletedFinalStateUnknown); ok {
		value = missed.Obj
	}
	if record, ok := value.(*corev1.ConfigMap); ok {
		return ownersRecord{record}
	}
	return nil
}

// change is an object that came (old is nil), changed, or went (current is nil).
type change struct{ old, current translate.Object }

// changes collects what the watches see, for one goroutine to take.
type changes struct {
	mu      sync.Mutex
	pending []change
	arrived chan struct{}
}

func (c *changes) add(old, current any) {
	if missed, ok := old.(toolscache.DeletedFinalStateUnknown); ok {
		old = missed.Obj
	}
	var next change
	next.old, _ = translatedOf(old).(translate.Object)
	next.current, _ = translatedOf(current).(translate.Object)
	if next.old == next.current {
		return
	}
	c.mu.Lock()
	c.pending = append(c.pending, next)
	c.mu.Unlock()
	notify(c.arrived)
}

// notify wakes the reader of a channel with room for one, and does not wait.
func notify(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

func (c *changes) take() []change {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.pending
	c.pending = nil
	return taken
}

// watchAll returns once every object of the cluster is among the changes. The
// kinds that the cluster lacks are watched from when they are installed.
func (c *Controller) watchAll(ctx context.Context) error {
	var synced []toolscache.InformerSynced
	for _, kind := range watchedKinds() {
		err := wait.PollUntilContextCancel(ctx, connectInterval, true, func(context.Context) (bool, error) {
			ofKind, err := c.watch(ctx, kind)
			switch {
			case err == nil:
				synced = append(synced, ofKind...)
			case errors.Is(err, errNotInstalled):
				c.running.Go(func() { c.watchOnceInstalled(ctx, kind) })
			default:
				c.Log.Warn().Err(err).Msg("waiting for the API server")
				return false, nil
			}
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	toolscache.WaitForCacheSync(ctx.Done(), synced...)
	return ctx.Err()
}

// watchOnceInstalled logs nothing: the running watches report an API server that is away.
func (c *Controller) watchOnceInstalled(ctx context.Context, kind object) {
	_ = wait.PollUntilContextCancel(ctx, kindInterval, false, func(context.Context) (bool, error) {
		_, err := c.watch(ctx, kind)
		return err == nil, nil
	})
}

// watch starts an informer for each namespace. Its results tell when they have brought all that exists.
func (c *Controller) watch(ctx context.Context, kind object) (synced []toolscache.InformerSynced, err error) {
	namespaces, selector, transform, add := c.Namespaces, fields.Everything(), c.keep, c.changes.add
	record, isRecord := kind.(ownersRecord)
	if isRecord {
		kind, namespaces, selector, transform = record.ConfigMap, []string{c.Namespace}, fields.OneTermEqualSelector("metadata.name", c.name()), nil
		add = func(old, current any) { c.changes.add(asRecord(old), asRecord(current)) }
	}
	r, err := c.api.resourceOf(ctx, kind)
	if err != nil {
		return nil, err
	}
	for _, namespace := range r.namespacesAmong(namespaces) {
		store, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
			ListerWatcher: c.retrying(toolscache.NewListWatchFromClient(r, r.name, namespace, selector)), ObjectType: kind, Transform: transform,
			Handler: toolscache.ResourceEventHandlerFuncs{
				AddFunc:    func(current any) { add(nil, current) },
				UpdateFunc: add,
				DeleteFunc: func(old any) { add(old, nil) },
			},
		})
		if !isRecord {
			c.cache.stores.Store(storeKey{reflect.TypeOf(kind), namespace}, store)
		}
		c.running.Go(func() { informer.RunWithContext(ctx) })
		synced = append(synced, informer.HasSynced)
	}
	return synced, nil
}

// cache has the latest version of each watched object, for any goroutine.
type cache struct {
	stores sync.Map // a toolscache.Store for each storeKey
}

type storeKey struct {
	kind      reflect.Type
	namespace string // empty for all
}

// keep returns what is kept of an object. It may be repeated.
func (c *Controller) keep(value any) (any, error) {
	value = trim(value)
	in, isIngress := value.(*networkingv1.Ingress)
	if !isIngress {
		return value, nil
	}
	var last *watchedIngress
	// The status of an Ingress that is not served is translated: it tells who serves it, or has done so.
	if inForce := c.reported.Load(); inForce != nil && inForce.Report.Ingresses[translate.NameOf(in)] {
		last, _ = c.cache.find(in, translate.NameOf(in)).(*watchedIngress)
	}
	return newWatchedIngress(in, last), nil
}

// find returns what is kept of an object of a kind, or nil. It must not be changed.
func (c *cache) find(kind object, name translate.Name) any {
	for _, namespace := range []string{"", name.Namespace} {
		if store, ok := c.stores.Load(storeKey{reflect.TypeOf(kind), namespace}); ok {
			item, _, _ := store.(toolscache.Store).GetByKey(toolscache.ObjectName(name).String()) // it has no error to give
			return item
		}
	}
	return nil
}

// trim drops what gw never reads before an object is kept: much of its size, and other programs' secrets. It may be repeated.
func trim(value any) any {
	object, ok := value.(object)
	if !ok {
		return value
	}
	object.SetManagedFields(nil)
	object.SetOwnerReferences(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	if len(object.GetAnnotations()) == 0 {
		object.SetAnnotations(nil)
	}
	switch o := object.(type) {
	case *networkingv1.Ingress:
		o.Labels = nil
	case *corev1.Secret:
		maps.DeleteFunc(o.Data, func(key string, data []byte) bool {
			isHash := bytes.HasPrefix(data, []byte("$")) || bytes.HasPrefix(data, []byte("{SHA}")) // of an auth-map
			return !isHash && key != corev1.TLSCertKey && key != corev1.TLSPrivateKeyKey && !translate.IsRouteSecretKey(key) &&
				key != translate.AuthoritiesKey && key != translate.RevocationsKey
		})
	case *corev1.ConfigMap:
		o.Labels, o.Annotations, o.BinaryData = nil, nil, nil
		maps.DeleteFunc(o.Data, func(key, _ string) bool { return key != translate.AuthoritiesKey })
	}
	return translate.Compact(object)
}
