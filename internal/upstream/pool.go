// Package upstream runs one configured pool. It joins discovery, probes, the
// health pool and each endpoint's connections, and holds the one retry loop.
// What a request says, and what its client is told, is for the gateway.
package upstream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/upstream/discovery"
	"github.com/gw/gw/internal/upstream/retry"
	"github.com/gw/gw/pool"
)

// Pool is a running pool. It outlives reloads, and is safe for concurrent use.
type Pool struct {
	name     string
	log      *zerolog.Logger // the gateway's; see logAt
	health   *pool.Pool[*endpoint]
	view     atomic.Pointer[view] // replaced under mu
	waitRoom atomic.Int64
	budget   retry.Budget
	denied   atomic.Uint64
	suspects suspects

	ctx     context.Context // ends at Close, and every goroutine with it
	stop    context.CancelFunc
	running sync.WaitGroup
	changed chan struct{} // tells maintain that an endpoint changed state

	mu         sync.Mutex                   // guards the rest
	watches    map[discovery.Name]*dnsWatch // nil before the first
	nonMembers map[string]*nonMember        // by origin; nil before the first
	removed    []removedEndpoint
	joined     bool
	maintained bool
	excess     bool // the names have more addresses than a pool holds
}

// view is what requests read with no lock. It never changes once published.
type view struct {
	*Settings
	members map[string]*endpoint  // by id
	bound   map[Binding]*endpoint // nil without affinity
	// aliases has each host:port that names members, resolved or as written.
	aliases []alias
	// origins is their index. It is made when first asked for, which in most pools is never.
	origins atomic.Pointer[map[string][]*endpoint]
	// resolving is set while the first look-up of a name runs.
	resolving bool
	replaced  chan struct{} // closed when a newer view is published
}

// alias is a host:port, with a member that it names or nil.
type alias struct {
	origin string
	member *endpoint
}

// New starts discovery and probes, and waits for neither.
func New(name string, s *Settings, log *zerolog.Logger) *Pool {
	p := &Pool{
		name:    name,
		log:     log,
		changed: make(chan struct{}, 1),
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.health, _ = pool.New[*endpoint](pool.Options{AllowEmpty: true}, nil) // defaults cannot be refused
	p.view.Store(&view{Settings: s, replaced: make(chan struct{})})
	p.waitRoom.Store(int64(s.cfg.Transport.PoolWaiters))
	p.Apply(s)
	return p
}

// Apply puts new settings in force. Endpoints that stay keep their health,
// latency and counters, and their connections unless those would now be made
// differently. Removed ones finish their commands.
func (p *Pool) Apply(s *Settings) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return
	}
	old, c := p.view.Load().Settings, &s.cfg
	if err := p.health.Configure(pool.Options{
		Balance:    c.Balance,
		AllowEmpty: true, // discovery decides that, name by name
		EjectAfter: c.Ejection.Failures, EjectTime: c.Ejection.Time, MaxEjectTime: c.Ejection.MaxTime,
		SlowStart:   c.Ejection.SlowStart,
		ExpireStart: c.FailCount.ExpireStart, ExpireInterval: c.FailCount.ExpireInterval,
		Decay: c.P2C.Decay, FailurePenalty: c.P2C.FailurePenalty, ForcePick: c.P2C.ForcePick,
		HealthyAbove: c.P2C.HealthyAbove, Draws: c.P2C.Draws,
		OnChange: p.stateChanged,
	}); err != nil {
		p.logAt(zerolog.ErrorLevel).Err(err).Msg("pool keeps its earlier balancing")
	}
	p.waitRoom.Add(int64(c.Transport.PoolWaiters - old.cfg.Transport.PoolWaiters))
	if scheme := s.nonMemberScheme(); scheme != old.nonMemberScheme() || !old.sameConnections(s, scheme) {
		p.dropNonMembers(func(*nonMember) bool { return true })
	}
	p.follow(s)
	p.rebuild(s)
	p.notify()
}

// Close stops probes and discovery and waits for them. Commands in flight
// finish, retries included, and keep no connection. It may be repeated.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop()
	for _, e := range p.view.Load().members {
		e.client.Load().conns.Close()
	}
	p.dropNonMembers(func(*nonMember) bool { return true })
	p.mu.Unlock()
	p.running.Wait()
}

// Config returns the config in force, which must not be changed.
func (p *Pool) Config() *config.Pool { return &p.view.Load().cfg }

// logAt begins a line about the pool. A logger of its own would take half a kilobyte.
func (p *Pool) logAt(level zerolog.Level) *zerolog.Event {
	return p.log.WithLevel(level).Str("pool", p.name)
}

// stateChanged may run under p.mu.
func (p *Pool) stateChanged(id string, state pool.State, cause string) {
	level := zerolog.InfoLevel
	if state == pool.Ejected || state == pool.Down {
		level = zerolog.WarnLevel
	}
	if e := p.view.Load().members[id]; e != nil && state == pool.Ejected {
		cause = e.withLastFailure(cause)
	}
	p.logAt(level).Str("endpoint", id).Stringer("state", state).Str("cause", cause).Msg("endpoint changed state")
	p.notify()
}

func (p *Pool) notify() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// startMaintaining is for the first name or non-member. A pool with neither has no chores, and no goroutine. p.mu is held.
func (p *Pool) startMaintaining() {
	if !p.maintained {
		p.maintained = true
		p.running.Go(p.maintain)
	}
}

// maintain does the chores that no request should wait for, until Close or until there are none.
func (p *Pool) maintain() {
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.changed:
		case <-time.After(max(p.Config().Transport.PoolIdle, 10*time.Millisecond)):
		}
		p.mu.Lock()
		s := p.view.Load().Settings
		if p.ctx.Err() == nil && p.hasStandbys() {
			p.rebuild(s)
		}
		p.dropNonMembers(func(n *nonMember) bool { return time.Since(n.used) >= s.cfg.Transport.PoolIdle })
		// The chores cost as much as the pool is large, so its changes must share them.
		pause := time.Duration(p.Size()) * 20 * time.Microsecond
		hasChores := len(p.watches)+len(p.nonMembers) > 0
		p.maintained = hasChores
		p.mu.Unlock()
		if !hasChores {
			return
		}
		select {
		case <-p.ctx.Done():
		case <-time.After(pause):
		}
	}
}
