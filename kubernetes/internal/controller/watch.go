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
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, discoveryv1.AddToScheme, networkingv1.AddToScheme, gatewayv1.Install, gatewayv1beta1.Install)
	return scheme, builder.AddToScheme(scheme)
}

func watchedKinds() []client.Object {
	return []client.Object{
		&corev1.Namespace{}, &corev1.Service{}, &corev1.Secret{}, &discoveryv1.EndpointSlice{},
		&networkingv1.IngressClass{}, &networkingv1.Ingress{},
		&gatewayv1beta1.ReferenceGrant{}, &gatewayv1.GatewayClass{}, &gatewayv1.Gateway{}, &gatewayv1.HTTPRoute{}, &gatewayv1.GRPCRoute{},
		&gatewayv1.TLSRoute{}, &gatewayv1.TCPRoute{}, &gatewayv1.BackendTLSPolicy{}, &corev1.ConfigMap{}, ownersRecord{&corev1.ConfigMap{}},
	}
}

// ownersRecord tells the record of the hosts' owners from the ConfigMaps that hold authorities.
type ownersRecord struct{ *corev1.ConfigMap }

func asRecord(object any) any {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	if record, ok := object.(*corev1.ConfigMap); ok {
		return ownersRecord{record}
	}
	return nil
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
			registration, err := c.watch(ctx, kind)
			switch {
			case err == nil:
				synced = append(synced, registration.HasSynced)
			case meta.IsNoMatchError(err):
				go c.watchOnceInstalled(ctx, kind)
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
func (c *Controller) watchOnceInstalled(ctx context.Context, kind client.Object) {
	_ = wait.PollUntilContextCancel(ctx, kindInterval, false, func(context.Context) (bool, error) {
		_, err := c.watch(ctx, kind)
		return err == nil, nil
	})
}

func (c *Controller) watch(ctx context.Context, kind client.Object) (toolscache.ResourceEventHandlerRegistration, error) {
	from, add := c.cache, c.changes.add
	if record, isRecord := kind.(ownersRecord); isRecord {
		from, kind = c.recordCache, record.ConfigMap
		add = func(old, current any) { c.changes.add(asRecord(old), asRecord(current)) }
	}
	informer, err := from.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
	if err != nil {
		return nil, err
	}
	return informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(current any) { add(nil, current) },
		UpdateFunc: add,
		DeleteFunc: func(old any) { add(old, nil) },
	})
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
	case *corev1.Service:
		sharedWith := o.Annotations[translate.ShareAuth]
		o.UID, o.Labels, o.Annotations, o.Spec.Selector = "", nil, nil, nil
		if sharedWith != "" {
			o.Annotations = map[string]string{translate.ShareAuth: sharedWith}
		}
	case *discoveryv1.EndpointSlice:
		translate.DropLabels(o)
		o.UID, o.Annotations = "", nil
		for i, e := range o.Endpoints {
			o.Endpoints[i] = discoveryv1.Endpoint{Addresses: e.Addresses, Conditions: e.Conditions}
		}
	}
	return object, nil
}
