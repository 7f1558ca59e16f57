// Package queue queues the signals of one route, sends them in batches and
// accounts for each: every accepted signal ends delivered or dropped, once.
// Stored signals live in a spool, and the queue holds only the next few of them.
// It knows nothing of connections, statuses or encodings: a sink gives a verdict for each signal.
package queue

import (
	"cmp"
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
	Signal config.Signal // validated, with its defaults set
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

	key   intake.Pointer
	moved chan struct{} // closed when the senders' waits should end
	// storedSending ends the attempts that have only stored signals.
	storedSending context.Context
}

// Queue holds the signals of one route. It is safe for concurrent use.
type Queue struct {
	route  string
	log    zerolog.Logger
	onDrop func(Drop)
	epoch  time.Time // moments are durations since it, which are small and monotonic

	rejected  [numRejections]atomic.Uint64
	batchSize *status.Recorder
	wait      *status.Recorder

	fullLog, sinkLog, letterLog, parkLog, readLog everyMinute

	workers   sync.WaitGroup // the sweeper, the loader and the senders
	wakeSweep chan struct{}
	drained   chan struct{}   // closed when the queue is idle after Close began
	running   context.Context // ends when Close gives up
	stop      context.CancelFunc
	stopOnce  sync.Once

	// These change under the lock, and a stored signal reads them without it.
	settings atomic.Pointer[Settings] // replaced, never changed
	closing  atomic.Bool
	stopped  atomic.Bool // running has ended

	bodyBytes atomic.Int64 // of the batches being sent
	budget    *budget.Budget
	account   budget.Account

	mu                  sync.Mutex // guards the rest, and every queue
	queues              map[string]*originQueue
	senders             map[*sender]struct{}
	store               store
	counted             int           // in the account
	reserved            int64         // bytes promised to requests
	extraSenders        int           // those beyond each queue's first
	nextID              uint64        // for signals that are not stored
	nextNumber          int64         // for those too
	attempts            uint64        // begun so far, which orders them
	nextTurn, nextTrial time.Duration // when a request that is likely to fail may next go
	ledger              ledger
	letters             letters
	backlog             backlog
	sinkTakes           bool // its last word was that it has taken signals
	isDrained           bool
	droppedEarly        [numReasons]uint64 // before Close began
}

// New starts a queue, which runs until Close. onDrop, if not nil, hears of
// each dropped signal; it is called from many goroutines and delays delivery
// for as long as it takes.
func New(route string, s Settings, log zerolog.Logger, onDrop func(Drop)) *Queue {
	o := &Queue{
		route:      route,
		log:        log,
		onDrop:     onDrop,
		epoch:      time.Now(),
		batchSize:  status.NewRecorder(1, 1, 2, 4, 8, 16, 32, 64, 128, 256, 1024, 4096, 16384),
		wait:       status.NewDurationRecorder(),
		wakeSweep:  make(chan struct{}, 1),
		drained:    make(chan struct{}),
		budget:     s.Budget,
		nextNumber: math.MinInt64,
		queues:     map[string]*originQueue{},
		senders:    map[*sender]struct{}{},
		nextID:     rand.Uint64(),
	}
	o.running, o.stop = context.WithCancel(context.Background())
	o.account.Open(s.Budget, nil)
	o.backlog.wake = make(chan struct{}, 1)
	o.settings.Store(&Settings{moved: make(chan struct{})})
	o.Apply(s)
	o.workers.Go(o.sweepUntilStopped)
	return o
}

