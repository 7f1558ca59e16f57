package translate

import (
	"fmt"
	"sort"
)

// The limits, as indexes of quotas.
const (
	routeLimit = iota
	poolLimit
	portLimit
	hostLimit
)

// limits are below gw's own, which also leave room for the guards past a share of routes.
var limits = [...]quota{
	routeLimit: {unit: "routes", limit: 60_000},
	poolLimit:  {unit: "pools", limit: 19_000},
	portLimit:  {unit: "ports", limit: 1000},
	hostLimit:  {unit: "hosts", limit: 100_000},
}

// quota shares a limit among namespaces. Those that ask for most are cut first, whatever their age.
type quota struct {
	unit         string
	limit, share int
	asked        map[string]int // by namespace
}

func (q *quota) take(namespace string) error {
	q.asked[namespace]++
	if q.asked[namespace] > q.share {
		return q.refusal()
	}
	return nil
}

func (q *quota) refusal() error {
	return fmt.Errorf("this namespace has used up its share of the limit of %d %s", q.limit, q.unit)
}

// fit lowers the share until all fits in the limit, and reports whether it had to.
func (q *quota) fit() (lowered bool) {
	exceeds := func(share int) bool {
		total := 0
		for _, n := range q.asked {
			total += min(n, share)
		}
		return total > q.limit
	}
	if !exceeds(q.share) {
		return false
	}
	q.share = sort.Search(q.share, exceeds) - 1
	return true
}
