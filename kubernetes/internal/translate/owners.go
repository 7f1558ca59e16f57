package translate

import (
	"crypto/sha256"
	"maps"
	"slices"
)

// Owners gives the namespace of each host. It goes by a hash, so that a record of all hosts fits in one ConfigMap.
type Owners map[hostKey]string

type hostKey [8]byte

func keyOf(host string) hostKey {
	sum := sha256.Sum256([]byte(host))
	return hostKey(sum[:])
}

// Record returns the owners as the binaryData of a ConfigMap: for each namespace, its keys in order.
func (o Owners) Record() map[string][]byte {
	record := map[string][]byte{}
	for _, key := range slices.SortedFunc(maps.Keys(o), func(a, b hostKey) int { return slices.Compare(a[:], b[:]) }) {
		record[o[key]] = append(record[o[key]], key[:]...)
	}
	return record
}

// ReadOwners is the reverse of Record.
func ReadOwners(record map[string][]byte) Owners {
	owners := Owners{}
	for _, namespace := range slices.Sorted(maps.Keys(record)) {
		for keys := record[namespace]; len(keys) >= len(hostKey{}); keys = keys[len(hostKey{}):] {
			owners[hostKey(keys)] = namespace
		}
	}
	return owners
}

// Contradicts reports whether other gives one of these hosts to another namespace.
func (o Owners) Contradicts(other Owners) bool {
	for key, namespace := range other {
		if o[key] != "" && o[key] != namespace {
			return true
		}
	}
	return false
}

// mention is a host that an object names.
type mention struct {
	host    string
	from    *source
	gateway *servedGateway // nil for an Ingress
}

// sortedMentions puts the oldest first.
func (t *translator) sortedMentions() []mention {
	slices.SortStableFunc(t.mentions, func(a, b mention) int { return compareAge(a.from.object, b.from.object) })
	return t.mentions
}

// assignHosts gives each host to the namespace that had it and still names it, or else to that of the oldest object.
func (t *translator) assignHosts() {
	t.mentions = slices.DeleteFunc(t.mentions, func(n mention) bool { return n.host == "" })
	mentions := t.sortedMentions()
	assign := func(n mention) {
		if t.hosts[n.host] == nil && t.quotas.hosts.take(n.from.namespace()) == nil {
			t.hosts[n.host] = &ownedHost{name: n.host, owner: n.from.namespace()}
			t.Report.Owners[keyOf(n.host)] = n.from.namespace()
		}
	}
	for _, former := range append([]Owners{t.objects.Recorded, t.objects.Served}, t.objects.Inherited...) {
		for _, n := range mentions {
			if t.hosts[n.host] == nil && former[keyOf(n.host)] == n.from.namespace() {
				assign(n)
			}
		}
	}
	for _, n := range mentions {
		assign(n)
		h := t.hosts[n.host]
		if h == nil || h.owner != n.from.namespace() {
			continue
		}
		h.sharedWith = append(h.sharedWith, splitList(n.from.object.GetAnnotations()[ownPrefix+shareHost])...)
		if n.gateway != nil && !slices.Contains(h.gateways, n.gateway) {
			h.gateways = append(h.gateways, n.gateway)
		}
	}
}
