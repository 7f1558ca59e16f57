package translate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Checked is what would become of a set of objects.
type Checked struct {
	Verdicts    []*Verdict // by namespace, name and kind
	SharedHosts []SharedHost
	// Assumed names the objects that were not given, and were taken to be in order.
	Assumed []string
}

// Verdict is what would become of one object. With no findings, it is served as it asks.
type Verdict struct {
	Kind string
	Name Name
	// Skipped, unless empty, says why it is not for these settings to serve.
	Skipped  string
	Findings []Finding // the worst first
}

// Finding is one way in which an object is not served as it asks.
type Finding struct {
	Effect  Effect
	Message string
}

// SharedHost is a host that several namespaces name.
type SharedHost struct {
	Host, Owner string
	// Allowed may add to it, and Refused may not.
	Allowed, Refused []string
}

// checker gathers a Checked from the translations that have it in their settings.
type checker struct {
	gaps     Gaps
	assumed  map[string]bool // as "Secret NAMESPACE/NAME"
	verdicts map[kindName]*Verdict
	shared   map[string]SharedHost
	// lastShared is from the latest translation, which gw may yet refuse.
	lastShared []SharedHost
}

type kindName struct {
	kind string
	name Name
}

// Check has gw judge the objects, and starts nothing. With no IngressClasses in the
// settings it takes each class by itself, as each would have a deployment of its own.
// It may add stand-ins to objects.
func Check(objects *Objects, settings Settings, gaps Gaps) (*Checked, error) {
	c := &checker{gaps: gaps, assumed: map[string]bool{}, verdicts: map[kindName]*Verdict{}, shared: map[string]SharedHost{}}
	c.listObjects(objects)
	c.assumeGateways(objects)
	settings.checker = c
	namesClasses := settings.IngressClasses != nil
	for _, classes := range classesToCheck(objects, settings.IngressClasses) {
		settings.IngressClasses = classes
		result, err := Translate(objects, &settings, func(r *Result) error { return Options(func() *Result { return r }).Check(r.Config) })
		if err != nil {
			return nil, err
		}
		c.take(&result.Report)
		if namesClasses { // or else those with no class have a turn of their own
			c.closeClasslessGuards(objects, &settings, &result.Report)
		}
	}
	return c.checked(), nil
}

func classOf(in *networkingv1.Ingress) string {
	return ptr.Deref(in.Spec.IngressClassName, in.Annotations["kubernetes.io/ingress.class"])
}

func classesToCheck(objects *Objects, given []string) (all [][]string) {
	if given != nil || len(objects.ingresses) == 0 {
		return [][]string{given}
	}
	defaultClass := ""
	for _, class := range oldestFirst(objects.ingressClasses) {
		if class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
			defaultClass = class.Name
		}
	}
	used := map[string]bool{}
	for _, in := range objects.ingresses {
		used[cmp.Or(classOf(in), defaultClass)] = true
	}
	for _, class := range slices.Sorted(maps.Keys(used)) {
		all = append(all, []string{class})
	}
	return all
}

// listObjects takes each for skipped, until a translation has it.
func (c *checker) listObjects(objects *Objects) {
	for name, in := range objects.ingresses {
		why := "--ingress-class does not name its class, " + classOf(in)
		if classOf(in) == "" {
			why = "it has no class, and --ingress-class does not name the cluster's default"
		}
		c.verdict("Ingress", name).Skipped = why
	}
	for name := range objects.gateways {
		c.verdict("Gateway", name).Skipped = "it is for another controller or deployment"
	}
	objects.eachGatewayRoute(func(kind string, o metav1.Object, _ *gatewayv1.CommonRouteSpec) {
		c.verdict(kind, NameOf(o)).Skipped = "none of its Gateways is served"
	})
}

func (c *checker) verdict(kind string, name Name) *Verdict {
	key := kindName{kind, name}
	if c.verdicts[key] == nil {
		c.verdicts[key] = &Verdict{Kind: kind, Name: name}
	}
	return c.verdicts[key]
}

