// Package budget counts the memory whose size or number a client, an endpoint or
// a store chooses. A gateway has one Budget, cut into shares so that one kind of
// load cannot starve another. Whoever holds such memory has an Account, takes
// before it allocates, and gives back afterwards.
//
// The package only counts. How large the shares are, and what a refusal means to
// a client, is for its users to decide.
package budget

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// Share is one part of a Budget.
type Share uint8

const (
	// Bodies holds request bodies and all that is made of them: limits.buffer_bytes.
	Bodies Share = iota
	// Requests holds what a request costs beside its body: its head, state and buffers.
	Requests
	// Responses holds the responses that gw keeps whole, and the encoders of those that it compresses.
	Responses
	// Queues holds the signals of all routes.
	Queues
	// Connections holds the clients' connections, idle or not.
	Connections

	// NumShares counts them.
	NumShares
)

// Limits are the sizes of the shares, in bytes. 0 is no limit.
type Limits [NumShares]int64

// ErrNoRoom means that others hold all of a share. The errors of Take wrap it.
var ErrNoRoom = errors.New("gw has no memory to spare")

type noRoomError string

func (e noRoomError) Error() string { return string(e) }
func (noRoomError) Unwrap() error   { return ErrNoRoom }

var shares = [NumShares]struct {
	name   string
	noRoom error
}{
	Bodies:      {"bodies", noRoomError("request bodies fill limits.buffer_bytes")},
	Requests:    {"requests", noRoomError("open requests fill their share of gw's memory")},
	Responses:   {"responses", noRoomError("kept responses fill their share of gw's memory")},
	Connections: {"connections", noRoomError("connections fill their share of gw's memory")},
	Queues:      {"queues", noRoomError("queued signals fill their share of gw's memory")},
}

func (s Share) String() string { return shares[s].name }

// NoRoom returns the error that says that s is full.
func (s Share) NoRoom() error { return shares[s].noRoom }

// Budget is safe for concurrent use. The zero value has no limits.
type Budget struct {
	shares [NumShares]share

	mu       sync.Mutex
	watched  map[*Account]struct{} // those that have waited for their client
	stalled  []*Account            // as of rankedAt, so some may have moved on; the slowest first
	rankedAt time.Time
}

type share struct {
	used, max        atomic.Int64
	evicted, refused atomic.Uint64
	waiting          atomic.Int32 // calls that wait for room. While it is 0, Give needs no lock

	// Guarded by Budget.mu.
	leaving int64         // of used, by evicted accounts
	stuck   int64         // of used, by accounts that wait for more
	freed   chan struct{} // nil unless somebody waits
}

// Usage is the state of one share.
type Usage struct {
	Used    int64  `json:"used_bytes"`
	Max     int64  `json:"max_bytes"`
	Evicted uint64 `json:"evicted"` // stalled clients
	Refused uint64 `json:"refused"` // requests or connections
}

// SetLimits resizes the shares. What is held stays, even if it no longer fits.
func (b *Budget) SetLimits(limits Limits) {
	for s, limit := range limits {
		b.shares[s].max.Store(limit)
	}
}

// Usage returns the state of s.
func (b *Budget) Usage(s Share) Usage {
	sh := &b.shares[s]
	return Usage{Used: sh.used.Load(), Max: sh.max.Load(), Evicted: sh.evicted.Load(), Refused: sh.refused.Load()}
}

// CountRefusal records a request that was refused for want of room, other than by Take.
func (b *Budget) CountRefusal(s Share) { b.shares[s].refused.Add(1) }

// tryAdd counts n more bytes if they fit in limit, or if own is all that is used:
// what is larger than its share could otherwise never pass.
func (sh *share) tryAdd(n, limit, own int64) bool {
	for {
		used := sh.used.Load()
		if limit > 0 && used+n > limit && used != own {
			return false
		}
		if sh.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}
