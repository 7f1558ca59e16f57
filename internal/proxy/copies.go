package proxy

import (
	"fmt"
	"slices"

	"github.com/gw/gw/internal/signal/queue"
)

// linkCopies gives each signal route the routes that its also leads to, each once.
func linkCopies(routes []*route, faults *Faults) {
	named := map[string]*route{}
	for _, r := range routes {
		if r.cfg.Signal != nil {
			named[r.cfg.Name] = r
		}
	}
	for _, r := range routes {
		a, ok := r.action.(*enqueueAction)
		if !ok {
			continue
		}
		for names := slices.Clone(a.cfg.Also); len(names) > 0; names = names[1:] {
			target := named[names[0]]
			to := target.action.(*enqueueAction)
			if slices.Contains(a.copies, to) {
				continue
			}
			a.copies, names = append(a.copies, to), append(names, to.cfg.Also...)
			a.wraps = a.wraps || to.cfg.Envelope != nil
			// What a client cannot tell the copy's pool itself, it cannot tell it through a copy.
			r.requestRules.withheld = slices.Concat(r.requestRules.withheld, target.requestRules.withheld)
			if !r.cfg.Internal && !target.cfg.Internal && !guardedAsWell(target, r) {
				faults.Add(r.key+".signal.also", fmt.Errorf(
					"route %q takes requests too, and is less guarded than this one, so others could add to its copies; "+
						"give it internal: true, or this route's guards and listeners", to.name))
			}
		}
		a.rules.KeepWrappers = a.wraps
	}
}

// guardedAsWell reports whether target turns away every client that source does.
func guardedAsWell(target, source *route) bool {
	if !containsAll(target.chain.Checks, source.chain.Checks) {
		return false
	}
	on := target.cfg.Listeners
	return source.cfg.Listeners == nil || on != nil && containsAll(source.cfg.Listeners, on)
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(item string) bool { return !slices.Contains(list, item) })
}

// commitWithCopies has the route and all that get its copies take the signals, or none of them.
func (a *enqueueAction) commitWithCopies(x *exchange, all *submissions, sub queue.Submission) outcome {
	for _, to := range a.copies {
		for _, signal := range sub.Signals {
			if len(signal) > to.rules.MaxSignal {
				to.queue.Reject(queue.TooLarge)
				return x.refuse(bodyTooLarge, to.signalTooLarge(signal))
			}
		}
	}
	for group := range x.splitter.Groups() {
		sub.Signals, sub.Wrapper = group.Signals, group.Wrapper
		all.add(a, sub)
		copied := sub
		copied.Origin = nil // it names a node of this route's pool
		for _, to := range a.copies {
			all.add(to, copied)
		}
	}
	if a.wraps {
		if err := all.countEnvelopes(x.req.Memory); err != nil {
			a.queue.Reject(queue.BufferFull)
			return x.refuseFault(err)
		}
	}
	return all.commit(x)
}
