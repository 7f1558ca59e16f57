package controller

import (
	"bytes"
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"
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
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, discoveryv1.AddToScheme, networkingv1.AddToScheme, gatewayv1.Install, gatewayv1beta1.Install)
	return scheme, builder.AddToScheme(scheme)
}

func watchedKinds() []client.Object {
	return []client.Object{
		&corev1.Namespace{}, &corev1.Service{}, &corev1.Secret{}, &discoveryv1.EndpointSlice{},
		&networkingv1.IngressClass{}, &networkingv1.Ingress{},
		&gatewayv1beta1.ReferenceGrant{}, &gatewayv1.GatewayClass{}, &gatewayv1.Gateway{}, &gatewayv1.HTTPRoute{}, &gatewayv1.GRPCRoute{},
		&gatewayv1.BackendTLSPolicy{}, &corev1.ConfigMap{},
	}
}

// change is an object that came (old is nil), changed, or went (current is nil).
type change struct{ old, current client.Object }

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
	next.old, _ = old.(client.Object)
	next.current, _ = current.(client.Object)
	c.mu.Lock()
	c.pending = append(c.pending, next)
	c.mu.Unlock()
	select {
	case c.arrived <- struct{}{}:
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
	kinds, synced := watchedKinds(), []toolscache.InformerSynced{}
	for {
		started, missing, err := c.watch(ctx, kinds)
		kinds, synced = missing, append(synced, started...)
		if err == nil {
			break
		}
		c.Log.Warn().Err(err).Msg("waiting for the API server")
		if !sleep(ctx, connectInterval) {
			return ctx.Err()
		}
	}
	go func() {
		for len(kinds) > 0 && sleep(ctx, kindInterval) {
			_, kinds, _ = c.watch(ctx, kinds) // the running watches log an API server that is away
		}
	}()
	if !toolscache.WaitForCacheSync(ctx.Done(), synced...) {
		return ctx.Err()
	}
	return nil
}

// watch starts a watch of each kind that it can. That a kind is not installed is no error.
func (c *Controller) watch(ctx context.Context, kinds []client.Object) (synced []toolscache.InformerSynced, missing []client.Object, err error) {
	handler := toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(current any) { c.changes.add(nil, current) },
		UpdateFunc: c.changes.add,
		DeleteFunc: func(old any) { c.changes.add(old, nil) },
	}
	for i, kind := range kinds {
		from := c.cache
		if _, isRecord := kind.(*corev1.ConfigMap); isRecord {
			from = c.recordCache
		}
		informer, err := from.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
		if meta.IsNoMatchError(err) {
			missing = append(missing, kind)
			continue
		}
		var registration toolscache.ResourceEventHandlerRegistration
		if err == nil {
			registration, err = informer.AddEventHandler(handler)
		}
		if err != nil {
			return synced, append(missing, kinds[i:]...), err
		}
		synced = append(synced, registration.HasSynced)
	}
	return synced, missing, nil
}

// trim drops what gw never reads before an object is kept: much of its size, and other programs' secrets.
func trim(value any) (any, error) {
	object, ok := value.(client.Object)
	if !ok {
		return value, nil
	}
	object.SetManagedFields(nil)
	object.SetOwnerReferences(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch o := object.(type) {
	case *corev1.Secret:
		maps.DeleteFunc(o.Data, func(key string, data []byte) bool {
			isHash := bytes.HasPrefix(data, []byte("$")) || bytes.HasPrefix(data, []byte("{SHA}")) // of an auth-map
			return !isHash && key != corev1.TLSCertKey && key != corev1.TLSPrivateKeyKey && key != "auth"
		})
	case *corev1.Service:
		o.Labels, o.Annotations, o.Spec.Selector = nil, nil, nil
	case *discoveryv1.EndpointSlice:
		o.Annotations = nil
		for i, e := range o.Endpoints {
			o.Endpoints[i] = discoveryv1.Endpoint{Addresses: e.Addresses, Conditions: e.Conditions}
		}
	}
	return object, nil
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
