package translate

import (
	"crypto/x509"
	"reflect"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
)

// shardResult is all that readIngresses, assignHosts and addIngresses have made of a shard. It never changes.
type shardResult struct {
	pools        []keptPool
	backends     entries[Name, []Backend]
	certificates entries[string, *gateway.Certificate]
	authorities  entries[string, *x509.CertPool]
	passwords    entries[string, []byte]

	services, secrets, configMaps, ingresses entries[Name, bool]

	owners      entries[hostKey, string]
	hosts       entries[string, *ownedHost]
	offers      entries[listenerHost, []offer]
	clientRules entries[listenerHost, clientRule]

	events   []Event
	mentions []mention
	routes   []*route
	quotas   *quotas
}

// entries are those of a map, in half the memory.
type entries[K comparable, V any] []entry[K, V]

type entry[K comparable, V any] struct {
	key   K
	value V
}

func entriesOf[K comparable, V any](from map[K]V) entries[K, V] {
	all := make(entries[K, V], 0, len(from))
	for key, value := range from {
		all = append(all, entry[K, V]{key, value})
	}
	return all
}

func (all entries[K, V]) copyTo(to map[K]V) {
	for i := range all {
		to[all[i].key] = all[i].value
	}
}

func (all entries[K, V]) has(key K) bool {
	return slices.ContainsFunc(all, func(e entry[K, V]) bool { return e.key == key })
}

// keptPool shares its settings with the one before it if it can, since most pools differ only in their endpoints.
type keptPool struct {
	name      string
	endpoints []config.Endpoint
	settings  *config.Pool
}

func keepPools(pools map[string]config.Pool) []keptPool {
	all, settings := make([]keptPool, 0, len(pools)), new(config.Pool)
	for name, pool := range pools {
		endpoints := pool.Endpoints
		pool.Endpoints = nil
		if !reflect.DeepEqual(&pool, settings) {
			settings = &pool
		}
		all = append(all, keptPool{name, endpoints, settings})
	}
	return all
}

func (t *translator) translateAlone(ingresses []*networkingv1.Ingress, rejected rejections) *shardResult {
	alone := newTranslator(t.objects, t.settings, rejected, newQuotas(), len(ingresses))
	alone.grants, alone.tlsPolicies = t.grants, t.tlsPolicies
	alone.Report.Addresses = alone.addresses()
	slices.SortFunc(ingresses, compareIngressAge)
	served := alone.readIngresses(ingresses)
	alone.assignHosts()
	alone.addIngresses(served)
	return alone.shardResult()
}

func (t *translator) shardResult() *shardResult {
	return &shardResult{
		pools: keepPools(t.Config.Pools), backends: entriesOf(t.Backends),
		certificates: entriesOf(t.Certificates), authorities: entriesOf(t.Authorities), passwords: entriesOf(t.Passwords),
		services: entriesOf(t.Services), secrets: entriesOf(t.Secrets), configMaps: entriesOf(t.ConfigMaps), ingresses: entriesOf(t.Report.Ingresses),
		owners: entriesOf(t.Report.Owners), hosts: entriesOf(t.hosts), offers: entriesOf(t.offers), clientRules: entriesOf(t.clientRules),
		events: t.Report.Events, mentions: t.mentions, routes: t.routes, quotas: t.quotas,
	}
}

func (t *translator) addShard(s *shardResult) {
	for _, e := range s.backends {
		t.addBackends(e.key, e.value)
	}
	for _, kept := range s.pools {
		pool := *kept.settings
		pool.Endpoints = kept.endpoints
		t.Config.Pools[kept.name] = pool
	}
	s.certificates.copyTo(t.Certificates)
	s.authorities.copyTo(t.Authorities)
	s.passwords.copyTo(t.Passwords)
	s.services.copyTo(t.Services)
	s.secrets.copyTo(t.Secrets)
	s.configMaps.copyTo(t.ConfigMaps)
	s.ingresses.copyTo(t.Report.Ingresses)
	s.owners.copyTo(t.Report.Owners)
	s.hosts.copyTo(t.hosts)
	s.offers.copyTo(t.offers)
	s.clientRules.copyTo(t.clientRules)
	t.Report.Events = append(t.Report.Events, s.events...)
	t.mentions = append(t.mentions, s.mentions...)
	t.routes = append(t.routes, s.routes...)
	t.quotas.add(s.quotas)
}

// addBackends leaves out those whose pool another shard has brought.
func (t *translator) addBackends(service Name, backends []Backend) {
	if t.Backends[service] == nil {
		t.Backends[service] = slices.Clip(backends)
		return
	}
	for _, b := range backends {
		if _, known := t.Config.Pools[b.Pool]; !known {
			t.Backends[service] = append(t.Backends[service], b)
		}
	}
}

// concern reports whether gw has refused something that a shard has.
func (all rejections) concern(s *shardResult) bool {
	if len(all) == 0 {
		return false
	}
	for i := range s.pools {
		if all[part{poolPart, s.pools[i].name}].level > 0 {
			return true
		}
	}
	isRejected := func(r *route) bool { return all[part{routePart, r.Name}].level > 0 }
	return all[part{kind: statePart}].level > 0 || slices.ContainsFunc(s.routes, isRejected)
}
