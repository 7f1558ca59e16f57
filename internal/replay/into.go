package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gw/gw/internal/signal/spool"
	"github.com/gw/gw/internal/upstream/retry"
)

const (
	// One list has at most listLetters, and ends once it has listBytes.
	listLetters, listBytes = 1024, 1 << 20
	// upgradeWait is how long two gateways may listen on one folder, as they do in an upgrade.
	upgradeWait = 10 * time.Second
)

// source is a dead-letter file or a spool.
type source interface {
	// next returns the next letters, and none at the end.
	next() ([]Letter, error)
	// remove takes out one of the last letters, which the gateway has taken.
	remove(index int) error
	// place names one of the last letters, for a message.
	place(index int) string
}

// Into moves the signals of a dead-letter file, or of the spools in a folder, to the
// gateway that runs on stateDir. It fails if any stays behind. Of the options it
// uses Patience, Progress and Route, which here is the route that gets them all.
func Into(ctx context.Context, path, stateDir string, opts Options) (Summary, error) {
	m := &mover{run: newRun(path, opts), stateDir: stateDir, refusals: map[string]bool{}}
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		err = m.explain(m.moveSpools(ctx))
	case info.Mode().IsRegular():
		err = m.explain(m.moveFile(ctx, path))
	default:
		err = m.movePipe(ctx)
	}
	return m.summary, err
}

type mover struct {
	*run
	stateDir string
	refusals map[string]bool // those that were shown
}

// explain returns the error of a replay that has ended with err.
func (m *mover) explain(err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted; run the command again for the rest")
	}
	return cmp.Or(err, m.leftOut("taken"))
}

// movePipe keeps in a file what is not taken, since a pipe gives nothing twice.
func (m *mover) movePipe(ctx context.Context) error {
	path, err := savePipe(m.path)
	if err != nil {
		return err
	}
	if err := m.explain(m.moveFile(ctx, path)); err != nil {
		return fmt.Errorf("%w; what the pipe gave and the gateway did not take is in %s", err, path)
	}
	return os.RemoveAll(filepath.Dir(path))
}

func (m *mover) moveFile(ctx context.Context, path string) error {
	from := &fileSource{run: m.run}
	err := from.lock(ctx, path)
	defer from.folder.Close() // either may be nil
	defer from.file.Close()
	if err != nil {
		return err
	}
	letters, err := snapshot(from.file)
	if err != nil {
		return err
	}
	if m.Route != "" {
		routes, err := routesOf(ctx, letters)
		if err = cmp.Or(err, m.checkRoute(routes)); err != nil {
			return err
		}
	}
	from.lines = readLines(letters)
	return errors.Join(m.move(ctx, from), from.tidy())
}

func (m *mover) moveSpools(ctx context.Context) error {
	paths, err := spool.Find(m.path)
	if err != nil {
		return err
	}
	var routes []string
	for _, path := range paths {
		routes = append(routes, filepath.Base(path))
	}
	if err := m.checkRoute(routes); err != nil {
		return err
	}
	defer m.offer(ctx, nil) //nolint:errcheck // it only has the gateway look at its own spools again
	for _, path := range paths {
		drain, err := spool.OpenDrain(path)
		if err == nil {
			err = errors.Join(m.move(ctx, &spoolSource{path, drain, &m.summary}), drain.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkRoute refuses a Route that may have been meant to choose among the source's, as it does for Post.
func (m *mover) checkRoute(routes []string) error {
	if len(routes) > 1 && slices.Contains(routes, m.Route) {
		return fmt.Errorf("%s holds signals of several routes, %q, and --route would give them all to %q; leave it out, and each goes to its own",
			m.path, routes, m.Route)
	}
	return nil
}

func (m *mover) move(ctx context.Context, from source) error {
	for ctx.Err() == nil {
		letters, err := from.next()
		if err != nil || len(letters) == 0 {
			return err
		}
		for i := range letters {
			letters[i].Route = cmp.Or(m.Route, letters[i].Route)
		}
		if err := m.give(ctx, from, letters); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// give offers letters until each is taken or refused, or none has been for too long.
func (m *mover) give(ctx context.Context, from source, letters []Letter) error {
	backoff := retry.Backoff{Base: 10 * time.Millisecond, Max: time.Second}
	waits, lastProgress := 0, time.Now()
	for done := 0; ; waits++ {
		result, err := m.offer(ctx, letters[done:])
		if err != nil {
			return err
		}
		for _, refusal := range result.Refusals {
			if err := m.note(from, done, refusal); err != nil {
				return err
			}
			done++
			waits, lastProgress = 0, time.Now()
		}
		if result.Busy == "" {
			m.report("%d queued", m.summary.Queued)
		} else {
			m.report("%d queued; waiting, since %s", m.summary.Queued, result.Busy)
		}
		switch {
		case done == len(letters):
			return nil
		case time.Since(lastProgress) >= m.Patience:
			return fmt.Errorf("%s: %s; run the command again for the rest", from.place(done), result.Busy)
		}
		if err := pause(ctx, backoff.Wait(waits)); err != nil {
			return err
		}
	}
}

// note removes a letter that was taken, and shows each kind of refusal once.
func (m *mover) note(from source, index int, refusal string) error {
	if refusal == "" {
		m.summary.Queued++
		return from.remove(index)
	}
	m.summary.Refused++
	if !m.refusals[refusal] && len(m.refusals) < maxNamed {
		m.refusals[refusal] = true
		fmt.Fprintf(m.Progress, "%s: %s\n", from.place(index), refusal)
	}
	return nil
}

// offer sends one list. It waits for the result even if ctx ends, since letters
// that were taken must leave the source.
func (m *mover) offer(ctx context.Context, letters []Letter) (result Result, err error) {
	conn, err := m.dial(ctx)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	err = json.NewEncoder(conn).Encode(letters)
	if err == nil {
		err = json.NewDecoder(conn).Decode(&result)
	}
	if err != nil {
		return result, fmt.Errorf("the gateway on %s gave no response: %w; run the command again, which may repeat %d signals", m.stateDir, err, len(letters))
	}
	return result, nil
}

// dial connects to the one gateway that runs on the folder.
func (m *mover) dial(ctx context.Context) (io.ReadWriteCloser, error) {
	for start := time.Now(); ; {
		conns, err := dialAll(filepath.Join(m.stateDir, socketFolder))
		switch {
		case errors.Is(err, os.ErrPermission):
			return nil, fmt.Errorf("%w; run this as gw's user", err)
		case err != nil:
			return nil, err
		case len(conns) == 0:
			return nil, fmt.Errorf("no gateway with a signal route runs on %s; name the state_dir of one on this machine, and reload it if that folder was deleted", m.stateDir)
		case len(conns) == 1:
			return conns[0], nil
		}
		closeAll(conns)
		if time.Since(start) > min(upgradeWait, m.Patience) {
			return nil, fmt.Errorf("%d gateways run on %s; give each its own state_dir", len(conns), m.stateDir)
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}
