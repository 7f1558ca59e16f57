// Package check is gw-ingress check: it reads manifests, and prints what would become of them.
package check

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/gw/gw/kubernetes/internal/translate"
)

const maxFileMiB = 256

// Manifests collects the objects of files, as helm template or kubectl get prints them.
type Manifests struct {
	Scheme *runtime.Scheme
	// Namespace is for the objects that name none. Only, unless nil, has the namespaces to keep.
	Namespace string
	Only      []string

	Objects     translate.Objects
	hasServices map[string]bool // by namespace
	newest      time.Time
}

// Gaps are what a chart or a listing leaves to the cluster. One that has any Service of a namespace is taken to have them all.
func (m *Manifests) Gaps() translate.Gaps {
	return translate.Gaps{Secrets: true, ConfigMaps: true, Gateways: true, Services: func(namespace string) bool { return !m.hasServices[namespace] }}
}

// Read adds the objects of a file in YAML or JSON, and passes over the kinds that gw-ingress does not read.
func (m *Manifests) Read(file io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(file, maxFileMiB<<20+1))
	if err != nil {
		return err
	}
	if len(text) > maxFileMiB<<20 {
		return fmt.Errorf("is larger than %d MiB", maxFileMiB)
	}
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF")))))
	for n := 1; ; n++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			document, err = yaml.YAMLToJSON(document)
		}
		if err == nil {
			err = m.readDocument(document)
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", n, err)
		}
	}
}

func (m *Manifests) readDocument(document []byte) error {
	if string(document) == "null" { // a template that gave only comments
		return nil
	}
	var head metav1.TypeMeta
	if err := utiljson.Unmarshal(document, &head); err != nil || head.Kind == "" {
		return errors.New("is no Kubernetes object: it has no kind")
	}
	if !strings.HasSuffix(head.Kind, "List") {
		return m.readObject(head, document)
	}
	var list struct {
		Items []json.RawMessage `json:"items"`
	}
	if err := utiljson.Unmarshal(document, &list); err != nil {
		return err
	}
	for i, item := range list.Items {
		// The API server leaves the kind out of the items of a list such as IngressList.
		itemHead := metav1.TypeMeta{APIVersion: head.APIVersion, Kind: strings.TrimSuffix(head.Kind, "List")}
		err := utiljson.Unmarshal(item, &itemHead)
		if err == nil {
			err = m.readObject(itemHead, item)
		}
		if err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

// manifest is an object of any kind.
type manifest interface {
	metav1.Object
	translate.Object
}

// kindsWithNoNamespace are those that gw-ingress reads.
var kindsWithNoNamespace = []string{"Namespace", "IngressClass", "GatewayClass"}

func (m *Manifests) readObject(head metav1.TypeMeta, document []byte) error {
	kind := schema.FromAPIVersionAndKind(head.APIVersion, head.Kind)
	if kind.Group == gatewayv1.GroupName { // its versions differ in no field that gw reads
		kind.Version = gatewayv1.GroupVersion.Version
		if kind.Kind == "ReferenceGrant" {
			kind.Version = "v1beta1"
		}
	}
	empty, err := m.Scheme.New(kind)
	object, isObject := empty.(manifest)
	_, isSlice := empty.(*discoveryv1.EndpointSlice)
	switch {
	case err != nil && kind.Kind == "Ingress" && slices.Contains([]string{"", "extensions", "networking.k8s.io"}, kind.Group):
		return fmt.Errorf("an Ingress must have apiVersion networking.k8s.io/v1, not %q; give helm template a --kube-version and --api-versions networking.k8s.io/v1/Ingress", head.APIVersion)
	case err != nil && isMistyped(m.Scheme, kind):
		return fmt.Errorf("the API server would refuse it: there is no kind %q in %q", head.Kind, head.APIVersion)
	case !isObject, isSlice:
		return nil
	}
	if err := decode(kind, document, object); err != nil {
		return fmt.Errorf("%s %q: %w", kind.Kind, object.GetName(), err)
	}
	if slices.Contains(kindsWithNoNamespace, kind.Kind) {
		object.SetNamespace("")
	} else {
		object.SetNamespace(cmp.Or(object.GetNamespace(), m.Namespace))
	}
	if m.Only == nil || object.GetNamespace() == "" || slices.Contains(m.Only, object.GetNamespace()) {
		m.put(object)
	}
	return nil
}

// put does what the API server would do to a new object.
func (m *Manifests) put(object manifest) {
	if object.GetCreationTimestamp().Time.IsZero() { // it is newer than those of a cluster, and than those before it
		m.newest = cmp.Or(m.newest, time.Now()).Add(time.Second)
		object.SetCreationTimestamp(metav1.NewTime(m.newest))
	}
	switch o := object.(type) {
	case *corev1.Service:
		if m.hasServices == nil {
			m.hasServices = map[string]bool{}
		}
		m.hasServices[o.Namespace] = true
	case *corev1.Secret:
		if o.Data == nil {
			o.Data = map[string][]byte{}
		}
		for key, text := range o.StringData {
			o.Data[key] = []byte(text)
		}
	}
	m.Objects.Put(object)
}
