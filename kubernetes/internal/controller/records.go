package controller

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/gw/gw/kubernetes/internal/translate"
)

// A deployment writes only the record of owners that has its name, which changes with
// its flags. So a replica starts from all the records that its namespace has.

// servesAnnotation lists, on a record, the classes or the Gateway that its writer served.
const servesAnnotation = "gw.ingress.kubernetes.io/serves"

// recordName matches what Controller.name gives.
var recordName = regexp.MustCompile(`^gw-ingress(-[0-9a-f]{16})?$`)

// serves returns the items of servesAnnotation.
func (c *Controller) serves(objects *translate.Objects) []string {
	if c.Settings.Gateway != (translate.Name{}) {
		return []string{c.Settings.Gateway.String()}
	}
	return slices.Sorted(slices.Values(objects.ServedClasses(&c.Settings)))
}

// awaitRecords is inheritRecords until that works, or ctx ends.
func (c *Controller) awaitRecords(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, connectInterval, true, func(context.Context) (bool, error) {
		err := c.inheritRecords(ctx, &c.objects)
		if err != nil {
			c.Log.Warn().Err(err).Msg("waiting for the records of the hosts' owners")
		}
		return err == nil, nil
	})
}

// inheritRecords gives the objects, which must have their classes, the records of the namespace.
func (c *Controller) inheritRecords(ctx context.Context, objects *translate.Objects) error {
	var records []*corev1.ConfigMap
	err := c.list(ctx, new(corev1.ConfigMap), []string{c.Namespace}, func(item runtime.Object) {
		if found := item.(*corev1.ConfigMap); recordName.MatchString(found.Name) {
			records = append(records, found)
		}
	})
	if err != nil {
		return err
	}
	// Its own record is among them. That is outdated if other flags have been in force since.
	objects.Recorded, objects.Inherited = nil, rankRecords(records, c.name(), c.serves(objects))
	return nil
}

// rankRecords begins with those that share a class with this deployment, and ends with those known to share none.
// Among equals, the one written last comes first.
func rankRecords(records []*corev1.ConfigMap, ownName string, serves []string) (ranked []translate.Owners) {
	distance := func(record *corev1.ConfigMap) int {
		list, isKnown := record.Annotations[servesAnnotation]
		sharesClass := slices.ContainsFunc(strings.Split(list, ","), func(class string) bool { return slices.Contains(serves, class) })
		switch {
		case sharesClass || record.Name == ownName:
			return 0
		case !isKnown:
			return 1
		}
		return 2
	}
	slices.SortFunc(records, func(a, b *corev1.ConfigMap) int {
		// The versions of one kind are decimal numbers that grow with each write.
		return cmp.Or(distance(a)-distance(b), len(b.ResourceVersion)-len(a.ResourceVersion), cmp.Compare(b.ResourceVersion, a.ResourceVersion))
	})
	for _, record := range records {
		ranked = append(ranked, translate.ReadOwners(record.BinaryData))
	}
	return ranked
}
