package proxy

import (
	"slices"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/proxy/router"
)

// inheritance is what a request gets from the routes that have not won it. It is part of filterState.
type inheritance struct {
	heir router.Heir
	// steps are the route's own filters and the inherited ones, in the order that they run.
	steps   []*filters.Step
	refusal *route // whose respond it gets, or nil
	// sent is scratch space for the request as its receivers get it.
	sent wire.Request
}

// admit takes a request through its route's filters and the guards that it inherits:
// first those of the request as it came, and then those of the request as rewritten.
func admit(x *request) (*wire.Response, exchange.Outcome) {
	steps, inherits := x.route.Chain.Steps, x.Found.MayInherit()
	if inherits {
		x.filterRequest()
		n := &x.filters.inheritance
		if err := x.binding.table.Inherit(&n.heir, &x.Found, &x.Req.Request, x.Req.Peer.HTTPS()); err != nil {
			return nil, x.Refuse(exchange.Malformed, err)
		}
		n.steps = append(n.steps, steps...)
		steps = x.takeInherited(0)
	}
	if inherits || len(steps) > 0 {
		if resp, end := applyFilters(x, steps); end != exchange.Undecided {
			return resp, end
		}
	}
	// The template may read what a filter has supplied, so it comes after them.
	rules := x.route.Rewrite
	if end := rules.ExpandTarget(&x.Exchange, !x.filters.listsOnly); end != exchange.Undecided {
		return nil, end
	}
	if inherits && x.route.rewrites {
		return x.AdmitAt(rules.SentPath(&x.Exchange))
	}
	return nil, exchange.Undecided
}

// AdmitAt takes an admitted request through the further guards of the path at which its receivers get it.
func (x *request) AdmitAt(path []byte) (*wire.Response, exchange.Outcome) {
	if !x.Found.MayInherit() {
		return nil, exchange.Undecided
	}
	n := &x.filters.inheritance
	sent, done := &n.sent, len(n.steps)
	x.route.Rewrite.AsSent(&x.Exchange, sent)
	for i, prefix := range x.route.destinationPrefixes {
		start := len(x.Text)
		x.Text = append(append(x.Text, prefix...), path...)
		if err := x.binding.table.InheritAt(&n.heir, &x.Found, sent, x.Req.Peer.HTTPS(), i, x.Since(start)); err != nil {
			return nil, x.Refuse(exchange.Malformed, err)
		}
		x.takeInherited(done)
	}
	// A sign-in service has rules for the guarded path, not for the one that leads there.
	r := x.filterRequest()
	r.Target = sent.Target
	resp, end := applyFilters(x, n.steps[done:])
	r.Target = x.Req.Target
	return resp, end
}

// takeInherited adds what the heir has found to the steps, of which done have run. It returns the others.
func (x *request) takeInherited(done int) []*filters.Step {
	n := &x.filters.inheritance
	for _, from := range n.heir.Inherited {
		r := x.binding.routes[from.Route]
		if from.Kinds&router.Refusal != 0 && n.refusal == nil {
			n.refusal = r
		}
		for _, step := range r.Chain.Steps {
			if step.Kind&from.Kinds == 0 || slices.ContainsFunc(n.steps, step.Repeats) {
				continue
			}
			at := len(n.steps)
			for at > done && n.steps[at-1].Order > step.Order {
				at--
			}
			n.steps, x.Inherited = slices.Insert(n.steps, at, step), append(x.Inherited, step)
		}
	}
	return n.steps[done:]
}
