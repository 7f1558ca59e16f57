package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Most Ingresses have nothing to do with most others. Those that share no host with
// the rest are translated in shards, and a shard that has not changed is not translated again.
const numShards = 512

// shard is some Ingresses, translated as if there were no other route.
type shard struct {
	ingresses map[*networkingv1.Ingress]bool
	result    *shardResult
}

// KeepTranslations has Translate reuse what it has made of the objects that stay as they are.
// From then on it must get the same settings.
func (c *Objects) KeepTranslations() { c.shards = make([]*shard, numShards) }

// forgetShards drops those that may depend on an object. sortIntoShards sees to the routes and Gateways.
func (c *Objects) forgetShards(object Object) {
	name, reads := NameOf(object.GetObjectMeta()), func(*shardResult) bool { return true }
	switch o := object.(type) {
	case *networkingv1.Ingress, *gatewayv1.Gateway, *gatewayv1.HTTPRoute, *gatewayv1.GRPCRoute, *gatewayv1.TLSRoute, *gatewayv1.TCPRoute:
		return
	case *Slice:
		name = o.Service()
		reads = func(r *shardResult) bool { return r.services.has(name) }
	case *Service:
		reads = func(r *shardResult) bool { return r.services.has(name) }
	case *corev1.Secret:
		reads = func(r *shardResult) bool { return r.secrets.has(name) }
	case *corev1.ConfigMap:
		reads = func(r *shardResult) bool { return r.configMaps.has(name) }
	}
	for i, s := range c.shards {
		if s != nil && reads(s.result) {
			c.shards[i] = nil
		}
	}
}

// translateShards returns the translations of the shards, and the Ingresses that are in none. It follows attachRoutes.
func (t *translator) translateShards() (results []*shardResult, rest []*networkingv1.Ingress) {
	if !t.usesShards {
		return nil, oldestFirst(t.objects.ingresses)
	}
	members, rest := sortIntoShards(t.objects.ingresses, t.mentions)
	for i, ingresses := range members {
		if len(ingresses) == 0 {
			t.objects.shards[i] = nil
			continue
		}
		s := t.objects.shards[i]
		if s == nil || !s.has(ingresses) {
			s = &shard{map[*networkingv1.Ingress]bool{}, t.translateAlone(ingresses, nil)}
			for _, in := range ingresses {
				s.ingresses[in] = true
			}
			t.objects.shards[i] = s
		}
		if t.rejections.concern(s.result) {
			results = append(results, t.translateAlone(ingresses, t.rejections))
		} else {
			results = append(results, s.result)
		}
	}
	slices.SortFunc(rest, compareIngressAge)
	return results, rest
}

func compareIngressAge(a, b *networkingv1.Ingress) int { return compareAge(a, b) }

// has goes by identity, since no object is ever changed.
func (s *shard) has(ingresses []*networkingv1.Ingress) bool {
	if len(ingresses) != len(s.ingresses) {
		return false
	}
	return !slices.ContainsFunc(ingresses, func(in *networkingv1.Ingress) bool { return !s.ingresses[in] })
}
