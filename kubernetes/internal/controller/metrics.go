package controller

import (
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gw/gw/internal/observe/admin"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/kubernetes/internal/translate"
)

// writeMetrics adds gw-ingress's own to a scrape, from any goroutine.
func (c *Controller) writeMetrics(w io.Writer) {
	if result := c.reported.Load(); result != nil {
		admin.WriteSamples(w, append(closedSamples(result), routeSamples(result)...))
	}
}

// closedSamples counts a route under each of its causes. A cause that leaves an object no route to close counts as one.
func closedSamples(result *translate.Result) (samples []status.Sample) {
	type objectCause struct {
		object metav1.Object
		cause  translate.Cause
	}
	ofObjects := map[objectCause]uint64{}
	for _, origin := range result.Origins {
		for _, cause := range origin.Closed {
			ofObjects[objectCause{origin.Object, cause}]++
		}
	}
	for _, e := range result.Report.Events {
		if key := (objectCause{e.Object, e.Cause}); e.Effect == translate.Closed {
			ofObjects[key] = max(ofObjects[key], 1)
		}
	}
	counts := map[[2]string]uint64{}
	for key, n := range ofObjects {
		counts[[2]string{key.object.GetNamespace(), string(key.cause)}] += n
	}
	metric := status.Metric{Name: "gw_ingress_routes_closed", Help: "Routes that are closed or not served.", Gauge: true}
	for key, n := range counts {
		samples = append(samples, status.Sample{Metric: metric, Labels: labels("namespace", key[0], "reason", key[1]), Value: n})
	}
	return samples
}

func routeSamples(result *translate.Result) (samples []status.Sample) {
	services := make(map[string]string, len(result.Backends)) // by pool
	for _, backends := range result.Backends {
		for _, b := range backends {
			services[b.Pool] = b.Service().Name
		}
	}
	metric := status.Metric{Name: "gw_ingress_route_info", Help: "Always 1, with a route's object and Service in its labels.", Gauge: true}
	for _, o := range result.Origins {
		for _, pool := range o.Pools {
			samples = append(samples, status.Sample{Metric: metric, Value: 1, Labels: labels(
				"route", o.Route, "pool", pool, "namespace", o.Object.GetNamespace(), "kind", o.Kind, "name", o.Object.GetName(), "service", services[pool],
			)})
		}
	}
	return samples
}

func labels(namesAndValues ...string) []status.Label {
	all := make([]status.Label, len(namesAndValues)/2)
	for i := range all {
		all[i] = status.Label{Name: namesAndValues[2*i], Value: namesAndValues[2*i+1]}
	}
	return all
}

// closedObject is one that has a closed route.
type closedObject struct {
	kind string
	name translate.Name
}

// logClosed writes a line for each new cause, and one for each object that has none left.
func (c *Controller) logClosed(events []translate.Event) {
	closed := map[closedObject]map[string]bool{}
	for _, e := range events {
		if e.Effect != translate.Closed {
			continue
		}
		o := closedObject{e.Kind, translate.NameOf(e.Object)}
		if closed[o] == nil {
			closed[o] = map[string]bool{}
		}
		closed[o][e.Message] = true
		if !c.closed[o][e.Message] {
			c.Log.Warn().Str("kind", o.kind).Str("namespace", o.name.Namespace).Str("name", o.name.Name).
				Str("reason", string(e.Cause)).Str("cause", shorten(e.Message)).Msg("route closed")
		}
	}
	for o := range c.closed {
		if closed[o] == nil {
			c.Log.Info().Str("kind", o.kind).Str("namespace", o.name.Namespace).Str("name", o.name.Name).Msg("route no longer closed")
		}
	}
	c.closed = closed
}
