// Package queue queues the signals of one route, sends them in batches and
// accounts for each: every accepted signal ends delivered or dropped, once.
// Stored signals live in a spool, and the queue holds only the next few of them.
// It knows nothing of connections, statuses or encodings: a sink gives a verdict for each signal.
package queue

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/signal/deadletter"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/signal/sink"
	"github.com/gw/gw/internal/signal/spool"
)

// Settings are what a reload may change.
type Settings struct {
	Signal config.Signal // validated, with its defaults and MaxBatchBytes set
	Sink   sink.Sink
	// Budget counts the memory of all routes, or is nil. Only New reads it.
	Budget *budget.Budget
	// Receiver names where the sink sends. A change ends the waits that the last one caused.
	Receiver   string
	DeadLetter *deadletter.File // or nil

	// Spool is needed under ack: stored. The queue starts the first one that it
	// gets, and sends its signals under any ack. The caller closes it after Close.
	Spool *spool.Spool
	// StoredLetters takes the dead letters of the spool's signals.
	StoredLetters *deadletter.File
	// KeepStoredFrom, if set, is when the spool's signals are no longer sent
	// but left for another process or a later config.
	KeepStoredFrom time.Time

	key intake.Pointer
}

// Queue holds the signals of one route. It is safe for concurrent use. Its
// unexported functions are called with the lock held, unless they take it.
type Queue struct {
	route  string
	onDrop func(Drop)
	epoch  time.Time // moments are durations since it, which are small and monotonic

	rejected  [numRejections]atomic.Uint64
	batchSize *status.Recorder
	wait      *status.Recorder

	log zerolog.Logger
	// These each write one line a minute, about a state that lasts.
	fullLog, sinkLog, letterLog, parkLog, readLog zerolog.Logger

	workers     sync.WaitGroup // the sweeper, the loader and the senders
	wakeSweep   chan struct{}
	drained     context.Context // ends when the queue is idle after Close began
	markDrained context.CancelFunc
	running     context.Context // ends when Close gives up
	stop        context.CancelFunc
	stopOnce    sync.Once

	// These change under the lock, and a stored signal reads them without it.
	settings atomic.Pointer[Settings] // replaced, never changed
	closing  atomic.Bool

	mu                  sync.Mutex // guards the rest, and every origin and sender
	stopped             bool       // running has ended
	origins             map[string]*originQueue
	senders             map[*sender]struct{}
	idleSenders         []*sender // the most recent last
	extraSenders        int       // those at work beyond each origin's first
	store               store
	budget              *budget.Budget
	account             budget.Account
	counted             int           // in the account
	reserved            int64         // bytes promised to requests
	bodyBytes           int64         // of the batches being sent
	nextID              uint64        // for signals that are not stored
	nextNumber          int64         // for those too
	attempts            uint64        // begun so far, which orders them
	nextTurn, nextTrial time.Duration // when a request that is likely to fail may next go
	ledger              ledger
	letters             letters
	backlog             backlog
	sinkRecord          sinkRecord
	sinkTakes           bool   // it took signals in the last attempt that was delivered or retried
	droppedEarly        uint64 // before Close began
}

// New starts a queue, which runs until Close. onDrop, if not nil, hears of
// each dropped signal; it is called from many goroutines and delays delivery
// for as long as it takes.
func New(route string, s Settings, log zerolog.Logger, onDrop func(Drop)) *Queue {
	q := &Queue{
		route:      route,
		log:        log.With().Str("route", route).Logger(),
		onDrop:     onDrop,
		epoch:      time.Now(),
		batchSize:  status.NewRecorder(1, 1, 2, 4, 8, 16, 32, 64, 128, 256, 1024, 4096, 16384),
		wait:       status.NewDurationRecorder(),
		wakeSweep:  make(chan struct{}, 1),
		budget:     s.Budget,
		nextNumber: math.MinInt64,
		origins:    map[string]*originQueue{},
		senders:    map[*sender]struct{}{},
		nextID:     rand.Uint64(),
	}
	for _, sampled := range []*zerolog.Logger{&q.fullLog, &q.sinkLog, &q.letterLog, &q.parkLog, &q.readLog} {
		*sampled = q.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	}
	q.drained, q.markDrained = context.WithCancel(context.Background())
	q.running, q.stop = context.WithCancel(context.Background())
	q.account.Open(s.Budget, nil)
	q.backlog.wake = make(chan struct{}, 1)
	q.settings.Store(&Settings{})
	q.Apply(s)
	q.workers.Go(q.sweepUntilStopped)
	return q
}

