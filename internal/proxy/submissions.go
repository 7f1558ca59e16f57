package proxy

import (
	"cmp"
	"sync"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/signal/queue"
)

const (
	// submissionSize is about the memory of a submission, and of the fixed part of its envelope.
	submissionSize = 512
	// keptSubmissions is the longest list worth keeping for another request.
	keptSubmissions = 32
)

// submissions is a request that several queues, or one several times, must all take.
type submissions struct{ list []submission }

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
	clear(all.list)
	all.list = all.list[:0]
	if cap(all.list) <= keptSubmissions {
		submissionLists.Put(all)
	}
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

// submit returns undecided once each is as safe as its route's ack promises.
func (all *submissions) submit(x *exchange) outcome {
	if end := all.reserve(x); end != undecided {
		return end
	}
	for i := range all.list {
		s := &all.list[i]
		s.acceptance = s.reservation.Commit(&s.Submission)
	}
	var err error
	for i := range all.list {
		err = cmp.Or(err, all.list[i].acceptance.Wait())
	}
	if err != nil {
		return x.refuseSignals(err, 0)
	}
	for i := range all.list {
		receipt := all.list[i].Receipt
		all.list[i].Receipt = nil
		if end := x.awaitDelivery(receipt); end != undecided {
			return end
		}
	}
	return undecided
}

// reserve sets room aside for all, or for none.
func (all *submissions) reserve(x *exchange) outcome {
	for i := range all.list {
		s := &all.list[i]
		var err error
		s.reservation, err = s.to.queue.Reserve(&s.Submission)
		if err != nil {
			for j := range i {
				all.list[j].reservation.Cancel()
			}
			return x.refuseSignals(err, s.RetryAfter)
		}
	}
	return undecided
}
