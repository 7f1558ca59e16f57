package proxy

import (
	"bytes"
	"slices"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/proxy/router"
)

// inheritance is what a request gets from the routes that have not won it. It is part of filterState.
type inheritance struct {
	heir router.Heir
	// steps are the route's own filters and the inherited ones, in the order that they run.
	steps []*filters.Step
	// inherited has only the latter.
	inherited []*filters.Step
	refusal   *route // whose respond it gets, or nil
	// sent is scratch space for the request as its receivers get it.
	sent wire.Request
}

func (n *inheritance) reset() {
	n.steps, n.inherited, n.refusal = n.steps[:0], n.inherited[:0], nil
}

// admit takes a request through its route's filters and the guards that it inherits:
// first those of the request as it came, and then those of the request as rewritten.
func admit(x *exchange) (*wire.Response, outcome) {
	steps, inherits := x.route.chain.Steps, x.found.MayInherit()
	if inherits {
		x.filterRequest()
		n := &x.filters.inheritance
		if err := x.binding.table.Inherit(&n.heir, &x.found, &x.req.Request, x.req.Peer.HTTPS()); err != nil {
			return nil, x.refuse(malformed, err)
		}
		n.steps = append(n.steps, steps...)
		steps = n.take(x.binding.routes, 0)
	}
	if inherits || len(steps) > 0 {
		if resp, end := applyFilters(x, steps); end != undecided {
			return resp, end
		}
	}
	// The template may read what a filter has supplied, so it comes after them.
	if x.route.requestRules.target.template != nil && x.target == nil {
		if end := x.expandTarget(); end != undecided {
			return nil, end
		}
	}
	if inherits && x.route.rewrites {
		return x.admitAt(x.rewrittenPath())
	}
	return nil, undecided
}

func (x *exchange) rewrittenPath() []byte {
	path, _, _ := bytes.Cut(x.rewrittenTarget(), []byte("?"))
	return path
}

// admitAt takes an admitted request through the further guards of the path at which its receivers get it.
func (x *exchange) admitAt(path []byte) (*wire.Response, outcome) {
	if !x.found.MayInherit() {
		return nil, undecided
	}
	n := &x.filters.inheritance
	sent, done := x.asSent(), len(n.steps)
	for i, prefix := range x.route.destinationPrefixes {
		start := len(x.text)
		x.text = append(append(x.text, prefix...), path...)
		if err := x.binding.table.InheritAt(&n.heir, &x.found, sent, x.req.Peer.HTTPS(), i, x.since(start)); err != nil {
			return nil, x.refuse(malformed, err)
		}
		n.take(x.binding.routes, done)
	}
	// A sign-in service has rules for the guarded path, not for the one that leads there.
	r := x.filterRequest()
	r.Target = sent.Target
	resp, end := applyFilters(x, n.steps[done:])
	r.Target = x.req.Target
	return resp, end
}

// admitIndex is admitAt for the index.html of the folder that the request names.
func (x *exchange) admitIndex() (*wire.Response, outcome) {
	path := bytes.TrimSuffix(x.rewrittenPath(), []byte("/"))
	start := len(x.text)
	x.text = append(append(x.text, path...), "/index.html"...)
	return x.admitAt(x.since(start))
}

// asSent returns the request with its rewritten target and headers.
func (x *exchange) asSent() *wire.Request {
	sent := &x.filters.sent
	room := sent.Fields[:0]
	*sent = x.req.Request
	sent.Target = x.rewrittenTarget()
	rules := &x.route.requestRules
	sent.Fields = x.addHeaders(rules.strip(append(room, x.req.Fields...)), &rules.headerRules)
	return sent
}

// take adds what the heir has found to the steps, of which done have run. It returns the others.
func (n *inheritance) take(routes []*route, done int) []*filters.Step {
	for _, from := range n.heir.Inherited {
		r := routes[from.Route]
		if from.Kinds&router.Refusal != 0 && n.refusal == nil {
			n.refusal = r
		}
		for _, step := range r.chain.Steps {
			if step.Kind&from.Kinds == 0 || slices.ContainsFunc(n.steps, step.Repeats) {
				continue
			}
			at := len(n.steps)
			for at > done && n.steps[at-1].Order > step.Order {
				at--
			}
			n.steps, n.inherited = slices.Insert(n.steps, at, step), append(n.inherited, step)
		}
	}
	return n.steps[done:]
}

// inheritedSteps returns the filters of other routes that the request has been given so far.
func (x *exchange) inheritedSteps() []*filters.Step {
	if x.filters.x == nil {
		return nil
	}
	return x.filters.inherited
}

// withholds reports whether a header of the client's is kept from the endpoint.
func (x *exchange) withholds(header []byte) bool {
	return slices.ContainsFunc(x.route.requestRules.withheld, func(name []byte) bool { return wire.SameVariable(name, header) }) ||
		slices.ContainsFunc(x.inheritedSteps(), func(s *filters.Step) bool {
			return filters.HasName(s.Supplies, header) || filters.HasName(s.Consumes, header)
		})
}
