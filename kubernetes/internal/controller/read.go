package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/gw/gw/kubernetes/internal/translate"
)

const pageSize = 500

// Read lists once what Run would watch, but for the pods, and writes nothing.
// The gaps are the Secrets and ConfigMaps, if the user may not list them.
func (c *Controller) Read(ctx context.Context) (objects *translate.Objects, gaps translate.Gaps, err error) {
	if c.api, err = newAPI(c.API); err != nil {
		return nil, gaps, err
	}
	objects = new(translate.Objects)
	for _, kind := range watchedKinds() {
		switch kind.(type) {
		case *discoveryv1.EndpointSlice, ownersRecord:
			continue
		}
		err := c.list(ctx, kind, c.Namespaces, func(item runtime.Object) { objects.Put(trim(item).(translate.Object)) })
		_, isSecret := kind.(*corev1.Secret)
		_, isConfigMap := kind.(*corev1.ConfigMap)
		switch {
		case apierrors.IsForbidden(err) && (isSecret || isConfigMap):
			gaps.Secrets, gaps.ConfigMaps = gaps.Secrets || isSecret, gaps.ConfigMaps || isConfigMap
		case err != nil && !errors.Is(err, errNotInstalled):
			return nil, gaps, fmt.Errorf("cannot read the cluster: %w", err)
		}
	}
	if c.Namespace != "" {
		_ = c.inheritRecords(ctx, objects) // without them, the oldest object wins
	}
	return objects, gaps, nil
}

func (c *Controller) list(ctx context.Context, kind object, namespaces []string, take func(runtime.Object)) error {
	r, err := c.api.resourceOf(ctx, kind)
	if err != nil {
		return err
	}
	put := func(item runtime.Object) error {
		take(item)
		return nil
	}
	for _, namespace := range r.namespacesAmong(namespaces) {
		options := &metav1.ListOptions{Limit: pageSize}
		for more := true; more; more = options.Continue != "" {
			page, err := r.request(http.MethodGet, namespace).VersionedParams(options, metav1.ParameterCodec).Do(ctx).Get()
			if err != nil {
				return err
			}
			if err := meta.EachListItem(page, put); err != nil {
				return err
			}
			options.Continue = page.(metav1.ListInterface).GetContinue()
		}
	}
	return nil
}
