// Package replay sends signals again: those of a dead-letter file, or of a spool
// that no gateway has. Into moves them to the queues of a gateway on this machine,
// through the Socket in its state folder. Post copies them to any URL.
package replay

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Options adjust a replay. The zero value sends every letter of a file
// that holds one route's.
type Options struct {
	Headers http.Header // sent with every request
	Route   string      // only this route's letters
	From    int         // the line to start at, counted from 1
	// Envelope sends each signal in the envelope it had, for a URL that is the
	// receiver itself. A gw route asks for it.
	Envelope bool
	// Patience is how long one request may take, its waits after 429 and 503
	// included. 0 means 5 minutes.
	Patience time.Duration
	Progress io.Writer // a line a second, and one for each letter left out
}

// Summary counts the letters of a replay.
type Summary struct {
	Delivered int
	Queued    int // got 202: taken, and yet to be delivered
	Refused   int // got 400, 413 or 422 on their own
	Damaged   int // lines that are no whole letter
	Skipped   int // of other routes
	// Next is the From that goes on where this replay ended.
	Next int
}

func (s Summary) String() string {
	return fmt.Sprintf("%d delivered, %d queued, %d refused, %d damaged, %d of other routes", s.Delivered, s.Queued, s.Refused, s.Damaged, s.Skipped)
}

// run is what every replay keeps.
type run struct {
	Options
	path     string
	summary  Summary
	reported time.Time
}

func newRun(path string, opts Options) *run {
	opts.Patience = cmp.Or(opts.Patience, 5*time.Minute)
	opts.Progress = cmp.Or(opts.Progress, io.Discard)
	return &run{Options: opts, path: path, reported: time.Now()}
}

// report prints a line of progress, at most once a second.
func (r *run) report(format string, args ...any) {
	if time.Since(r.reported) >= time.Second {
		r.reported = time.Now()
		fmt.Fprintf(r.Progress, format+"\n", args...)
	}
}

func (r *run) reportLine(number int, err error) {
	fmt.Fprintf(r.Progress, "%s:%d: %v\n", r.path, number, err)
}

// leftOut returns an error if any letter was refused or damaged.
func (r *run) leftOut(verb string) error {
	if s := r.summary; s.Refused+s.Damaged > 0 {
		return fmt.Errorf("%s: not %s: %d refused, %d damaged", r.path, verb, s.Refused, s.Damaged)
	}
	return nil
}
