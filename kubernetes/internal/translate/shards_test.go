package translate

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// routeIndex is in a fault that names another route.
var routeIndex = regexp.MustCompile(`routes\[\d+\]`)

// describeResult gives all of a result as lines, in an order that does not depend on that of the hosts.
func describeResult(r *Result) (lines []string) {
	add := func(values ...any) {
		text, err := json.Marshal(values)
		if err != nil {
			panic(err)
		}
		lines = append(lines, routeIndex.ReplaceAllString(string(text), "routes[]"))
	}
	onHost := map[string]int{}
	for _, route := range r.Config.Routes {
		onHost[route.Host]++
		keys := map[string]any{}
		for field, value := range reflect.ValueOf(route).Fields() {
			if !value.IsZero() && value.Kind() != reflect.Func {
				keys[field.Name] = value.Interface()
			}
		}
		add(onHost[route.Host], keys)
		for _, host := range slices.Concat(probedHosts, apartHosts) {
			if route.MatchHost != nil {
				add(route.Name, host, route.MatchHost([]byte(host)))
			}
		}
		for i, guard := range r.Config.Routes {
			if route.ExemptFrom != nil && (route.ExemptFrom(i, false) || route.ExemptFrom(i, true)) {
				add(route.Name, guard.Name, route.ExemptFrom(i, false), route.ExemptFrom(i, true))
			}
		}
	}
	for name, pool := range r.Config.Pools {
		add(name, pool)
	}
	for name, cert := range r.Certificates {
		add(name, cert.Hosts, cert.Leaf.Subject.CommonName)
	}
	for service, backends := range r.Backends {
		for _, b := range backends {
			add(service, b.Pool)
		}
	}
	for _, o := range r.Origins {
		add(o.Route, o.Kind, NameOf(o.Object), o.Pools, o.Closed)
	}
	for _, e := range r.Report.Events {
		add(e.Kind, NameOf(e.Object), e.Effect, e.Cause, e.Message)
	}
	add(r.Config.Listeners, r.Passwords, slices.Sorted(maps.Keys(r.Authorities)), r.HadFaults, r.Report.Addresses, r.Report.Owners.Record())
	add(fmt.Sprint(r.Services, r.Secrets, r.ConfigMaps, r.Report.Ingresses))
	add(slices.Sorted(strings.SplitSeq(describeConditions(&r.Report), "\n")))
	slices.Sort(lines)
	return lines
}

// compareWithWhole returns how a translation with the shards so far differs from one with none.
func compareWithWhole(objects *Objects, settings *Settings) error {
	check := func(r *Result) error { return Options(func() *Result { return r }).Check(r.Config) }
	whole := *objects
	whole.shards = nil
	var described [2][]string
	for i, from := range []*Objects{objects, &whole} {
		result, err := Translate(from, settings, check)
		if err != nil {
			return err
		}
		described[i] = describeResult(result)
		objects.Served = result.Report.Owners
	}
	got, want := described[0], described[1]
	if slices.Equal(got, want) {
		return nil
	}
	without := func(lines, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) }), "\n")
	}
	return fmt.Errorf("only with shards:\n%s\nonly without:\n%s", without(got, want), without(want, got))
}

// apartHosts are below none of the wildcards of tenantHosts.
var apartHosts = []string{"a.example", "b.example", "c.example", "d.example", "e.example", "deep.x.w.test"}

