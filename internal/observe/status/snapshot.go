// Package status is the state of a gateway at one moment, as plain values.
// Metrics, health, the status page and gw status are all drawn from it.
package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gw/gw/internal/budget"
)

// Snapshot is the whole gateway. Lists are sorted by name.
type Snapshot struct {
	Time     time.Time `json:"time"`
	Started  time.Time `json:"started"`
	Version  string    `json:"version"`
	Serving  bool      `json:"serving"` // false before the listeners open and from the start of a drain
	Draining bool      `json:"draining"`

	Inflight           int64  `json:"inflight"` // commands
	Upgrades           int64  `json:"upgrades"` // open, and no longer in flight
	MaxInflight        int64  `json:"max_inflight"`
	Connections        int64  `json:"connections"`
	RefusedConnections uint64 `json:"refused_connections"`
	LogLinesDropped    uint64 `json:"log_lines_dropped"`

	Resources    Resources    `json:"resources"`
	SpansDropped SpansDropped `json:"spans_dropped,omitzero"`

	Reload  Reload   `json:"reload"`
	Upgrade Upgrade  `json:"upgrade"`
	Routes  []Route  `json:"routes"`
	Pools   []Pool   `json:"pools"`
	Queues  []Queue  `json:"queues"`
	Waits   []Wait   `json:"waits,omitempty"`
	KeySets []KeySet `json:"key_sets,omitempty"`
	Tunnels []Tunnel `json:"tunnels,omitempty"`
	Store   *Store   `json:"store,omitempty"`
	Orphans []Orphan `json:"orphans,omitempty"`

	// Samples are the metrics that actions report by themselves, in any order.
	Samples []Sample `json:"samples,omitempty"`

	// ReplayFolder is where gw replay --into reaches this gateway, or empty if it cannot.
	ReplayFolder string `json:"replay_folder,omitempty"`

	TLSListeners []TLSListener `json:"tls_listeners,omitempty"`
}

// Resources is the memory for request bodies, and the file descriptors.
type Resources struct {
	BufferBytes    int64  `json:"buffer_bytes"`
	MaxBufferBytes int64  `json:"max_buffer_bytes"`
	BufferEvicted  uint64 `json:"buffer_evicted"` // stalled uploads that got 408
	BufferRefused  uint64 `json:"buffer_refused"` // requests that got 503

	Memory [budget.NumShares]MemoryShare `json:"memory"`

	MaxDescriptors       int64  `json:"max_descriptors"`
	ReservedDescriptors  int64  `json:"reserved_descriptors"`
	DescriptorShortages  uint64 `json:"descriptor_shortages"`
	ReclaimedConnections uint64 `json:"reclaimed_connections"`
}

// MemoryShare is one share of the memory budget.
type MemoryShare struct {
	Name string `json:"name"`
	budget.Usage
}

// Reload is the record of config reloads.
type Reload struct {
	OK     uint64    `json:"ok"`
	Failed uint64    `json:"failed"`
	Last   time.Time `json:"last,omitzero"`
	Error  string    `json:"error,omitempty"` // of the last one
	// LastFailure is the error of the last one that failed, even if another has followed.
	LastFailure string `json:"-"`
	// Running is when a reload that has not ended began.
	Running time.Time `json:"running,omitzero"`
	// Handover is when the oldest state that is still draining was replaced.
	Handover time.Time `json:"handover,omitzero"`
}

// Upgrade is the record of changes to a new binary.
type Upgrade struct {
	// Failed counts the upgrades after which this process served on.
	Failed   uint64    `json:"failed"`
	FailedAt time.Time `json:"failed_at,omitzero"` // of the last one
	Error    string    `json:"error,omitempty"`
	// Former is the process that this one took over from.
	Former *Former `json:"former,omitempty"`
}

// Former is what a replaced process has told of its drain.
type Former struct {
	Dropped map[string]map[string]uint64 `json:"dropped,omitempty"` // signals, by route and reason
	Pending map[string]uint64            `json:"pending,omitempty"` // signals in its memory, by route
	Error   string                       `json:"error,omitempty"`   // what the drain cut off or dropped
	Ended   time.Time                    `json:"ended,omitzero"`    // zero while it drains
}

// Route is the traffic of one route to one pool. A route with a split has one
// for each pool; requests that match no route have an empty Name.
type Route struct {
	Name     string            `json:"name"`
	Pool     string            `json:"pool"`
	Codes    map[int]uint64    `json:"codes"`    // requests by status
	Outcomes map[string]uint64 `json:"outcomes"` // requests by how they ended
	Duration Histogram         `json:"duration"` // seconds
	Overhead Histogram         `json:"-"`        // seconds that gw added to commands

	Failures     []Failure `json:"failures,omitempty"`
	Errors       uint64    `json:"errors"`        // failures of gw or an endpoint
	ClientErrors uint64    `json:"client_errors"` // the other failures, such as a 4xx
}

// Requests counts all that have finished.
func (r *Route) Requests() uint64 { return Sum(r.Codes) }

// Pool is a pool with its endpoints.
type Pool struct {
	Name     string `json:"name"`
	Balance  string `json:"balance"`
	Required bool   `json:"required"`
	// Joining is set until the pool is first resolved and, with a probe, probed.
	Joining        bool   `json:"joining"`
	DiscoveryError string `json:"discovery_error,omitempty"` // of the last look-up
	// Handover is when the oldest endpoint that still has commands was removed.
	Handover      time.Time  `json:"handover,omitzero"`
	RetriesDenied uint64     `json:"retries_denied"` // by the budget
	Endpoints     []Endpoint `json:"endpoints"`
	// Removed are no longer members, and still have commands.
	Removed []Endpoint `json:"removed,omitempty"`
}

