package translate

import (
	"hash/maphash"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
)

// hostGroup is some hosts that Ingresses join to each other.
type hostGroup struct {
	parent    *hostGroup // or nil, if it stands for all that have joined it
	namespace string
	// hash is the least of its hosts', so that it stays in its shard while they stay.
	hash uint64
	// entangled is set if anything but the Ingresses of one namespace has a say in one of its hosts.
	entangled bool
}

func (g *hostGroup) root() *hostGroup {
	for ; g.parent != nil; g = g.parent {
		if g.parent.parent != nil {
			g.parent = g.parent.parent
		}
	}
	return g
}

// join makes other, which is a root like g, part of it.
func (g *hostGroup) join(other *hostGroup) {
	if other != g {
		other.parent, g.hash = g, min(g.hash, other.hash)
		g.entangled = g.entangled || other.entangled || other.namespace != g.namespace
	}
}

// shardSeed keeps a tenant from choosing its shard.
var shardSeed = maphash.MakeSeed()

// sortIntoShards puts the Ingresses that share a host into one shard. It leaves out those that have a wildcard or no
// host, a host directly below another's wildcard, or one that another namespace or a Gateway's object names too.
func sortIntoShards(all map[Name]*networkingv1.Ingress, ofGateways []mention) (shards [numShards][]*networkingv1.Ingress, rest []*networkingv1.Ingress) {
	ingresses, groups := make([]*networkingv1.Ingress, 0, len(all)), make([]hostGroup, len(all))
	byHost, wildcards := make(map[string]*hostGroup, len(all)), map[string]bool{}
	var hosts []string
	for _, in := range all {
		g := &groups[len(ingresses)]
		ingresses = append(ingresses, in)
		*g = hostGroup{namespace: in.Namespace, hash: ^uint64(0), entangled: len(in.Spec.Rules) == 0}
		hosts = appendHosts(hosts[:0], in)
		for _, host := range hosts {
			g.hash, g.entangled = min(g.hash, maphash.String(shardSeed, host)), g.entangled || !isExact(host)
			if parent, isWildcard := strings.CutPrefix(host, "*."); isWildcard {
				wildcards[parent] = true
			}
			if other := byHost[host]; other != nil {
				g.join(other.root())
			}
			byHost[host] = g
		}
	}
	for _, m := range ofGateways {
		if g := byHost[m.host]; g != nil {
			g.root().entangled = true
		}
	}
	if len(wildcards) > 0 {
		for host, g := range byHost {
			if _, parent, _ := strings.Cut(host, "."); wildcards[parent] {
				g.root().entangled = true
			}
		}
	}
	for i, in := range ingresses {
		if g := groups[i].root(); g.entangled {
			rest = append(rest, in)
		} else {
			shards[g.hash%numShards] = append(shards[g.hash%numShards], in)
		}
	}
	return shards, rest
}

// appendHosts adds each that an Ingress names, with "" for a rule that has none.
func appendHosts(hosts []string, in *networkingv1.Ingress) []string {
	for _, rule := range in.Spec.Rules {
		hosts = append(hosts, rule.Host)
	}
	if text, has := in.Annotations[nginxPrefix+"server-alias"]; has {
		aliases, _ := listOf(parseAlias)(text) // readIngress reports the fault
		hosts = append(hosts, aliases...)
	}
	for _, entry := range in.Spec.TLS {
		hosts = append(hosts, entry.Hosts...)
	}
	return hosts
}