// Apply changes the settings. Queued signals stay, with the deadline, envelope
// and key they have, and their next attempt uses the new sink and limits.
// Calls must not overlap.
func (q *Queue) Apply(s Settings) {
	s.key = intake.ParsePointer(s.Signal.Key)
	q.attach(&s)

	q.mu.Lock()
	defer q.mu.Unlock()
	old := q.settings.Swap(&s)
	if b := &q.backlog; b.sending == nil || b.sending.Err() != nil {
		b.sending, b.cancelSending = context.WithCancel(q.running)
	}
	if s.Receiver != old.Receiver {
		q.endWaits()
	}
	if s.Signal.Key != old.Signal.Key || q.backlog.keeping {
		q.rewind()
	}
	q.noteKeeping()
	q.endLingering()
	for _, o := range q.origins {
		o.learned = learned{} // the sink may be another now
		o.parking.nextRound, o.parking.wait = 0, firstRoundWait/2
		o.placeFree.Broadcast()
		o.wakeSender()
	}
}

// endWaits wakes the senders that are in a backoff.
func (q *Queue) endWaits() {
	for s := range q.senders {
		if s.lane != nil {
			s.skipWait = true
			notify(s.wake)
		}
	}
}

func (q *Queue) config() *config.Signal { return &q.settings.Load().Signal }

// Idle reports whether Close would have nothing to wait for.
func (q *Queue) Idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.idle()
}

func (q *Queue) idle() bool {
	b := &q.backlog
	// Parked signals that are stored would keep a drain waiting for nothing.
	return q.ledger.pending == uint64(b.parked()) || b.keeping && b.loaded == 0 && q.ledger.pending == b.pending
}

// Close refuses new signals, sends what is queued until ctx ends, and drops the rest as
// closed, but for stored signals, which stay in the spool. It returns how many were dropped,
// for any reason, since the first call began. Of several calls, the first ctx to end decides.
func (q *Queue) Close(ctx context.Context) (dropped uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closing.Swap(true) {
		q.droppedEarly = q.ledger.allDropped()
		q.noteDrained()
		q.endLingering()
		for _, o := range q.origins {
			o.wakeSender()
		}
	}
	q.unlocked(func() {
		select {
		case <-q.drained.Done():
		case <-ctx.Done():
		}
		q.stopOnce.Do(q.giveUp)
	})
	return q.ledger.allDropped() - q.droppedEarly
}

// stuckSenderWait is how long a close waits for senders that it has cancelled.
const stuckSenderWait = 500 * time.Millisecond

func (q *Queue) giveUp() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	q.stop()
	var left list
	for _, o := range q.origins {
		o.remove(&left, everySignal)
		o.dueTimer.Stop()
		o.placeFree.Broadcast()
	}

	// The senders hold the older signals and drop them first, so that a replay
	// keeps the order. One that is stuck must not keep the rest from the disk.
	ended := make(chan struct{})
	go func() {
		q.workers.Wait()
		close(ended)
	}()
	q.await(ended, stuckSenderWait)
	q.drop(left, closed, nil)
	q.await(ended, never)
	q.flushLetters()

	clear(q.origins)
	q.store.shrinkTo(0)
	q.account.Close()
}

func (q *Queue) noteDrained() {
	if q.closing.Load() && q.idle() {
		q.markDrained()
	}
}

func (q *Queue) now() time.Duration { return time.Since(q.epoch) }
