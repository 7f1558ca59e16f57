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
	// remove takes out those of the last letters that the gateway has taken.
	remove(taken []bool) error
	// place names one of the last letters, for a message.
	place(index int) string
	close() error
}

// Into moves the signals of a dead-letter file, or of the spools in a folder, to the
// gateway that runs on stateDir. It fails if any stays behind. Of the options it
// uses Patience, Progress and Route, which here is the route that gets them all.
func Into(ctx context.Context, path, stateDir string, opts Options) (Summary, error) {
	opts.setDefaults()
	m := &mover{stateDir: stateDir, opts: opts, reported: time.Now(), refusals: map[string]bool{}}
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		err = m.moveSpools(ctx, path)
	default:
		err = m.moveFile(ctx, path)
	}
	switch s := m.summary; {
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted; run the command again for the rest")
	case err == nil && s.Refused+s.Damaged > 0:
		err = fmt.Errorf("%s: not taken: %d refused, %d damaged", path, s.Refused, s.Damaged)
	}
	return m.summary, err
}

type mover struct {
	stateDir string
	opts     Options
	summary  Summary
	reported time.Time
	refusals map[string]bool // those that were shown
}

func (m *mover) moveFile(ctx context.Context, path string) error {
	file, err := openFile(ctx, path, m.opts.Progress, &m.summary.Damaged)
	if err != nil {
		return err
	}
	if m.opts.Route != "" {
		routes, err := routesOf(ctx, file.section())
		if err = cmp.Or(err, m.checkRoute(path, routes)); err != nil {
			return errors.Join(err, file.close())
		}
	}
	return m.move(ctx, file)
}

func (m *mover) moveSpools(ctx context.Context, dir string) error {
	paths, err := spool.Find(dir)
	if err != nil {
		return err
	}
	var routes []string
	for _, path := range paths {
		routes = append(routes, filepath.Base(path))
	}
	if err := m.checkRoute(dir, routes); err != nil {
		return err
	}
	defer m.offer(ctx, nil) //nolint:errcheck // it only has the gateway look at its own spools again
	for _, path := range paths {
		from, err := openSpool(path, &m.summary.Damaged)
		if err == nil {
			err = m.move(ctx, from)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkRoute refuses a Route that may have been meant to choose among the source's, as it does for Post.
func (m *mover) checkRoute(path string, routes []string) error {
	if len(routes) > 1 && slices.Contains(routes, m.opts.Route) {
		return fmt.Errorf("%s holds signals of several routes, %q, and --route would give them all to %q; leave it out, and each goes to its own",
			path, routes, m.opts.Route)
	}
	return nil
}

func (m *mover) move(ctx context.Context, from source) (err error) {
	defer func() { err = errors.Join(err, from.close()) }()
	for ctx.Err() == nil {
		letters, err := from.next()
		if err != nil || len(letters) == 0 {
			return err
		}
		for i := range letters {
			letters[i].Route = cmp.Or(m.opts.Route, letters[i].Route)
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
		if len(result.Refusals) > 0 {
			waits, lastProgress = 0, time.Now()
			if err := from.remove(m.note(from, done, result.Refusals)); err != nil {
				return err
			}
		}
		done += len(result.Refusals)
		m.report(result.Busy)
		switch {
		case done == len(letters):
			return nil
		case time.Since(lastProgress) >= m.opts.Patience:
			return fmt.Errorf("%s: %s; run the command again for the rest", from.place(done), result.Busy)
		}
		if err := pause(ctx, backoff.Wait(waits)); err != nil {
			return err
		}
	}
}

// note counts the results of the letters from first on, and shows each kind of refusal once.
func (m *mover) note(from source, first int, refusals []string) (taken []bool) {
	taken = make([]bool, first+len(refusals))
	for i, refusal := range refusals {
		if refusal == "" {
			taken[first+i] = true
			m.summary.Queued++
			continue
		}
		m.summary.Refused++
		if !m.refusals[refusal] && len(m.refusals) < maxNamedRoutes {
			m.refusals[refusal] = true
			fmt.Fprintf(m.opts.Progress, "%s: %s\n", from.place(first+i), refusal)
		}
	}
	return taken
}

func (m *mover) report(busy string) {
	if time.Since(m.reported) < time.Second {
		return
	}
	m.reported = time.Now()
	if busy != "" {
		busy = "; waiting, since " + busy
	}
	fmt.Fprintf(m.opts.Progress, "%d queued%s\n", m.summary.Queued, busy)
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
		if time.Since(start) > min(upgradeWait, m.opts.Patience) {
			return nil, fmt.Errorf("%d gateways run on %s; give each its own state_dir", len(conns), m.stateDir)
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}