func drawChange(rt *rapid.T, secrets []string) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(rt, "choice") }
	namespace := pick("one", "one", "one", "two")
	name := namespace + "/" + pick("o1", "o2", "o3", "o4", "o5", "o6")
	switch pick("any", "apart", "apart", "apart", "joined", "other", "other") {
	case "any":
		return drawObject(rt, name, []string{"one", "two"})
	case "apart":
		return strings.NewReplacer("a.test", pick(apartHosts...), "x.w.test", pick(apartHosts...), "*.w.test", pick(apartHosts...), "*.test", pick(apartHosts...)).
			Replace(drawObject(rt, name, []string{"one", "two"}))
	case "joined":
		annotations := pick("", "n/server-alias: "+pick(apartHosts...), "n/auth-url: 'http://b.two.svc/auth'", "n/auth-url: 'http://x.none.one/auth'", "n/auth-url: 'http://b.three/auth'", basicAuth+"users")
		return withSpec(newIngress(name, annotations, pick(apartHosts...)+" / a", pick(apartHosts...)+" /b b"), "tls: [{secretName: tls}]")
	}
	return pick(
		pick(secrets...), "Namespace /three", grant("networking.k8s.io", "Ingress", "Service"),
		"Service "+namespace+"/"+pick("a", "b", "none")+" spec: {ports: [{name: web, port: "+pick("80", "81")+"}]}",
		"EndpointSlice "+namespace+"/more metadata: {labels: {kubernetes.io/service-name: a}}, ports: [{name: web, port: 1}], endpoints: [{addresses: [127.0.0."+pick("2", "3")+"]}]",
		"IngressClass /gw spec: {controller: "+ControllerName+"}, metadata: {annotations: {ingressclass.kubernetes.io/is-default-class: '"+pick("true", "true", "false")+"'}}",
	)
}

func TestChangesEndAsAFreshTranslationDoes(t *testing.T) {
	secrets := []string{tlsSecret(t, "one/tls", append([]string{"first"}, apartHosts...)...), tlsSecret(t, "one/tls", "second", "a.example", "*.w.test"), "Secret one/users" + users}
	start, settings := newCluster(t, secrets[0]), newSettings(t)
	reused := 0
	rapid.Check(t, func(rt *rapid.T) {
		objects := new(Objects)
		objects.KeepTranslations()
		objects.ingressClasses, objects.gatewayClasses = maps.Clone(start.ingressClasses), maps.Clone(start.gatewayClasses)
		objects.namespaces, objects.services, objects.secrets = maps.Clone(start.namespaces), maps.Clone(start.services), maps.Clone(start.secrets)
		var added []testObject
		for range 12 {
			text := drawChange(rt, secrets)
			object := parseObject(t, text, rapid.IntRange(0, 9).Draw(rt, "age"))
			if rapid.IntRange(0, 5).Draw(rt, "deletes") == 5 {
				object = rapid.SampledFrom(append(added, object)).Draw(rt, "deleted")
				objects.Delete(object)
			} else {
				rt.Log(text)
				added = append(added, object)
				objects.Put(object)
			}
			before := slices.Clone(objects.shards)
			if err := compareWithWhole(objects, settings); err != nil {
				rt.Fatal(err)
			}
			for i, s := range before {
				if s != nil && s == objects.shards[i] {
					reused++
				}
			}
		}
	})
	if reused < 100 {
		t.Errorf("only %d shards were reused", reused)
	}
}

// What addShard does not copy would be lost without a word.
func TestAddShardKnowsEveryField(t *testing.T) {
	var names []string
	for _, typ := range []reflect.Type{reflect.TypeFor[translator](), reflect.TypeFor[Result](), reflect.TypeFor[Report]()} {
		for field := range typ.Fields() {
			names = append(names, field.Name)
		}
	}
	const (
		copied    = "Config Certificates Authorities Passwords Backends Services Secrets ConfigMaps Ingresses Events Owners quotas mentions hosts offers clientRules routes "
		ofAll     = "Result Report Origins HadFaults Addresses objects settings rejections usesShards grants tlsPolicies "
		ofGateway = "GatewayClasses Gateways HTTPRoutes GRPCRoutes TLSRoutes TCPRoutes TLSPolicies Elsewhere "
		scratch   = "routeNames seenEvents unguarded cookies"
	)
	for _, name := range names {
		if !slices.Contains(strings.Fields(copied+ofAll+ofGateway+scratch), name) {
			t.Errorf("if an Ingress can add to %s, have shardResult and addShard copy it; then list it here", name)
		}
	}
}
