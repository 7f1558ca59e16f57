package enqueue

import (
	"fmt"
	"slices"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/signal/queue"
)

// Link does what needs all the routes of a config, once their withheld headers are known.
func Link(b *action.Builder, routes []*action.Route) {
	declareOrphans(b)
	declareReplaySocket(b, routes)
	linkCopies(routes, b.Faults)
}

// linkCopies gives each signal route the routes that its also leads to, each once.
func linkCopies(routes []*action.Route, faults *action.Faults) {
	named := map[string]*action.Route{}
	for _, r := range routes {
		if r.Config.Signal != nil {
			named[r.Config.Name] = r
		}
	}
	var actions []*enqueueAction
	for _, r := range routes {
		a, ok := r.Action.(*enqueueAction)
		if !ok {
			continue
		}
		for names := slices.Clone(a.cfg.Also); len(names) > 0; names = names[1:] {
			target := named[names[0]]
			to := target.Action.(*enqueueAction)
			if slices.Contains(a.copies, to) {
				continue
			}
			a.copies, names = append(a.copies, to), append(names, to.cfg.Also...)
			a.wraps = a.wraps || to.cfg.Envelope != nil
			a.readsHead = a.readsHead || to.readsHead
			// What a client cannot tell the copy's pool itself, it cannot tell it through a copy.
			r.Rewrite.Withheld = slices.Concat(r.Rewrite.Withheld, target.Rewrite.Withheld)
			if !r.Config.Internal && !target.Config.Internal && !guardedAsWell(target, r) {
				faults.Add(r.Key+".signal.also", fmt.Errorf(
					"route %q takes requests too, and is less guarded than this one, so others could add to its copies; "+
						"give it internal: true, or this route's guards and listeners", to.name))
			}
		}
		a.rules.KeepWrappers = a.wraps
		actions = append(actions, a)
	}
	linkSources(actions, named)
}

// linkSources has a copy of a copy pass each `when` on its way.
func linkSources(actions []*enqueueAction, named map[string]*action.Route) {
	filtered := map[*enqueueAction]bool{}
	for _, a := range actions {
		for _, to := range a.copies {
			filtered[to] = filtered[to] || len(a.content.when) > 0
		}
	}
	for _, a := range actions {
		for _, name := range a.cfg.Also {
			if to := named[name].Action.(*enqueueAction); filtered[to] {
				to.content.sources = append(to.content.sources, a)
			}
		}
	}
}

// guardedAsWell reports whether target turns away every client that source does.
func guardedAsWell(target, source *action.Route) bool {
	if !containsAll(target.Chain.Checks, source.Chain.Checks) {
		return false
	}
	on := target.Config.Listeners
	return source.Config.Listeners == nil || on != nil && containsAll(source.Config.Listeners, on)
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(item string) bool { return !slices.Contains(list, item) })
}

// commitWithCopies has the route and all that get its copies take the signals, or none of them.
func (a *enqueueAction) commitWithCopies(x *exchange.Exchange, all *submissions, sub queue.Submission) exchange.Outcome {
	at := place{of: len(sub.Signals)}
	for group := range all.parser.Groups() {
		sub.Signals, sub.Wrapper = group.Signals, group.Wrapper
		if end := all.addSelected(x, a, sub, at); end != exchange.Undecided {
			return end
		}
		copied := sub
		copied.Origin = nil // it names a node of this route's pool
		for _, to := range a.copies {
			if end := all.addSelected(x, to, copied, at); end != exchange.Undecided {
				return end
			}
		}
		at.first += len(group.Signals)
	}
	if a.wraps {
		if err := all.countEnvelopes(x.Req.Memory); err != nil {
			a.queue.Reject(queue.BufferFull)
			return x.RefuseFault(err)
		}
	}
	return all.commit(x)
}
