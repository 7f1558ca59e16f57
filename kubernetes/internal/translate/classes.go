package translate

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
)

// ownClasses returns the IngressClasses that name gw's controller, oldest first.
func (c *Objects) ownClasses() (names []string) {
	for _, class := range oldestFirst(c.ingressClasses) {
		if class.Spec.Controller == ControllerName {
			names = append(names, class.Name)
		}
	}
	return names
}

// ServedClasses returns the IngressClasses that the settings name, or else gw's oldest.
func (c *Objects) ServedClasses(settings *Settings) []string {
	if settings.IngressClasses != nil {
		return settings.IngressClasses
	}
	own := c.ownClasses()
	return own[:min(1, len(own))]
}

// servesLaterClassesOnly reports whether this is a second deployment, such as one for inside. The first has the Gateways.
func (t *translator) servesLaterClassesOnly() bool {
	own, served := t.objects.ownClasses(), t.settings.IngressClasses
	return served != nil && !slices.ContainsFunc(served, func(name string) bool { return slices.Index(own, name) < 1 })
}

// readIngresses returns those of the classes that are served.
func (t *translator) readIngresses(oldestFirst []*networkingv1.Ingress) (served []*ingress) {
	if t.settings.Gateway != (Name{}) {
		return nil
	}
	own, classes := t.objects.ownClasses(), t.objects.ServedClasses(t.settings)
	servesDefault := slices.ContainsFunc(classes, func(name string) bool {
		class := t.objects.ingressClasses[Name{Name: name}]
		return class != nil && class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
	})
	for _, object := range oldestFirst {
		class := classOf(object)
		ours, addresses := slices.Contains(classes, class) || class == "" && servesDefault, object.Status.LoadBalancer.Ingress
		if ours || len(addresses) > 0 {
			t.Report.Ingresses[NameOf(object)] = ours
		}
		servedElsewhere := len(addresses) > 0 && !slices.Contains(t.Report.Addresses, addresses[0].IP+addresses[0].Hostname)
		if !ours && !servedElsewhere && t.settings.IngressClasses == nil && slices.Contains(own, class) {
			t.addEvent(&source{kind: "Ingress", object: object}, reasonIgnored, "not served by the deployment of the class %s: the class %s needs one with --ingress-class", own[0], class)
		}
		if !ours {
			continue
		}
		in := t.readIngress(object)
		served = append(served, in)
		for _, host := range appendHosts(nil, object) {
			t.mentions = append(t.mentions, mention{host: host, from: in.template.from})
		}
	}
	return served
}
