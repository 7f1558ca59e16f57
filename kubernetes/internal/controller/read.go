package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gw/gw/kubernetes/internal/translate"
)

const pageSize = 500

// Read lists once what Run would watch, but for the pods, and writes nothing.
// The gaps are the Secrets and ConfigMaps, if the user may not list them.
func (c *Controller) Read(ctx context.Context) (objects *translate.Objects, gaps translate.Gaps, err error) {
	scheme, err := NewScheme()
	if err != nil {
		return nil, gaps, err
	}
	reader, err := client.New(c.API, client.Options{Scheme: scheme})
	if err != nil {
		return nil, gaps, err
	}
	objects = new(translate.Objects)
	for _, kind := range watchedKinds() {
		switch kind.(type) {
		case *discoveryv1.EndpointSlice:
			continue
		case ownersRecord:
			var record corev1.ConfigMap
			if reader.Get(ctx, translate.Name{Namespace: c.Namespace, Name: c.name()}, &record) == nil { // or the oldest object wins
				objects.Recorded = translate.ReadOwners(record.BinaryData)
			}
			continue
		}
		err := c.list(ctx, reader, kind, objects)
		_, isSecret := kind.(*corev1.Secret)
		_, isConfigMap := kind.(*corev1.ConfigMap)
		switch {
		case apierrors.IsForbidden(err) && (isSecret || isConfigMap):
			gaps.Secrets, gaps.ConfigMaps = gaps.Secrets || isSecret, gaps.ConfigMaps || isConfigMap
		case err != nil && !meta.IsNoMatchError(err):
			return nil, gaps, fmt.Errorf("cannot read the cluster: %w", err)
		}
	}
	return objects, gaps, nil
}

func (c *Controller) list(ctx context.Context, reader client.Client, kind client.Object, into *translate.Objects) error {
	listKind, err := reader.GroupVersionKindFor(kind)
	if err != nil {
		return err
	}
	listKind.Kind += "List"
	namespaces := c.Namespaces
	if namespaces == nil {
		namespaces = []string{""}
	}
	put := func(item runtime.Object) error {
		object := item.(client.Object)
		_, err := trim(object)
		into.Put(object)
		return err
	}
	for _, namespace := range namespaces { // a kind with no namespace ignores it
		for next, more := "", true; more; more = next != "" {
			page, err := reader.Scheme().New(listKind)
			if err != nil {
				return err
			}
			list := page.(client.ObjectList)
			if err := reader.List(ctx, list, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
				return err
			}
			if err := meta.EachListItem(list, put); err != nil {
				return err
			}
			next = list.GetContinue()
		}
	}
	return nil
}
