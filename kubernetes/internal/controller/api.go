package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/kubernetes/internal/translate"
)

// object is one of any kind.
type object interface {
	metav1.Object
	translate.Object
	runtime.Object
}

var errNotInstalled = errors.New("the cluster does not have this kind")

// api is the API server, for the kinds of NewScheme. client-go's typed clients and controller-runtime
// are not used: they link and register every kind of Kubernetes, which takes about 15 MB of memory.
type api struct {
	config *rest.Config
	http   *http.Client
	scheme *runtime.Scheme
	// resources has a *resource for each reflect.Type that the cluster is known to have.
	resources sync.Map
}

// resource is where the API server has the objects of one kind.
type resource struct {
	*rest.RESTClient
	name       string
	namespaced bool
}

func newAPI(config *rest.Config) (*api, error) {
	scheme, err := NewScheme()
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.HTTPClientFor(config)
	return &api{config: config, http: client, scheme: scheme}, err
}

// resourceOf asks the API server, until it has found the kind.
func (a *api) resourceOf(ctx context.Context, o object) (*resource, error) {
	if known, ok := a.resources.Load(reflect.TypeOf(o)); ok {
		return known.(*resource), nil
	}
	kinds, _, err := a.scheme.ObjectKinds(o)
	if err != nil {
		return nil, err
	}
	client, err := a.clientFor(kinds[0].GroupVersion())
	if err != nil {
		return nil, err
	}
	var listed metav1.APIResourceList
	if err := client.Get().Do(ctx).Into(&listed); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, r := range listed.APIResources {
		if isSubresource := strings.Contains(r.Name, "/"); r.Kind == kinds[0].Kind && !isSubresource {
			found := &resource{client, r.Name, r.Namespaced}
			a.resources.Store(reflect.TypeOf(o), found)
			return found, nil
		}
	}
	if kinds[0].Group != gatewayv1.GroupName {
		return nil, fmt.Errorf("%s has no kind %s, which every cluster has; check the server's URL", client.Get().URL().Redacted(), kinds[0].Kind)
	}
	return nil, fmt.Errorf("%s: %w", kinds[0].Kind, errNotInstalled)
}

func (a *api) clientFor(version schema.GroupVersion) (*rest.RESTClient, error) {
	config := *a.config
	config.GroupVersion, config.APIPath = &version, "/apis"
	if version.Group == "" {
		config.APIPath = "/api"
	}
	if version.Group != gatewayv1.GroupName { // a CRD has only JSON
		config.ContentType = runtime.ContentTypeProtobuf
	}
	return rest.RESTClientForConfigAndClient(&config, a.http)
}

// namespacesAmong returns those to ask for, if only some are wanted. "" stands for all.
func (r *resource) namespacesAmong(wanted []string) []string {
	if !r.namespaced || len(wanted) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(slices.Values(wanted)))
}

// request begins one for the objects of a namespace, or with "" for all.
func (r *resource) request(method, namespace string) *rest.Request {
	return r.Verb(method).NamespaceIfScoped(namespace, namespace != "").Resource(r.name)
}

func (a *api) get(ctx context.Context, name translate.Name, into object) error {
	r, err := a.resourceOf(ctx, into)
	if err != nil {
		return err
	}
	return r.request(http.MethodGet, name.Namespace).Name(name.Name).Do(ctx).Into(into)
}

// save creates an object that has no version. Any other replaces only the version that it has.
func (a *api) save(ctx context.Context, o object) error {
	r, err := a.resourceOf(ctx, o)
	if err != nil {
		return err
	}
	if o.GetResourceVersion() == "" {
		return r.request(http.MethodPost, o.GetNamespace()).Body(o).Do(ctx).Error()
	}
	return r.request(http.MethodPut, o.GetNamespace()).Name(o.GetName()).Body(o).Do(ctx).Error()
}

// patchStatus writes the difference between two statuses, and only over the version of old.
func (a *api) patchStatus(ctx context.Context, old, changed object) error {
	r, err := a.resourceOf(ctx, old)
	if err != nil {
		return err
	}
	patch, err := statusPatch(old, changed)
	if err != nil {
		return err
	}
	return r.request(http.MethodPatch, old.GetNamespace()).Name(old.GetName()).SubResource("status").
		SetHeader("Content-Type", string(types.MergePatchType)).Body(patch).Do(ctx).Error()
}

func statusPatch(old, changed object) ([]byte, error) {
	before, err := json.Marshal(statusOf(old))
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(statusOf(changed))
	if err != nil {
		return nil, err
	}
	status, err := jsonpatch.CreateMergePatch(before, after)
	return fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":%s}`, old.GetResourceVersion(), status), err
}
