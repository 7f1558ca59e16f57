package controller

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gw/gw/internal/gwtest"
)

func TestRecordsOfTheSameClassComeFirst(t *testing.T) {
	record := func(name, version, serves string) *corev1.ConfigMap {
		r := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}, BinaryData: map[string][]byte{name: []byte("12345678")}}
		if serves != "" {
			metav1.SetMetaDataAnnotation(&r.ObjectMeta, servesAnnotation, serves)
		}
		return r
	}
	var order []string
	for _, owners := range rankRecords([]*corev1.ConfigMap{
		record("other", "30", "inside"), record("unmarked", "20", ""), record("older", "8", "gw"), record("own", "9", ""), record("newer", "10", "gw,nginx"),
	}, "own", []string{"gw"}) {
		order = slices.AppendSeq(order, maps.Values(owners))
	}
	gwtest.Equal(t, "the order", order, []string{"newer", "own", "older", "unmarked", "other"})
}
