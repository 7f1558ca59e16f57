package statefun

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/internal/statefun"
	"github.com/gw/gw/internal/upstream"
)

// hostPools are the pools that a statefun route makes from {function.name} in
// a host. They outlive reloads.
type hostPools struct {
	log zerolog.Logger

	mu        sync.RWMutex
	route     *functionAction
	endpoints map[string]*statefun.Endpoint // of route, by their functions
	pools     map[string]*hostPool          // by name: the endpoint's pool, "@", the host
	sweeper   *time.Timer
	closed    bool
	closing   sync.WaitGroup
}

type hostPool struct {
	pool      *upstream.Pool
	functions string // of the endpoint it was made from
	function  []byte
	host      []byte
	calls     atomic.Int64 // waiting for a head; raised under mu only
	lastUsed  atomic.Int64
}

func newHostPools(route *functionAction, log zerolog.Logger) *hostPools {
	s := &hostPools{log: log, route: route, pools: map[string]*hostPool{}}
	s.sweeper = time.AfterFunc(route.cfg.IdleTimeout, s.sweep)
	return s
}

func (h *hostPool) leave() {
	h.lastUsed.Store(time.Now().UnixNano())
	h.calls.Add(-1)
}

// enter returns a function's pool, which the caller must leave, or nil if there is no room for it.
func (s *hostPools) enter(prefix string, host []byte, e *statefun.Endpoint, function []byte) *hostPool {
	var space [512]byte
	name := append(append(append(space[:0], prefix...), '@'), host...)
	s.mu.RLock()
	h := s.pools[string(name)]
	if h != nil {
		h.calls.Add(1)
	}
	s.mu.RUnlock()
	if h != nil {
		return h
	}
	return s.create(string(name), host, e, function)
}

func (s *hostPools) create(name string, host []byte, e *statefun.Endpoint, function []byte) *hostPool {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.pools[name]
	if h == nil {
		// A call that began before a reload must not leave later ones a pool of the old module.
		if current := s.endpoint(e.Functions, host, function); current != nil {
			e = current
		}
		settings, err := s.route.settings(e, function)
		if err != nil || s.closed || !s.shrinkTo(s.route.cfg.MaxPools-1) {
			return nil
		}
		h = &hostPool{pool: upstream.New(name, settings, &s.log), host: bytes.Clone(host), functions: e.Functions, function: bytes.Clone(function)}
		s.pools[name] = h
		if len(s.pools) == 1 {
			s.sweeper.Reset(s.route.cfg.IdleTimeout / 4)
		}
	}
	h.calls.Add(1)
	return h
}

// endpoint returns the module's endpoint for functions, if it still gives function that host.
func (s *hostPools) endpoint(functions string, host, function []byte) *statefun.Endpoint {
	if e := s.endpoints[functions]; e != nil && e.PerFunction && bytes.Equal(e.AppendHost(nil, function), host) {
		return e
	}
	return nil
}

// shrinkTo evicts the pools that have idled longest, so that made-up names
// cannot lock real ones out. It reports whether no more than most are left.
func (s *hostPools) shrinkTo(most int) bool {
	for len(s.pools) > most {
		oldest := ""
		for name, h := range s.pools {
			if h.calls.Load() == 0 && (oldest == "" || h.lastUsed.Load() < s.pools[oldest].lastUsed.Load()) {
				oldest = name
			}
		}
		if oldest == "" {
			return false
		}
		s.remove(oldest)
	}
	return true
}

func (s *hostPools) remove(name string) {
	s.closing.Go(s.pools[name].pool.Close)
	delete(s.pools, name)
}

func (s *hostPools) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
}

func (s *hostPools) expire() {
	idle := s.route.cfg.IdleTimeout
	for name, h := range s.pools {
		if h.calls.Load() == 0 && time.Since(time.Unix(0, h.lastUsed.Load())) >= idle {
			s.remove(name)
		}
	}
	if len(s.pools) > 0 {
		s.sweeper.Reset(idle / 4)
	}
}

// apply follows a new module: a pool stays if its endpoint still gives it the same host.
func (s *hostPools) apply(route *functionAction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.route = route
	s.endpoints = map[string]*statefun.Endpoint{}
	for _, e := range route.module.Endpoints {
		s.endpoints[e.Functions] = e
	}
	for name, h := range s.pools {
		if e := s.endpoint(h.functions, h.host, h.function); e != nil {
			if settings, err := route.settings(e, h.function); err == nil {
				h.pool.Apply(settings)
				continue
			}
		}
		s.remove(name)
	}
	s.expire() // idle_timeout and max_pools may have fallen
	s.shrinkTo(route.cfg.MaxPools)
}

func (s *hostPools) all() (pools []*upstream.Pool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, h := range s.pools {
		pools = append(pools, h.pool)
	}
	return pools
}

func (s *hostPools) close() {
	s.mu.Lock()
	s.closed = true
	s.sweeper.Stop()
	for name := range s.pools {
		s.remove(name)
	}
	s.mu.Unlock()
	s.closing.Wait()
}
