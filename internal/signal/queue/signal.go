package queue

import (
	"math"
	"time"

	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/signal/sink"
)

const (
	// never is later than any moment.
	never = time.Duration(math.MaxInt64)
	// noTTL is the ttl of a signal that has none: 73 years, which leaves room to add.
	noTTL = never / 4
)

// signal is one accepted signal. It has one owner at a time: its origin, a
// sender, the dead letters, or the store.
type signal struct {
	next     *signal
	data     []byte       // as it is sent, envelope included
	origin   *originQueue // nil while the store has it
	receipt  *Receipt
	drop     *dropping // set once it is dropped
	accepted time.Duration
	received int64 // the same in Unix nanoseconds, which no restart changes
	deadline time.Duration
	number   int64  // rises with each signal; in the spool if it is above 0
	id       uint64 // tells it from other signals with the same bytes
	start    int32  // of the signal inside its envelope
	failures int32  // attempts that it has used up
	idLen    uint16 // of the sender's id, which follows data in its array
	lane     uint8  // by laneOf, or 0
	parked   bool
}

// overhead is the memory of a signal apart from its data.
const overhead = 112

func (s *signal) stored() bool { return s.number > 0 }

func everySignal(*signal) bool { return true }

// isBefore compares numbers, unless only one of the signals is stored.
func (s *signal) isBefore(other *signal) bool {
	if s.stored() != other.stored() {
		return s.accepted < other.accepted
	}
	return s.number < other.number
}

func (s *signal) countFailure() { s.failures = min(s.failures+1, math.MaxInt32-1) }

// senderID returns the id that the signal's sender gave it, or nothing.
func (s *signal) senderID() []byte { return s.data[len(s.data):s.size()] }

// size is what the signal may add to a batch, but for the sink's framing.
func (s *signal) size() int { return len(s.data) + int(s.idLen) }

// lendTo sets the fields one by one, which costs far less than copying a whole sink.Signal.
func (s *signal) lendTo(to *sink.Signal) {
	_, to.Inner = s.unwrap()
	to.Data, to.ID, to.Serial, to.Received = s.data, s.senderID(), s.id, s.received
	if s.idLen == 0 && s.start > 0 {
		to.ID = intake.Unquote(envelopeID(s.data[:s.start]))
	}
}

func (s *signal) cost() int64 { return int64(cap(s.data)) + overhead }

// costOf is what a signal of n bytes counts against queue_bytes.
func costOf(n int) int64 {
	_, size := classOf(n)
	return int64(size) + overhead
}
