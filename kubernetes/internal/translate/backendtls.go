package translate

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
)

// MaxAncestors is the most that the status of a policy takes.
const MaxAncestors = 16

// backendCertificate is what a Gateway shows to backends. The zero value is none.
type backendCertificate struct {
	// name is that in Result.Certificates. It is empty if the reference does not resolve.
	name   string
	secret Name
	fault  error
}

func (t *translator) readBackendCertificate(g *servedGateway) backendCertificate {
	ref := ptr.Deref(ptr.Deref(g.Spec.TLS, gatewayv1.GatewayTLSConfig{}).Backend, gatewayv1.GatewayBackendTLS{}).ClientCertificateRef
	if ref == nil {
		return backendCertificate{}
	}
	pair, err := t.certificateRef(g, *ref)
	if err != nil && causeOf(err) != CauseNotPermitted {
		err = refFault(gatewayv1.GatewayReasonInvalidClientCertificateRef, "%v", err)
	}
	if err != nil {
		return backendCertificate{fault: err}
	}
	name := shortName("client "+pair.secret.String(), string(slices.Concat(pair.Certificate.Certificate...)))
	t.Certificates[name] = &gateway.Certificate{Certificate: pair.Certificate}
	return backendCertificate{name: name, secret: pair.secret}
}

// tlsPolicy is a BackendTLSPolicy for one Service.
type tlsPolicy struct {
	*gatewayv1.BackendTLSPolicy
	// port is the name of the port, or empty for all.
	port string
	tls  config.PoolTLS
	// refusal says why it is not accepted, and refFault which of its references does not resolve.
	refusal, refFault error
}

// tlsPoliciesOf returns the policies of a Service, oldest first, with an entry for each of their targets.
func (t *translator) tlsPoliciesOf(service Name) (all []*tlsPolicy) {
	for _, object := range t.tlsPolicies[service.Namespace] {
		for _, target := range object.Spec.TargetRefs {
			if target.Group != "" || target.Kind != "Service" || string(target.Name) != service.Name {
				continue
			}
			p := t.readTLSPolicy(object)
			p.port = string(ptr.Deref(target.SectionName, ""))
			if older := policyForPort(all, p.port); older != nil {
				p.refusal = refFault(gatewayv1.PolicyReasonConflicted, "the older policy %s has the same target", older.Name)
			}
			all = append(all, p)
		}
	}
	return all
}

func policyForPort(all []*tlsPolicy, port string) *tlsPolicy {
	if i := slices.IndexFunc(all, func(p *tlsPolicy) bool { return p.port == port }); i >= 0 {
		return all[i]
	}
	return nil
}

func (t *translator) readTLSPolicy(object *gatewayv1.BackendTLSPolicy) *tlsPolicy {
	validation := &object.Spec.Validation
	p := &tlsPolicy{BackendTLSPolicy: object, tls: config.PoolTLS{ServerName: string(validation.Hostname)}}
	for _, name := range validation.SubjectAltNames {
		p.tls.Names = append(p.tls.Names, cmp.Or(string(name.Hostname), string(name.URI)))
	}
	if len(validation.CACertificateRefs) == 0 {
		if ptr.Deref(validation.WellKnownCACertificates, "") != gatewayv1.WellKnownCACertificatesSystem {
			p.refusal = refFault(gatewayv1.PolicyReasonInvalid, "it needs caCertificateRefs, or wellKnownCACertificates: System")
		}
		return p
	}
	var refs []gatewayv1.ObjectReference
	for _, ref := range validation.CACertificateRefs {
		refs = append(refs, gatewayv1.ObjectReference{Group: ref.Group, Kind: ref.Kind, Name: ref.Name})
	}
	from := &source{kind: "BackendTLSPolicy", object: object}
	p.tls.CA, p.refFault = t.readAuthorities(from, refs, string(gatewayv1.BackendTLSPolicyReasonInvalidKind))
	if p.tls.CA == "" {
		p.refusal = refFault(gatewayv1.BackendTLSPolicyReasonNoValidCACertificate, "%v", p.refFault)
	}
	return p
}

// withBackendTLS returns the options of a pool whose port may have a policy. One that is not valid never leaves the pool without TLS.
func (t *translator) withBackendTLS(to *destination, service Name, port *servicePort, options poolOptions) (*poolOptions, error) {
	all := t.tlsPoliciesOf(service)
	to.owner.policies = append(to.owner.policies, all...)
	policy := cmp.Or(policyForPort(all, port.name), policyForPort(all, ""))
	switch {
	case policy == nil:
		return &options, nil
	case policy.refusal != nil:
		return nil, refFault(gatewayv1.RouteReasonUnsupportedProtocol, "the BackendTLSPolicy %s is not accepted: %v", NameOf(policy), policy.refusal)
	case to.certificate.fault != nil:
		return nil, refFault(gatewayv1.RouteReasonUnsupportedProtocol, "the Gateway's certificate for %s is not usable: %v", service, to.certificate.fault)
	}
	options.scheme, options.TLS = "https", new(policy.tls)
	if name := to.certificate.name; name != "" {
		options.TLS.Cert, options.TLS.Key = name, name
		options.variant += " as " + to.certificate.secret.String()
	}
	return &options, nil
}

// reportTLSPolicies gives a policy a status for each Gateway with a route to one of its Services.
func (t *translator) reportTLSPolicies(routes []*gatewayRoute) {
	t.Report.TLSPolicies = map[Name][]gatewayv1.PolicyAncestorStatus{}
	for name := range t.objects.tlsPolicies {
		t.Report.TLSPolicies[name] = nil
	}
	for _, r := range routes {
		for _, p := range r.policies {
			for _, a := range r.attachments {
				if a.refusal == nil {
					t.reportAncestor(p, a.places[0].listener.gateway)
				}
			}
		}
	}
}

// reportAncestor lets a refusal for one target stand for the whole policy.
func (t *translator) reportAncestor(p *tlsPolicy, g *servedGateway) {
	all := t.Report.TLSPolicies[NameOf(p)]
	status := gatewayv1.PolicyAncestorStatus{
		AncestorRef: gatewayv1.ParentReference{
			Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: new(gatewayv1.Kind("Gateway")),
			Namespace: new(gatewayv1.Namespace(g.Namespace)), Name: gatewayv1.ObjectName(g.Name),
		},
		ControllerName: ControllerName,
		Conditions:     []metav1.Condition{condition(p, "Accepted", p.refusal), condition(p, "ResolvedRefs", p.refFault)},
	}
	i := slices.IndexFunc(all, func(known gatewayv1.PolicyAncestorStatus) bool {
		name, _ := ParentName("", known.AncestorRef)
		return name == NameOf(g)
	})
	switch {
	case i < 0 && len(all) < MaxAncestors:
		t.Report.TLSPolicies[NameOf(p)] = append(all, status)
	case i >= 0 && p.refusal != nil:
		all[i] = status
	}
}
