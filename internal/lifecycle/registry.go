package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/observe/status"
)

// releasePoll is how often a release looks whether the last user or signal has
// left. Polling keeps the request's side to one atomic add.
const releasePoll = 10 * time.Millisecond

// Registry holds the parts that run. Calls of Install and Retire must not overlap.
type Registry struct {
	// deadline, once done, ends every wait for users and backlogs.
	deadline context.Context
	// handover is held while a part changes hands or closes, so that none is
	// opened while the one before it still closes.
	handover sync.RWMutex
	releases sync.WaitGroup

	mu       sync.Mutex
	running  map[key]*entry
	users    *atomic.Int64 // of the set in force
	retiring []*retired    // oldest first
	installs int
}

// entry is a part that runs. Registry.mu guards it.
type entry struct {
	declaration
	leaving *retired // nil while the config in force declares the part
	keptAt  int      // the last of installs whose set has kept it
}

// retired is what one reload, or the drain, left without a config.
type retired struct {
	entries []*entry
	users   *atomic.Int64
	since   time.Time
}

// NewRegistry returns a registry in which nothing runs.
func NewRegistry(deadline context.Context) *Registry {
	return &Registry{deadline: deadline, running: map[key]*entry{}}
}

// Install puts a set in force, and retires the parts that it does not declare.
// After an error nothing has changed.
func (r *Registry) Install(s *Set) error {
	r.handover.Lock()
	defer r.handover.Unlock()
	r.markKept(s.kept)
	owners, err := r.open(s)
	if err != nil {
		return err
	}
	for _, d := range s.declared {
		if owner := r.ownerOf(d.key(), owners); owner != d {
			d.takeOver(owner)
		}
		d.use()
	}
	s.loaded, s.kept = nil, nil
	s.declared = nil // a Use may hold a whole config
	r.replace(owners, s.Users)
	return nil
}

// Retire leaves every part without a config, and returns when all have closed.
func (r *Registry) Retire() {
	r.handover.Lock()
	r.markKept(nil)
	r.replace(nil, nil)
	r.handover.Unlock()
	r.releases.Wait()
}

// open gives each part of s its value, and returns the declarations that have Open.
func (r *Registry) open(s *Set) (owners map[key]declaration, err error) {
	owners = map[key]declaration{}
	var opened, prepared []declaration
	for _, d := range s.declared {
		if !d.opens() || owners[d.key()] != nil {
			continue
		}
		owners[d.key()] = d
		if running := r.find(d.key()); running != nil {
			d.takeOver(running)
			continue
		}
		if err = d.open(); err != nil {
			break
		}
		opened = append(opened, d)
	}
	for _, d := range s.declared {
		if err == nil && r.ownerOf(d.key(), owners) == nil {
			err = fmt.Errorf("nothing opens the %v named %q", d.key().kind, d.key().name)
		}
		if err == nil && owners[d.key()] == d {
			err = d.prepare()
			if err == nil {
				prepared = append(prepared, d)
			}
		}
	}
	if err != nil {
		for _, d := range slices.Backward(prepared) {
			d.unprepare()
		}
		for _, d := range slices.Backward(opened) {
			d.close()
		}
	}
	return owners, err
}

func (r *Registry) find(k key) declaration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.running[k]; e != nil {
		return e.declaration
	}
	return nil
}

func (r *Registry) replace(owners map[key]declaration, users *atomic.Int64) {
	r.mu.Lock()
	old := &retired{users: r.users, since: time.Now()}
	r.users = users
	for k, e := range r.running {
		if e.keptAt != r.installs && owners[k] == nil && e.leaving == nil {
			e.leaving = old
			old.entries = append(old.entries, e)
			if e.final() {
				delete(r.running, k)
			}
		}
	}
	for k, d := range owners {
		if e := r.running[k]; e != nil {
			e.leaving = nil
		}
		r.running[k] = &entry{declaration: d}
	}
	r.mu.Unlock()
	if old.users == nil {
		return // the first install
	}
	for _, e := range old.entries {
		e.leave()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retiring = append(r.retiring, old)
	if len(r.retiring) == 1 {
		r.releases.Go(func() { r.releaseFrom(old) })
	}
}

// releaseFrom goes in order, because the users and backlogs of an older config
// may need a part that only a later reload removed.
func (r *Registry) releaseFrom(old *retired) {
	for old != nil {
		r.await(func() bool { return old.users.Load() == 0 })
		r.closeAll(old, true)
		r.closeAll(old, false)

		r.mu.Lock()
		r.retiring = slices.Delete(r.retiring, 0, 1)
		old = nil
		if len(r.retiring) > 0 {
			old = r.retiring[0]
		}
		r.mu.Unlock()
	}
}

// closeAll closes parts side by side, since each may wait for a disk, a probe or a look-up.
func (r *Registry) closeAll(old *retired, withBacklog bool) {
	var closing sync.WaitGroup
	for _, e := range old.entries {
		if e.hasBacklog() == withBacklog {
			closing.Go(func() { r.closeWhenIdle(e) })
		}
	}
	closing.Wait()
}

func (r *Registry) closeWhenIdle(e *entry) {
	r.await(func() bool { return r.takenBack(e) || e.idle() })
	if e.final() {
		e.close()
		return
	}
	r.handover.RLock()
	defer r.handover.RUnlock()
	if r.takenBack(e) {
		return
	}
	e.close()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.users != nil { // or this is the drain, which is reported to its end
		delete(r.running, e.key())
	}
}

func (r *Registry) takenBack(e *entry) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return e.leaving == nil
}

func (r *Registry) await(done func() bool) {
	for !done() && r.deadline.Err() == nil {
		time.Sleep(releasePoll)
	}
}

// Report has the parts add their state to a snapshot. It waits for no reload.
func (r *Registry) Report(s *status.Snapshot) {
	r.mu.Lock()
	var parts []declaration
	for _, e := range r.running {
		if e.leaving == nil || e.hasBacklog() || r.users == nil {
			parts = append(parts, e.declaration)
		}
	}
	if len(r.retiring) > 0 && r.users != nil {
		s.Reload.Handover = r.retiring[0].since
	}
	r.mu.Unlock()
	for _, part := range parts {
		part.report(s)
	}
}
