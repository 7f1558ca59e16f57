// Package sink is the seam between a signal queue and where its signals go. A
// sink encodes and sends a batch, and says what became of each signal. Retries,
// order, parking and dead letters are for the queue.
package sink

import (
	"context"
	"fmt"
	"time"
)

// Sink is safe for concurrent use.
type Sink interface {
	// Send makes one attempt, and sets an outcome for each signal. It gives up
	// when ctx ends or the batch's deadline passes, and keeps none of its arguments.
	// If any signal must go again, that is no sooner than retryAfter.
	Send(ctx context.Context, b *Batch, outcomes []Outcome) (retryAfter time.Duration)
	// Framing returns the most bytes that a batch adds to each signal.
	Framing() int
}

// Batch is signals in order.
type Batch struct {
	Signals []Signal
	Origin  string // "" when the sink picks
	// Lane, above 0, stands for the signals' keys.
	Lane int
	// Stored says that a signal was promised to outlast any trouble of the sink.
	Stored   bool
	Deadline time.Time
	// Failure is why these signals last failed, or nil. Failures counts how often they have.
	Failure  *Cause
	Failures int
}

// Signal is one message of a batch.
type Signal struct {
	Data  []byte // JSON, envelope included
	Inner []byte // the part of Data that its sender wrote
	ID    []byte // its sender's, or else its envelope's; plain text, and empty if it has neither
	// Received is in Unix nanoseconds.
	Received int64
	// Serial tells it from all others, even with the same bytes. No restart changes it.
	Serial uint64
}

// Verdict is what a sink knows of a signal after an attempt.
type Verdict uint8

// The verdicts, in the order in which they decide for a batch whose signals differ.
const (
	Delivered Verdict = iota
	Refused           // for good: the fault is its own
	Split             // the batch is refused; if it has one signal, that is Refused
	Suspect           // the fault may be its own, another signal's, or the sink's
	Retry             // the sink is away or busy
	Postponed         // nothing was sent yet
)

// Outcome is a verdict and, unless that is Delivered or Postponed, its cause.
type Outcome struct {
	Verdict Verdict
	Cause   *Cause
}

// Cause is why a sink did not take a signal. It never changes, so outcomes may share one.
type Cause struct {
	// Code is the sink's own, such as an HTTP status, or 0. The queue only passes it on.
	Code int
	// Text is the start of what the sink said. It may quote a signal, so only a dead letter shows it.
	Text string
	// Err is why the sink said nothing or, with Answered, what it said in words that quote no signal.
	Err      error
	Answered bool
	// Endpoint is the part of the sink that failed, if it has several.
	Endpoint string
	// TooLarge says that fewer bytes may pass.
	TooLarge bool
	// Itemized says that the sink judged each signal by itself, so halving shows no more.
	Itemized bool
}

// Answer returns the cause for a sink's own error, which quotes no signal.
func Answer(code int, err error) *Cause {
	return &Cause{Code: code, Text: err.Error(), Err: err, Answered: true}
}

// String quotes no signal.
func (c *Cause) String() string {
	switch {
	case c == nil:
		return ""
	case c.Answered:
		return "answered: " + c.Err.Error()
	case c.Err != nil:
		return "gave no answer: " + c.Err.Error()
	}
	return fmt.Sprintf("answered %d", c.Code)
}

// Fill gives all signals one outcome.
func Fill(outcomes []Outcome, verdict Verdict, cause *Cause) {
	for i := range outcomes {
		outcomes[i] = Outcome{verdict, cause}
	}
}
