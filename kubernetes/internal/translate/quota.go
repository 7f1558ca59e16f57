package translate

import (
	"fmt"
	"math"
	"slices"
	"sort"
)

// limits are below gw's own, which also leave room for the guards past a share of routes.
var limits = map[string]int{"hosts": 100_000, "ports": 1000, "routes": 60_000, "pools": 19_000}

type quotas struct{ hosts, ports, routes, pools *quota }

func newQuotas() *quotas {
	return &quotas{hosts: newQuota("hosts"), ports: newQuota("ports"), routes: newQuota("routes"), pools: newQuota("pools")}
}

func (all *quotas) list() []*quota { return []*quota{all.hosts, all.ports, all.routes, all.pools} }

// add counts what has been asked of other too.
func (all *quotas) add(other *quotas) {
	for i, q := range other.list() {
		for namespace, n := range q.asked {
			all.list()[i].asked[namespace] += n
		}
	}
}

func newQuota(unit string) *quota {
	return &quota{unit: unit, limit: limits[unit], share: limits[unit], asked: map[string]int{}}
}

// quota shares a limit among namespaces. Those that ask for most are cut first, whatever their age.
type quota struct {
	unit         string
	limit, share int
	asked        map[string]int // by namespace
}

func (q *quota) take(namespace string) error { return q.takeMany(namespace, 1) }

func (q *quota) takeMany(namespace string, n int) error {
	q.asked[namespace] += n
	if q.asked[namespace] > q.share {
		return q.refusal()
	}
	return nil
}

func (q *quota) refusal() error {
	return withCause(CauseLimit, fmt.Errorf("this namespace has used up its share of the limit of %d %s", q.limit, q.unit))
}

// fit reports whether there is room for all that has been asked. One namespace
// alone can pass a limit and yet lower no share, since its share is the whole limit.
func (all *quotas) fit() bool {
	return !slices.ContainsFunc(all.list(), func(q *quota) bool { return q.exceeds(math.MaxInt) })
}

// lowerShare makes the first quota that is exceeded fit, and clears the counts. It reports whether there was one.
func (all *quotas) lowerShare() (lowered bool) {
	for _, q := range all.list() {
		if !lowered && q.exceeds(q.share) {
			q.share, lowered = sort.Search(q.share, q.exceeds)-1, true
		}
		clear(q.asked)
	}
	return lowered
}

func (q *quota) exceeds(share int) bool {
	total := 0
	for _, n := range q.asked {
		total += min(n, share)
	}
	return total > q.limit
}
