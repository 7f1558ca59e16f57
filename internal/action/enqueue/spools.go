package enqueue

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/signal/spool"
)

// spools knows the spools in the state folder: those that routes have open,
// and the orphans, whose routes the config no longer has.
type spools struct {
	runtime *action.Runtime
	once    sync.Once

	mu      sync.Mutex
	open    map[string]*spool.Spool // by path
	orphans map[string]status.Orphan
	// inspected has the time of change of each folder that the last reload found
	// with no route. Only reloads use it.
	inspected map[string]time.Time
}

// spoolsOf returns the gateway's.
func spoolsOf(r *action.Runtime) *spools {
	s := action.Kept[spools](r)
	s.once.Do(func() { s.runtime, s.open, s.orphans = r, map[string]*spool.Spool{}, map[string]status.Orphan{} })
	return s
}

func (s *spools) isOpen(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[path] != nil
}

func (s *spools) openSpool(route, path string) (*spool.Spool, error) {
	opened, err := spool.Open(path, s.runtime.Log.With().Str("route", route).Logger())
	if err != nil {
		return nil, action.StateFault(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[path] = opened
	delete(s.orphans, path)
	return opened, nil
}

func (s *spools) closeSpool(route, path string, closing *spool.Spool) {
	if err := closing.Close(); err != nil {
		s.runtime.Log.Error().Str("route", route).Err(err).Msg("the spool's progress was not saved; the next start repeats some signals")
	}
	s.mu.Lock()
	delete(s.open, path)
	s.mu.Unlock()
	if !s.runtime.Draining.Load() && !spool.RemoveIfEmpty(path) {
		s.noteOrphan(path)
	}
}

// AdoptLeftovers has the signals sent that the new process of a failed upgrade accepted.
func AdoptLeftovers(r *action.Runtime) {
	s := spoolsOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.open {
		open.AdoptLeftovers()
	}
}

// noteOrphan records what a spool that no route has open holds.
func (s *spools) noteOrphan(path string) {
	sum, err := spool.Inspect(path, nil)
	orphan := status.Orphan{Route: filepath.Base(path), Path: path, Signals: sum.Signals, Bytes: sum.Bytes}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil:
		s.runtime.Log.Warn().Err(err).Msg("a spool of no route cannot be read; it is left as it is")
	case sum.Signals == 0 || s.open[path] != nil:
		delete(s.orphans, path)
	case s.orphans[path] != orphan:
		s.orphans[path] = orphan
		s.runtime.Log.Warn().Str("route", orphan.Route).Int64("signals", sum.Signals).Str("spool", path).
			Msg("signals are kept for a route that the config does not have; add the route again, or see gw spool --help")
	}
}

// declareOrphans looks for orphans once the config's own spools are open.
func declareOrphans(b *action.Builder) {
	all, folder := spoolsOf(b.Runtime), spool.Folder(b.StateDir, "")
	lifecycle.Declare(b.Parts, lifecycle.Part[*spools]{
		Name:   "spools",
		Open:   func() (*spools, error) { return all, nil },
		Use:    func(*spools) { all.findOrphans(folder) },
		Report: (*spools).report,
	})
}

// findOrphans reads only the spools that have changed since the last reload.
func (s *spools) findOrphans(folder string) {
	inspected := map[string]time.Time{}
	entries, _ := os.ReadDir(folder) // most gateways have no such folder
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if !entry.IsDir() || s.isOpen(path) {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			continue // it has just been removed
		}
		inspected[path] = info.ModTime()
		if !info.ModTime().Equal(s.inspected[path]) {
			s.noteOrphan(path)
		}
	}
	s.inspected = inspected
}

func (s *spools) report(snapshot *status.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path, orphan := range s.orphans {
		named := slices.ContainsFunc(snapshot.Orphans, func(o status.Orphan) bool { return o.Route == orphan.Route })
		if exists(path) && !named { // the operator may have removed it
			snapshot.Orphans = append(snapshot.Orphans, orphan)
		}
	}
	slices.SortFunc(snapshot.Orphans, func(a, b status.Orphan) int { return strings.Compare(a.Route, b.Route) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
