package admin

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gw/gw/internal/observe/status"
)

// Upgrade joins the admin port to the gw command, which alone knows of changes
// to a new binary. The zero value is ready, and safe for concurrent use.
type Upgrade struct {
	server *Server // set by New

	mu    sync.Mutex
	state status.Upgrade
}

// Readiness returns why /readyz would fail, and whether a pool is still joining.
func (u *Upgrade) Readiness() (joining bool, err error) {
	r, err := u.server.report()
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(r.Pools, func(p status.Pool) bool { return p.Joining }), r.Health.NotReady()
}

// Fail records an upgrade after which this process serves on.
func (u *Upgrade) Fail(cause error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.state.Failed++
	u.state.FailedAt, u.state.Error = time.Now(), cause.Error()
}

// SetFormer records the latest word of the replaced process. Its maps must not change afterwards.
func (u *Upgrade) SetFormer(f status.Former) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.state.Former = &f
}

// PendingInMemory counts, by route, the signals that a new process cannot find in a spool.
func (u *Upgrade) PendingInMemory() map[string]uint64 {
	pending := map[string]uint64{}
	for _, q := range u.server.src.Snapshot().Queues {
		if q.Pending > 0 && q.SpoolBytes == 0 {
			pending[q.Route] = q.Pending
		}
	}
	return pending
}

// addTo counts the former process's drops as this one's too, since nobody
// scrapes that process. They count as accepted, so that the sums still hold.
func (u *Upgrade) addTo(s *status.Snapshot) {
	u.mu.Lock()
	s.Upgrade = u.state
	u.mu.Unlock()
	if s.Upgrade.Former == nil {
		return
	}
	s.Queues = slices.Clone(s.Queues)
	for i := range s.Queues {
		q := &s.Queues[i]
		q.Dropped = maps.Clone(q.Dropped)
		for reason, n := range s.Upgrade.Former.Dropped[q.Route] {
			q.Dropped[reason] += n
			q.Accepted += n
		}
	}
}