func (c *checker) take(report *Report) {
	for name, served := range report.Ingresses {
		if served {
			c.verdict("Ingress", name).Skipped = ""
		}
	}
	for _, e := range report.Events {
		if e.Cause == CauseNotPermitted || !c.isOfAssumed(e.Message) {
			c.verdict(e.Kind, NameOf(e.Object)).add(e.Effect, e.Message)
		}
	}
	for name, status := range report.Gateways {
		v := c.verdict("Gateway", name)
		c.takeConditions(v, "", status.Conditions)
		for _, l := range status.Listeners {
			c.takeConditions(v, "the listener "+string(l.Name)+": ", l.Conditions)
		}
	}
	for kind, routes := range map[string]map[Name][]gatewayv1.RouteParentStatus{
		"HTTPRoute": report.HTTPRoutes, "GRPCRoute": report.GRPCRoutes, "TLSRoute": report.TLSRoutes, "TCPRoute": report.TCPRoutes,
	} {
		for name, parents := range routes {
			for _, parent := range parents {
				c.takeConditions(c.verdict(kind, name), "", parent.Conditions)
			}
		}
	}
	for _, h := range c.lastShared {
		c.shared[h.Host+" "+h.Owner] = h
	}
}

// takeConditions adds what a status says and no Event does.
func (c *checker) takeConditions(v *Verdict, prefix string, conditions []metav1.Condition) {
	v.Skipped = ""
	for _, condition := range conditions {
		refuses := condition.Status == metav1.ConditionFalse && (condition.Type == "Accepted" || condition.Type == "ResolvedRefs")
		repeats := func(f Finding) bool {
			return strings.Contains(f.Message, condition.Message) || strings.Contains(condition.Message, f.Message)
		}
		if refuses && !c.isOfAssumed(condition.Message) && !slices.ContainsFunc(v.Findings, repeats) {
			v.add(Closed, prefix+condition.Message)
		}
	}
}

func (v *Verdict) add(effect Effect, message string) {
	finding := Finding{effect, strings.TrimPrefix(message, "closed: ")}
	if !slices.Contains(v.Findings, finding) {
		v.Findings = append(v.Findings, finding)
	}
}

// Worst returns the effect of the worst finding, or Harmless if there is none.
func (v *Verdict) Worst() Effect {
	if len(v.Findings) == 0 {
		return Harmless
	}
	return v.Findings[0].Effect
}

func (c *checker) checked() *Checked {
	worstFirst := []Effect{Closed, Breaks, Harmless}
	all := &Checked{Assumed: slices.Sorted(maps.Keys(c.assumed))}
	for _, v := range c.verdicts {
		slices.SortStableFunc(v.Findings, func(a, b Finding) int { return slices.Index(worstFirst, a.Effect) - slices.Index(worstFirst, b.Effect) })
		if !c.assumed[v.Kind+" "+v.Name.String()] {
			all.Verdicts = append(all.Verdicts, v)
		}
	}
	slices.SortFunc(all.Verdicts, func(a, b *Verdict) int {
		return cmp.Or(cmp.Compare(a.Name.Namespace, b.Name.Namespace), cmp.Compare(a.Name.Name, b.Name.Name), cmp.Compare(a.Kind, b.Kind))
	})
	for _, key := range slices.Sorted(maps.Keys(c.shared)) {
		all.SharedHosts = append(all.SharedHosts, c.shared[key])
	}
	return all
}

// sharedHosts lists those that a namespace names and another owns. A Gateway's own rules are no sharing.
func (t *translator) sharedHosts() (all []SharedHost) {
	byHost := map[string]*SharedHost{}
	for _, m := range t.mentions {
		h := t.hosts[m.host]
		if h == nil || h.owner == m.from.namespace() || strings.HasPrefix(h.name, portMark) || slices.Contains(h.gateways, m.gateway) {
			continue
		}
		if byHost[h.name] == nil {
			byHost[h.name] = &SharedHost{Host: h.name, Owner: h.owner}
		}
		list := &byHost[h.name].Allowed
		if t.mayUse(h.name, m.from.namespace(), m.gateway) != nil {
			list = &byHost[h.name].Refused
		}
		if at, listed := slices.BinarySearch(*list, m.from.namespace()); !listed {
			*list = slices.Insert(*list, at, m.from.namespace())
		}
	}
	for _, h := range byHost {
		all = append(all, *h)
	}
	return all
}
