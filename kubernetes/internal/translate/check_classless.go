package translate

import (
	"cmp"
	"slices"
)

// closeClasslessGuards finds each skipped Ingress with no class whose guard is lost, since other routes would take its requests.
// ingress-nginx serves such an Ingress under --watch-ingress-without-class.
func (c *checker) closeClasslessGuards(objects *Objects, settings *Settings, report *Report) {
	takesAnyHost := map[string]bool{} // by namespace
	for name, object := range objects.ingresses {
		if report.Ingresses[name] && slices.Contains((&ingress{Ingress: object}).hosts(), "") {
			takesAnyHost[name.Namespace] = true
		}
	}
	scratch := newTranslator(objects, settings, nil, newQuotas(), 0)
	for name, object := range objects.ingresses {
		if classOf(object) != "" || report.Ingresses[name] {
			continue
		}
		in := scratch.readIngress(object)
		guardsLocation := in.serverSnippet != nil && slices.ContainsFunc(in.serverSnippet.locations, (*location).guarded)
		if !in.template.guarded() && in.clients == nil && !guardsLocation {
			continue
		}
		isOwned := func(host string) bool { return report.Owners[keyOf(host)] != "" }
		for _, host := range append(in.hosts(), in.aliases...) {
			if takesAnyHost[name.Namespace] || slices.ContainsFunc(hostAndWider(host), isOwned) {
				v := c.verdict("Ingress", name)
				v.Skipped = ""
				v.add(Closed, "not served: it has no class, so its requests for "+cmp.Or(host, "any host")+
					" go to other routes, without its guards; give it a class, or make the IngressClass the default")
			}
		}
	}
}
