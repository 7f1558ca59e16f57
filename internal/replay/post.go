package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/gw/gw/internal/netaddr"
)

// A request stays within a route's default batch.
const maxBatch, maxBatchBytes = 64, 256 << 10

// Post posts the signals in a file to url, in order, each with its origin.
// It reads no further than the file's end at its start and never changes it,
// so gw may append meanwhile. It fails if any letter it should send is not taken.
func Post(ctx context.Context, path, url string, opts Options) (Summary, error) {
	r := posting{run: newRun(path, opts), url: url}
	r.summary.Next = max(opts.From, 1)
	err := r.postFile(ctx)
	return r.summary, err
}

type posting struct {
	*run
	url    string
	client *http.Client
	claim  Claim

	lines *lineReader
	size  int64 // of the file, or 0 for a pipe
	// otherRoutes are the first routes that were skipped.
	otherRoutes []string

	batch      []entry
	batchBytes int
}

type entry struct {
	line int
	record
}

func (r *posting) postFile(ctx context.Context) error {
	if _, ok := netaddr.ParseHTTPURL(r.url); !ok {
		return errors.New("the URL must look like http://host:port/path")
	}
	claim, endClaim, err := newClaim()
	if err != nil {
		return err
	}
	defer endClaim()
	r.claim, r.client = claim, newClient()
	defer r.client.CloseIdleConnections()
	file, err := r.open()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := r.read(ctx, file); err != nil {
		return err
	}

	s := &r.summary
	if err := r.postLines(ctx); err != nil {
		return fmt.Errorf("%s:%d: %w; resume with --from %d", r.path, s.Next, err, s.Next)
	}
	if s.Skipped > 0 && s.Delivered+s.Queued+s.Refused+s.Damaged == 0 {
		return fmt.Errorf("%s: no letter is of route %q; the file has %q", r.path, r.Route, r.otherRoutes)
	}
	return r.leftOut("sent")
}

// open returns a file that can be read twice, unless a route is chosen.
func (r *posting) open() (*os.File, error) {
	info, err := os.Stat(r.path)
	switch {
	case err == nil && info.IsDir():
		return nil, fmt.Errorf("%s is a folder; name a dead-letter file, or give a spool to a gateway with --into", r.path)
	case err != nil || r.Route != "" || info.Mode().IsRegular():
		return os.Open(r.path)
	}
	path, err := savePipe(r.path)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(filepath.Dir(path))
	return os.Open(path)
}

// read sets lines. It fails if letters of several routes would go to the one URL.
func (r *posting) read(ctx context.Context, file *os.File) error {
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		r.lines = readLines(file)
		return err
	}
	letters, err := snapshot(file)
	r.lines, r.size = readLines(letters), letters.Size()
	if err != nil || r.Route != "" {
		return err
	}
	switch routes, err := routesOf(ctx, letters); {
	case len(routes) > 1:
		return fmt.Errorf("%s holds signals of several routes, %q; choose one with --route", r.path, routes)
	case err != nil:
		return fmt.Errorf("%s: %w", r.path, err)
	}
	return nil
}

func (r *posting) postLines(ctx context.Context) error {
	for r.lines.scan() {
		if err := ctx.Err(); err != nil {
			return err
		}
		n := r.lines.number
		if n < r.From {
			continue
		}
		rec, err := parseRecord(r.lines.trimmed())
		switch {
		case errors.Is(err, errDamaged):
			r.summary.Damaged++
			r.reportLine(n, err)
		case err != nil:
			return cmp.Or(r.flush(ctx, n), err)
		case r.Route != "" && rec.Route != r.Route:
			r.summary.Skipped++
			if len(r.otherRoutes) < maxNamed && !slices.Contains(r.otherRoutes, rec.Route) {
				r.otherRoutes = append(r.otherRoutes, rec.Route)
			}
		default:
			if err := r.add(ctx, n, &rec); err != nil {
				return err
			}
		}
	}
	return cmp.Or(r.flush(ctx, r.lines.number+1), r.lines.scanner.Err())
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
	share := ""
	if r.size > 0 {
		share = fmt.Sprintf(" (%d%%)", 100*r.lines.read/r.size)
	}
	r.report("line %d%s: %v", next, share, r.summary)
	return nil
}

// send halves a refused batch, so that a bad signal holds back no other.
func (r *posting) send(ctx context.Context, batch []entry) error {
	r.summary.Next = batch[0].line
	r.claim.Route = batch[0].Route
	status, err := r.post(ctx, batch[0].Origin, r.bodyOf(batch))
	var response *refusal
	switch {
	case errors.Is(err, errWantsLetters) && r.claim.Form != LettersForm:
		r.claim.Form = LettersForm
		return r.send(ctx, batch)
	case err == nil && status == http.StatusAccepted:
		r.summary.Queued += len(batch)
	case err == nil:
		r.summary.Delivered += len(batch)
	case !errors.As(err, &response) || !response.ofContent():
		return err
	case len(batch) == 1:
		r.summary.Refused++
		r.reportLine(batch[0].line, err)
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
	case r.claim.Form == LettersForm:
		return rec.letter()
	case r.Envelope:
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