// Apply changes the settings. Queued signals stay, with the deadline, envelope
// and key they have, and their next attempt uses the new sink and limits.
// Calls must not overlap.
func (o *Queue) Apply(s Settings) {
	s.key = intake.ParsePointer(s.Signal.Key)
	s.Signal.MaxBatchBytes = cmp.Or(s.Signal.MaxBatchBytes, 256<<10) // a config keeps 0, to tell that it states none
	o.attach(&s)

	o.mu.Lock()
	defer o.mu.Unlock()
	old := o.settings.Load()
	s.moved, s.storedSending = old.moved, old.storedSending
	if s.storedSending == nil || s.storedSending.Err() != nil {
		s.storedSending, o.backlog.abandon = context.WithCancel(o.running)
	}
	o.settings.Store(&s)
	if s.Receiver != old.Receiver {
		o.endWaits()
	}
	if s.Signal.Key != old.Signal.Key || o.backlog.keeping.Load() {
		o.rewind()
	}
	o.noteKeeping()
	o.resumeLoading()
	for _, q := range o.queues {
		q.learned = learned{} // the sink may be another now
		q.parking.nextRound, q.parking.wait = 0, firstRoundWait/2
		q.placeFree.Broadcast()
		q.wakeSender()
	}
}

// endWaits wakes the senders that are in a backoff.
func (o *Queue) endWaits() {
	next := *o.settings.Load()
	close(next.moved)
	next.moved = make(chan struct{})
	o.settings.Store(&next)
}

func (o *Queue) config() *config.Signal { return &o.settings.Load().Signal }

// Idle reports whether Close would have nothing to wait for.
func (o *Queue) Idle() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.idle()
}

func (o *Queue) idle() bool {
	b := &o.backlog
	// Parked signals that are stored would keep a drain waiting for nothing.
	return o.ledger.pending == uint64(b.parked()) || b.keeping.Load() && b.loaded == 0 && o.ledger.pending == b.pending
}

// Close refuses new signals, sends what is queued until ctx ends, and drops
// the rest as closed, but for stored signals, which stay in the spool. It returns how many were dropped, for any reason, since
// the first call began. Of several calls, the first ctx to end decides.
func (o *Queue) Close(ctx context.Context) (dropped uint64) {
	o.mu.Lock()
	if !o.closing.Swap(true) {
		o.droppedEarly = o.ledger.dropped
		o.noteDrained()
		for _, q := range o.queues {
			q.wakeSender()
		}
	}
	o.mu.Unlock()

	select {
	case <-o.drained:
	case <-ctx.Done():
	}
	o.stopOnce.Do(o.giveUp)

	o.mu.Lock()
	defer o.mu.Unlock()
	for r, n := range o.ledger.dropped {
		dropped += n - o.droppedEarly[r]
	}
	return dropped
}

// stuckSenderWait is how long a close waits for senders that it has cancelled.
const stuckSenderWait = 500 * time.Millisecond

func (o *Queue) giveUp() {
	o.mu.Lock()
	o.stopped.Store(true) // under the lock, so that no sender starts after it
	o.stop()
	var left list
	for _, q := range o.queues {
		q.remove(&left, everySignal)
		q.placeFree.Broadcast()
	}
	o.mu.Unlock()

	// The senders hold the older signals and drop them first, so that a replay
	// keeps the order. One that is stuck must not keep the rest from the disk.
	ended := make(chan struct{})
	go func() { o.workers.Wait(); close(ended) }()
	select {
	case <-ended:
	case <-time.After(stuckSenderWait):
	}
	o.drop(left, closed, nil)
	<-ended
	o.flushLetters()

	o.mu.Lock()
	clear(o.queues)
	o.store.shrinkTo(0)
	o.account.Close()
	o.mu.Unlock()
}

func (o *Queue) noteDrained() {
	if o.closing.Load() && !o.isDrained && o.idle() {
		o.isDrained = true
		close(o.drained)
	}
}

func (o *Queue) now() time.Duration { return time.Since(o.epoch) }

// notify wakes whoever waits on c, now or next.
func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// everyMinute spaces the log lines about a state that lasts.
type everyMinute struct{ next atomic.Int64 }

func (e *everyMinute) due(now time.Duration) bool {
	next := e.next.Load()
	return int64(now) >= next && e.next.CompareAndSwap(next, int64(now+time.Minute))
}