// The states of an endpoint.
const (
	Active  = "active"
	Warming = "warming" // readmitted, in its slow start
	Ejected = "ejected" // out after failures, or on trial
	Down    = "down"    // out by its probe
	Removed = "removed" // only in Pool.Removed
)

// The symptoms of an endpoint that does harm without failing.
const (
	Stuck      = "stuck"      // it holds commands and does not respond
	Slow       = "slow"       // against the rest of its pool
	Overloaded = "overloaded" // its commands are a standing queue, and some are shed
)

// Endpoint is one member of a pool.
type Endpoint struct {
	Address string `json:"address"`
	Weight  int    `json:"weight"`
	State   string `json:"state"`
	Drain   bool   `json:"drain,omitempty"`
	Backup  bool   `json:"backup,omitempty"`
	// Health is UP, DEGRADED or DOWN, by its calls and probes.
	Health  string `json:"health"`
	Reason  string `json:"reason,omitempty"` // why it is not active or not UP
	Symptom string `json:"symptom,omitempty"`
	// Since is when State, Health or Symptom last changed.
	Since       time.Time `json:"since,omitzero"`
	LastFailure time.Time `json:"last_failure,omitzero"` // of a call or a probe

	Inflight    int64   `json:"inflight"`
	Latency     float64 `json:"latency"` // the picker's average, in seconds
	FailCount   int     `json:"fail_count"`
	Connections int     `json:"connections"`
	Attempts    uint64  `json:"attempts"` // ended, however they did
	Failures    uint64  `json:"failures"`
	Retries     uint64  `json:"retries"` // attempts here that were followed by another
	Hedges      uint64  `json:"hedges"`  // attempts here that got a second one beside them
	Shed        uint64  `json:"shed"`    // attempts that gw refused in the line for a connection
	Ejections   uint64  `json:"ejections"`
}

// DatedReason is Reason, with the age of the failure that it ends with.
func (e *Endpoint) DatedReason(now time.Time) string {
	if e.LastFailure.IsZero() || !strings.Contains(e.Reason, "last failure") {
		return e.Reason
	}
	return e.Reason + ", " + now.Sub(e.LastFailure).Round(time.Second).String() + " ago"
}

// Queue is the signals of one route. Accepted = Delivered + Dropped + Pending.
type Queue struct {
	Route     string            `json:"route"`
	Accepted  uint64            `json:"accepted"`
	Delivered uint64            `json:"delivered"`
	Pending   uint64            `json:"pending"`
	Dropped   map[string]uint64 `json:"dropped"`   // by reason, each reason present
	Rejected  map[string]uint64 `json:"rejected"`  // by reason, each reason present
	Retrying  uint64            `json:"retrying"`  // pending signals that await a retry
	Parked    uint64            `json:"parked"`    // pending signals that the sink fails while it takes others
	Lingering uint64            `json:"lingering"` // pending signals that wait on disk for their batch to fill
	Retries   uint64            `json:"retries"`   // batches sent again
	Bytes     int64             `json:"bytes"`
	Origins   int               `json:"origins"`

	OldestAge     float64 `json:"oldest_age"`            // seconds since the oldest pending signal was accepted
	SpoolBytes    int64   `json:"spool_bytes"`           // of the segments that hold a pending signal
	SpoolMaxBytes int64   `json:"spool_max_bytes"`       // at which signals get 429; 0 with no spool
	SendingAge    float64 `json:"sending_age"`           // seconds that the oldest batch under way has waited for the sink
	Paused        bool    `json:"paused,omitempty"`      // the former process of an upgrade still has the spool
	SpoolError    string  `json:"spool_error,omitempty"` // of the last write, if it failed

	SinkFailure SinkFailure `json:"sink_failure,omitzero"`
	ParkedCause string      `json:"parked_cause,omitempty"` // such as "answered 500"
	DropCause   string      `json:"drop_cause,omitempty"`   // the same, for the last dropped signal

	DeadLetterFile   string `json:"dead_letter_file,omitempty"`
	DeadLettered     uint64 `json:"dead_lettered"`
	DeadLetterErrors uint64 `json:"dead_letter_errors"` // dropped signals that could not be written
	DeadLetterError  string `json:"dead_letter_error,omitempty"`

	BatchSize Histogram `json:"batch_size"`
	Wait      Histogram `json:"wait"` // seconds from acceptance to delivery
}

// SpoolUse is the spool's size against its limit, or "" with no spool.
func (q *Queue) SpoolUse() string {
	if q.SpoolMaxBytes <= 0 {
		return ""
	}
	return fmt.Sprintf("%s of %s (%d%%)", humanize.IBytes(uint64(q.SpoolBytes)), humanize.IBytes(uint64(q.SpoolMaxBytes)), 100*q.SpoolBytes/q.SpoolMaxBytes)
}

// Orphan is the spool of a route that the config no longer has.
type Orphan struct {
	Route   string `json:"route"`
	Path    string `json:"path"`
	Signals int64  `json:"signals"`
	Bytes   int64  `json:"bytes"`
}

// Sum adds up counts, such as a route's Codes or a queue's Dropped.
func Sum[K comparable](counts map[K]uint64) (n uint64) {
	for _, count := range counts {
		n += count
	}
	return n
}

// DroppedInAll counts the dropped signals, whatever the reason.
func (q *Queue) DroppedInAll() uint64 { return Sum(q.Dropped) }
