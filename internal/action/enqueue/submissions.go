package enqueue

import (
	"cmp"
	"sync"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/signal/queue"
)

const (
	// submissionSize is about the memory of a submission, and of the fixed part of its envelope.
	submissionSize = 512
	// keptSubmissions is the longest list worth keeping for another request.
	keptSubmissions = 32
)

// submissions is a request that several queues, or one several times, must all take.
type submissions struct {
	parser    intake.Parser
	list      []submission
	route     *enqueueAction // that responds
	selection *selection     // or nil
	// accepted says that all queues have the signals, and awaiting that only their delivery is left.
	accepted, awaiting bool
	replayed           bool
}

type submission struct {
	queue.Submission
	to          *enqueueAction
	reservation queue.Reservation
	acceptance  queue.Acceptance
}

var submissionLists = sync.Pool{New: func() any { return new(submissions) }}

func newSubmissions() *submissions { return submissionLists.Get().(*submissions) }

func (all *submissions) add(to *enqueueAction, sub queue.Submission) {
	if to.awaited {
		sub.Receipt = queue.NewReceipt()
	}
	all.list = append(all.list, submission{Submission: sub, to: to})
}

func (all *submissions) release() {
	for i := range all.list {
		all.list[i].Receipt.Discard()
	}
	all.releaseSignals()
	clear(all.list)
	all.route, all.accepted, all.awaiting, all.replayed = nil, false, false, false
	all.list = all.list[:0]
	if cap(all.list) <= keptSubmissions {
		submissionLists.Put(all)
	}
}

// releaseSignals is harmless once the queues have their copies.
func (all *submissions) releaseSignals() {
	all.parser.Release()
	all.selection.release()
	all.selection = nil
}

// countEnvelopes counts what the queues will make of a request's head and wrappers,
// once for each submission, unless that is little. The request's end gives it back.
func (all *submissions) countEnvelopes(memory *budget.Account) error {
	size := 0
	for i := range all.list {
		s := &all.list[i]
		size += submissionSize + len(s.Target) + len(s.Wrapper)
		for _, f := range s.Fields {
			size += len(f.Name) + len(f.Value)
		}
	}
	if size <= buffer.ReadSize {
		return nil
	}
	return memory.Take(budget.Bodies, size)
}

// commit has all queues take their signals, or none. After Undecided, Resume must follow.
func (all *submissions) commit(x *exchange.Exchange) exchange.Outcome {
	if end := all.reserve(x); end != exchange.Undecided {
		return end
	}
	for i := range all.list {
		s := &all.list[i]
		s.Task = x.Task
		s.acceptance = s.reservation.Commit(&s.Submission)
	}
	return exchange.Undecided
}

// onDisk reports whether no submission waits for a disk any more.
func (all *submissions) onDisk() bool {
	for i := range all.list {
		if !all.list[i].acceptance.Ready() {
			return false
		}
	}
	return true
}

// settle returns Pending, and then Undecided once each is as safe as its route's ack promises.
func (all *submissions) settle(x *exchange.Exchange) exchange.Outcome {
	if !all.accepted {
		if !all.onDisk() {
			return exchange.Pending
		}
		var err error
		for i := range all.list {
			err = cmp.Or(err, all.list[i].acceptance.Wait())
		}
		if err != nil {
			return refuseSignals(x, err, 0)
		}
		all.accepted = true
	}
	for i := range all.list {
		if end := all.awaitDelivery(x, &all.list[i]); end != exchange.Undecided {
			return end
		}
	}
	return exchange.Undecided
}

// reserve sets room aside for all, or for none.
func (all *submissions) reserve(x *exchange.Exchange) exchange.Outcome {
	for i := range all.list {
		s := &all.list[i]
		var err error
		s.reservation, err = s.to.queue.Reserve(&s.Submission)
		if err != nil {
			for j := range i {
				all.list[j].reservation.Cancel()
			}
			return refuseSignals(x, err, s.RetryAfter)
		}
	}
	return exchange.Undecided
}

// Resume implements exchange.Continuation. It ends the use of the list.
func (all *submissions) Resume(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	end := all.settle(x)
	if end == exchange.Pending {
		return x.Suspend(all)
	}
	defer all.release()
	if end != exchange.Undecided {
		return nil, end
	}
	resp, end := all.route.acknowledge(x)
	if reply := all.route.reply; reply != nil && !all.replayed { // a reply would hide from a replay whether they have arrived
		resp, _ = reply.Act(x)
	}
	return resp, end
}
