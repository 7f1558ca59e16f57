package translate

import (
	"crypto/sha256"
	"fmt"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/internal/proto/pemfile"
)

// addAuthorities returns the name by which a config refers to the certificates in a PEM text.
// The name follows from the text, so that gw sees a change of either.
func (t *translator) addAuthorities(origin, text string) (name string, err error) {
	name = fmt.Sprintf("authorities %x", sha256.Sum256([]byte(text)))
	if t.Authorities[name] != nil {
		return name, nil
	}
	file, err := pemfile.Parse(origin, text)
	if err != nil {
		return "", err
	}
	pool, err := file.Authorities()
	if err != nil {
		return "", err
	}
	t.Authorities[name] = pool
	return name, nil
}

// readAuthorities joins those of the references that resolve, and returns the first fault among the others.
// The name is empty if none resolves. wrongKind is the reason for a kind that holds no authorities.
func (t *translator) readAuthorities(from *source, refs []gatewayv1.ObjectReference, wrongKind string) (name string, fault error) {
	var texts []string
	for _, ref := range refs {
		text, err := t.authoritiesText(from, ref, wrongKind)
		if err == nil {
			texts = append(texts, text)
		} else if fault == nil {
			fault = err
		}
	}
	if texts != nil {
		name, _ = t.addAuthorities("", strings.Join(texts, "\n")) // each has been read
	}
	return name, fault
}

func (t *translator) authoritiesText(from *source, ref gatewayv1.ObjectReference, wrongKind string) (text string, err error) {
	if ref.Group != "" || ref.Kind != "ConfigMap" && ref.Kind != "Secret" {
		return "", refFault(wrongKind, "the authorities %s must be a ConfigMap or a Secret", ref.Name)
	}
	name := refName(from.namespace(), ref.Namespace, ref.Name)
	if err := t.permit(from, string(ref.Kind), name); err != nil {
		return "", err
	}
	found := false
	if ref.Kind == "ConfigMap" {
		text, found = t.configMapValue(name, AuthoritiesKey)
	} else if secret, err := t.secret(from, name); err == nil {
		text, found = string(secret.Data[AuthoritiesKey]), true
	}
	if !found {
		return "", refFault(gatewayv1.ListenerReasonInvalidCACertificateRef, "there is no %s %s", ref.Kind, name)
	}
	if _, err := t.addAuthorities(fmt.Sprintf("%s of the %s %s", AuthoritiesKey, ref.Kind, name), text); err != nil {
		return "", refFault(gatewayv1.ListenerReasonInvalidCACertificateRef, "%v", err)
	}
	return text, nil
}

func (t *translator) configMapValue(name Name, key string) (value string, exists bool) {
	t.ConfigMaps[name] = true
	found := t.objects.configMaps[name]
	if found == nil {
		return "", false
	}
	return found.Data[key], true
}
