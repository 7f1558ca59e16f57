package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"
)

const (
	// A request stays within a route's default batch.
	maxBatch      = 64
	maxBatchBytes = 256 << 10
	maxLine       = 256 << 20
	// maxListedRoutes bounds the names in an error.
	maxListedRoutes = 20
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

func (o *Options) setDefaults() {
	o.Patience = cmp.Or(o.Patience, 5*time.Minute)
	o.Progress = cmp.Or(o.Progress, io.Discard)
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

// Post posts the signals in a file to url, in order, each with its origin.
// It reads no further than the file's end at its start and never changes it,
// so gw may append meanwhile. It fails if any letter it should send is not taken.
func Post(ctx context.Context, path, url string, opts Options) (Summary, error) {
	opts.setDefaults()
	r := posting{path: path, opts: opts, summary: Summary{Next: max(opts.From, 1)}, reported: time.Now()}
	var err error
	r.poster, err = newPoster(url, &r.opts)
	if err != nil {
		return r.summary, err
	}
	defer r.poster.close()
	file, err := r.open()
	if err != nil {
		return r.summary, err
	}
	defer file.Close()
	lines, err := r.snapshot(ctx, file)
	if err != nil {
		return r.summary, err
	}

	s := &r.summary
	switch err := r.run(ctx, lines); {
	case err != nil:
		return *s, fmt.Errorf("%s:%d: %w; resume with --from %d", path, s.Next, err, s.Next)
	case s.Refused+s.Damaged > 0:
		return *s, fmt.Errorf("%s: not sent: %d refused, %d damaged", path, s.Refused, s.Damaged)
	case s.Delivered+s.Queued == 0 && s.Skipped > 0:
		return *s, fmt.Errorf("%s: no letter is of route %q; the file has %q", path, opts.Route, r.otherRoutes)
	}
	return *s, nil
}

type posting struct {
	path    string
	opts    Options
	poster  *poster
	summary Summary
	// otherRoutes are the first routes that were skipped.
	otherRoutes []string

	batch      []entry
	batchBytes int

	read, size int64
	reported   time.Time
}

type entry struct {
	line int
	record
}

// open returns a file that can be read twice, unless a route is chosen.
func (r *posting) open() (*os.File, error) {
	info, err := os.Stat(r.path)
	if err != nil || r.opts.Route != "" || info.IsDir() || info.Mode().IsRegular() {
		return os.Open(r.path)
	}
	return copyToTemp(r.path)
}

// snapshot returns the whole writes that the file holds now.
func (r *posting) snapshot(ctx context.Context, file *os.File) (io.Reader, error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; name a dead-letter file, or give a spool to a gateway with --into", r.path)
	case !info.Mode().IsRegular():
		return file, nil
	}
	r.size, err = snapshotSize(file)
	if err == nil && r.opts.Route == "" {
		err = requireOneRoute(ctx, r.path, io.NewSectionReader(file, 0, r.size))
	}
	return io.NewSectionReader(file, 0, r.size), err
}

func (r *posting) run(ctx context.Context, from io.Reader) error {
	lines := scanLines(from)
	n := 1
	for ; lines.Scan(); n++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		r.read += int64(len(lines.Bytes()))
		line := trimLine(lines.Bytes())
		if n < r.opts.From || len(line) == 0 {
			continue
		}
		rec, err := parseRecord(line)
		switch {
		case errors.Is(err, errDamaged):
			r.summary.Damaged++
			fmt.Fprintf(r.opts.Progress, "%s:%d: %v\n", r.path, n, err)
		case err != nil:
			return cmp.Or(r.flush(ctx, n), err)
		case r.opts.Route != "" && rec.Route != r.opts.Route:
			r.summary.Skipped++
			if len(r.otherRoutes) < maxListedRoutes && !slices.Contains(r.otherRoutes, rec.Route) {
				r.otherRoutes = append(r.otherRoutes, rec.Route)
			}
		default:
			if err := r.add(ctx, n, &rec); err != nil {
				return err
			}
		}
	}
	return cmp.Or(r.flush(ctx, n), lines.Err())
}

func (r *posting) add(ctx context.Context, line int, rec *record) error {
	size := len(r.encode(rec))
	if len(r.batch) == 0 || len(r.batch) == maxBatch || rec.Origin != r.batch[0].Origin || r.batchBytes+size+2 > maxBatchBytes {
		if err := r.flush(ctx, line); err != nil {
			return err
		}
	}
	r.batch = append(r.batch, entry{line, *rec})
	r.batchBytes += size + 1
	return nil
}

// flush sends the batch, which holds all that is unsent before line next.
func (r *posting) flush(ctx context.Context, next int) error {
	if len(r.batch) > 0 {
		if err := r.send(ctx, r.batch); err != nil {
			return err
		}
	}
	r.batch, r.batchBytes, r.summary.Next = r.batch[:0], 0, max(next, r.summary.Next)
	if time.Since(r.reported) >= time.Second {
		r.reported = time.Now()
		share := ""
		if r.size > 0 {
			share = fmt.Sprintf(" (%d%%)", min(100*r.read/r.size, 100))
		}
		fmt.Fprintf(r.opts.Progress, "line %d%s: %v\n", next, share, r.summary)
	}
	return nil
}

// send halves a refused batch, so that a bad signal holds back no other.
func (r *posting) send(ctx context.Context, batch []entry) error {
	r.summary.Next = batch[0].line
	r.poster.claim.Route = batch[0].Route
	status, err := r.poster.post(ctx, batch[0].Origin, r.bodyOf(batch))
	var response *refusal
	switch {
	case errors.Is(err, errWantsLetters) && r.poster.claim.Form != LettersForm:
		r.poster.claim.Form = LettersForm
		return r.send(ctx, batch)
	case err == nil && status == http.StatusAccepted:
		r.summary.Queued += len(batch)
	case err == nil:
		r.summary.Delivered += len(batch)
	case !errors.As(err, &response) || !response.ofContent():
		return err
	case len(batch) == 1:
		r.summary.Refused++
		fmt.Fprintf(r.opts.Progress, "%s:%d: %v\n", r.path, batch[0].line, err)
	default:
		if err := r.send(ctx, batch[:len(batch)/2]); err != nil {
			return err
		}
		return r.send(ctx, batch[len(batch)/2:])
	}
	return nil
}

func (r *posting) encode(rec *record) string {
	switch {
	case r.poster.claim.Form == LettersForm:
		return rec.letter()
	case r.opts.Envelope:
		return rec.wrapped()
	}
	return rec.Signal
}

func (r *posting) bodyOf(batch []entry) []byte {
	if len(batch) == 1 {
		return []byte(r.encode(&batch[0].record))
	}
	var body []byte
	for _, e := range batch {
		body = append(append(body, ','), r.encode(&e.record)...)
	}
	body[0] = '['
	return append(body, ']')
}
