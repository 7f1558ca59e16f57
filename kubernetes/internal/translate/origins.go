package translate

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Origin joins a route of the config to the object that it comes from.
type Origin struct {
	Route  string
	Kind   string
	Object metav1.Object
	// Pools are those that its requests are counted under. "" stands for those that reach none.
	Pools []string
	// Closed has each cause once, and is nil for a route that serves.
	Closed []Cause
}

func (r *route) origin() Origin {
	o := Origin{Route: r.Name, Kind: r.from.kind, Object: r.from.object, Pools: []string{r.Pool}}
	for _, share := range r.Split {
		if !slices.Contains(o.Pools, share.Pool) {
			o.Pools = append(o.Pools, share.Pool)
		}
	}
	for _, fault := range eachFault(r.fault) {
		if cause := causeOf(fault); !slices.Contains(o.Closed, cause) {
			o.Closed = append(o.Closed, cause)
		}
	}
	return o
}

// Service returns the one whose pods the pool has.
func (b Backend) Service() Name { return b.service }
