// Package store keeps what replicas share in Valkey or Redis: idempotency keys
// and rate limits. Each step is one script on one record, and so is atomic, in a
// cluster too. Times are the server's, so the replicas' clocks need not agree.
// What a key or a client is, and what a stored response says, is left to its users.
package store

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/valkey-io/valkey-go"
	"golang.org/x/sync/singleflight"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/observe/status"
)

const (
	// Timeout bounds a connection attempt, and each round trip.
	Timeout = 2 * time.Second

	checkInterval  = time.Second
	reconnectDelay = 250 * time.Millisecond
)

// Store is a connection that is made again whenever it fails. It is safe for concurrent use.
type Store struct {
	options valkey.ClientOption
	log     zerolog.Logger

	link      atomic.Pointer[link]
	tried     chan struct{} // closed once link is set
	suspect   chan struct{} // asks for a check at once
	transfers chan struct{} // has an element for each large step under way
	stop      context.CancelFunc
	stopped   chan struct{}
	left      atomic.Bool // no config in force names it
	holdsKeys atomic.Bool // the config has a route with idempotency

	roundTrips, failures, replays atomic.Uint64

	fetches singleflight.Group
	memory  budget.Account // of the endings that wait to be written

	mu       sync.Mutex
	claims   map[*claim]struct{} // until their endings are written
	voids    int                 // among claims
	watches  map[string]*watch   // by record name
	findings findings
}

// link is a client, or why there is none.
type link struct {
	client valkey.Client
	fault  string
}

// open returns at once, and connects in the background until close.
func open(options valkey.ClientOption, log zerolog.Logger, memory *budget.Budget, holdsKeys bool) *Store {
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{
		options: options, log: log.With().Str("store", options.InitAddress[0]).Logger(),
		tried: make(chan struct{}), suspect: make(chan struct{}, 1), transfers: make(chan struct{}, maxTransfers),
		stop: stop, stopped: make(chan struct{}),
		claims: map[*claim]struct{}{}, watches: map[string]*watch{},
	}
	s.memory.Open(memory, nil)
	s.holdsKeys.Store(holdsKeys)
	go s.keepConnected(ctx)
	return s
}

func (s *Store) keepConnected(ctx context.Context) {
	defer close(s.stopped)
	var nodes []string // of a cluster, since the one that the URL names may be the one that failed
	for ctx.Err() == nil {
		options := s.options
		options.InitAddress = slices.Concat(s.options.InitAddress, nodes)
		client, err := valkey.NewClient(options)
		if err == nil {
			err = s.serve(ctx, client)
			if client.Mode() == valkey.ClientModeCluster {
				nodes = slices.Collect(maps.Keys(client.Nodes()))
			}
		}
		s.setLink(&link{fault: s.withoutPassword(err)}, ctx.Err() == nil)
		if client != nil {
			client.Close()
		}
		sleep(ctx, reconnectDelay)
	}
}

// serve returns when the connection has failed a check, or ctx has ended.
func (s *Store) serve(ctx context.Context, client valkey.Client) error {
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	for first := true; ; first = false {
		if err := s.check(ctx, client); err != nil {
			return err
		}
		// Before new requests come, which would take these keys for lost.
		s.writeEndings(ctx, client, s.renewLeases(ctx, client))
		if first {
			helpers.Go(func() { s.listen(ctx, client) })
			helpers.Go(func() { s.watchEviction(ctx, client) })
			s.setLink(&link{client: client}, true)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.suspect:
		case <-time.After(checkInterval):
		}
	}
}

func (s *Store) setLink(l *link, logged bool) {
	old := s.link.Swap(l)
	if old == nil {
		close(s.tried)
	}
	switch {
	case !logged:
	case l.client != nil:
		s.log.Info().Msg("store connected")
	case old == nil || old.client != nil:
		s.log.Warn().Str("error", l.fault).Msg("store away")
	}
}

// withoutPassword is for a server that repeats a command which it does not know, such as AUTH.
func (s *Store) withoutPassword(err error) string {
	text, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	for _, password := range []string{s.options.Password, s.options.Sentinel.Password} {
		if password != "" {
			text = strings.ReplaceAll(text, password, "(hidden)")
		}
	}
	return text
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// idle reports whether a drain may end.
func (s *Store) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.claims { // a claim follows the first link
		if c.holdsDrain(s.link.Load().client != nil) {
			return false
		}
	}
	return len(s.watches) == 0
}

func (s *Store) close() {
	s.stop()
	<-s.stopped
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.claims) - s.voids; n > 0 {
		s.log.Warn().Int("keys", n).Msg("the ends of keyed commands were not stored; their repeats get 502")
	}
	s.memory.Close()
}

func (s *Store) report(into *status.Snapshot) {
	if s.left.Load() && into.Store != nil {
		return
	}
	state := &status.Store{Address: s.options.InitAddress[0], RoundTrips: s.roundTrips.Load(), Failures: s.failures.Load(), Replays: s.replays.Load()}
	if l := s.link.Load(); l != nil {
		state.Up, state.Error = l.client != nil, l.fault
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.claims {
		if c.unwritten == nil {
			state.Running++
		} else {
			state.Unwritten++
		}
	}
	if state.Up {
		state.ShardError, state.Eviction, state.EvictionUnknown = s.findings.shardError, s.findings.eviction, s.findings.evictionUnknown
	}
	into.Store = state
}
