package translate

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/internal/proto/pemfile"
)

// maxJoinedAuthorityBytes bounds several references together, since each translation joins them again.
const maxJoinedAuthorityBytes = 512 << 10

// authorities are the certificates in a PEM text, or why it has none.
type authorities struct {
	// name is that in Result.Authorities.
	name, text string
	pool       *x509.CertPool
	fault      error
}

// authoritiesHolder is a ConfigMap or a Secret.
type authoritiesHolder struct {
	kind gatewayv1.Kind
	name Name
}

// authoritiesName follows from the text, so that gw sees a change of either.
func authoritiesName(text string) string {
	return fmt.Sprintf("authorities %x", sha256.Sum256([]byte(text)))
}

func parseAuthorities(origin, text string) (*x509.CertPool, error) {
	file, err := pemfile.Parse(origin, text)
	if err != nil {
		return nil, err
	}
	return file.Authorities()
}

// addAuthorities returns the name by which a config refers to the certificates in a PEM text.
func (t *translator) addAuthorities(origin, text string) (name string, err error) {
	name = authoritiesName(text)
	if t.Authorities[name] != nil {
		return name, nil
	}
	pool, err := parseAuthorities(origin, text)
	if err != nil {
		return "", err
	}
	t.Authorities[name] = pool
	return name, nil
}

// readAuthorities joins those of the references that resolve, and returns the first fault among the others.
// The name is empty if none resolves. wrongKind is the reason for a kind that holds no authorities.
func (t *translator) readAuthorities(from *source, refs []gatewayv1.ObjectReference, wrongKind string) (name string, fault error) {
	var all []*authorities
	for _, ref := range refs {
		found, err := t.authoritiesOf(from, ref, wrongKind)
		if err == nil && !slices.Contains(all, found) {
			all = append(all, found)
		} else if fault == nil {
			fault = err
		}
	}
	switch len(all) {
	case 0:
		return "", fault
	case 1:
		t.Authorities[all[0].name] = all[0].pool
		return all[0].name, fault
	}
	name, err := t.joinAuthorities(all)
	return name, cmp.Or(err, fault)
}

func (t *translator) joinAuthorities(all []*authorities) (name string, err error) {
	var names, texts []string
	size := 0
	for _, a := range all {
		names, texts = append(names, a.name), append(texts, a.text)
		size += len(a.text)
	}
	if size > maxJoinedAuthorityBytes {
		return "", refFault(gatewayv1.ListenerReasonInvalidCACertificateRef, "several authorities may have %d KiB together; put them in one object", maxJoinedAuthorityBytes>>10)
	}
	slices.Sort(names)
	name = authoritiesName(strings.Join(names, " "))
	if t.Authorities[name] != nil {
		return name, nil
	}
	pool, err := parseAuthorities("the authorities together", strings.Join(texts, "\n"))
	if err != nil {
		return "", refFault(gatewayv1.ListenerReasonInvalidCACertificateRef, "%v", err)
	}
	t.Authorities[name] = pool
	return name, nil
}

func (t *translator) authoritiesOf(from *source, ref gatewayv1.ObjectReference, wrongKind string) (*authorities, error) {
	if ref.Group != "" || ref.Kind != "ConfigMap" && ref.Kind != "Secret" {
		return nil, refFault(wrongKind, "the authorities %s must be a ConfigMap or a Secret", ref.Name)
	}
	holder := authoritiesHolder{ref.Kind, refName(from.namespace(), ref.Namespace, ref.Name)}
	if err := t.permit(from, string(ref.Kind), holder.name); err != nil {
		return nil, err
	}
	found := t.findAuthorities(from, holder)
	switch {
	case found == nil:
		return nil, refFault(gatewayv1.ListenerReasonInvalidCACertificateRef, "there is no %s %s", ref.Kind, holder.name)
	case found.fault != nil:
		return nil, refFault(gatewayv1.ListenerReasonInvalidCACertificateRef, "%v", found.fault)
	}
	return found, nil
}

// findAuthorities returns those of an object, or nil if it does not exist, and notes that the result depends on it.
func (t *translator) findAuthorities(from *source, holder authoritiesHolder) *authorities {
	if holder.kind == "ConfigMap" {
		t.ConfigMaps[holder.name] = true
		if found := t.objects.configMaps[holder.name]; found != nil {
			return keptAuthorities(t.objects, holder, found.Data[AuthoritiesKey])
		}
	} else if found, err := t.secret(from, holder.name); err == nil {
		return keptAuthorities(t.objects, holder, found.Data[AuthoritiesKey])
	}
	return nil
}

// keptAuthorities reads an object's text only once, however many backends and listeners refer to it.
func keptAuthorities[T string | []byte](c *Objects, holder authoritiesHolder, text T) *authorities {
	a := c.authorities[holder]
	if a == nil {
		a = &authorities{text: string(text)}
		a.name = authoritiesName(a.text)
		a.pool, a.fault = parseAuthorities(fmt.Sprintf("%s of the %s %s", AuthoritiesKey, holder.kind, holder.name), a.text)
		set(&c.authorities, holder, a, true)
	}
	return a
}
