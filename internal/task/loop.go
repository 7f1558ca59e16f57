package task

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// watchEvery is how often a busy loop is checked for a task that holds it up.
const watchEvery = 20 * time.Millisecond

// Poller tells a loop of its sockets.
type Poller interface {
	// Poll collects the news. With wait, it returns only with some, or after Interrupt.
	Poll(wait bool)
	// Pause sleeps for a fraction of a millisecond, whatever news comes.
	Pause(time.Duration)
	// Dispatch passes the collected news to Loop.Ready.
	Dispatch()
	// Interrupt may be called from any goroutine.
	Interrupt()
}

// Flusher has something to send when a round ends.
type Flusher interface{ Flush() }

type loopState uint8

const (
	stopped loopState = iota // it has no goroutine
	inRound
	polling
)

// Loop runs tasks in rounds: it polls, runs each task that has news, and then
// flushes what they wrote. It has a goroutine only while it has work or sockets.
type Loop struct {
	poller Poller // or nil
	start  func() // run, bound once so that a new goroutine allocates nothing
	// turn is odd while a task runs. Whoever makes it even carries the loop on.
	turn      atomic.Uint64
	unblocked atomic.Int32 // goroutines, in this round
	hasPosted atomic.Bool
	spacing   spacing

	mu       sync.Mutex
	state    loopState
	sockets  int
	posted   []*Task
	flushers []Flusher
	watchdog *time.Timer
	watching bool
	seenTurn uint64

	// The loop's goroutine owns the rest.
	taken, polled queue
	flushing      []Flusher
	flushed       bool
	sharesCore    bool // with goroutines that this round has unblocked
}

// NewLoop returns a loop. With no poller, it runs only what is woken from elsewhere.
func NewLoop(p Poller) *Loop {
	l := &Loop{poller: p}
	l.start = l.run
	return l
}

// AddSockets changes the count of the poller's sockets.
func (l *Loop) AddSockets(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sockets += n
	if l.sockets == 0 && l.state == polling || l.sockets > 0 && l.state == stopped {
		l.beginRound()
	}
}

// Ready is Task.Wake for Poller.Dispatch. The task runs on this loop.
func (l *Loop) Ready(t *Task) {
	if t == nil {
		return
	}
	l.sharesCore = l.sharesCore || t.state.Load()&blocked != 0
	if t.claim() {
		l.polled.tasks = append(l.polled.tasks, t)
	}
}

// AtRoundEnd has f flushed when the round ends. It reports false if none is under way.
func (l *Loop) AtRoundEnd(f Flusher) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == inRound {
		l.flushers = append(l.flushers, f)
	}
	return l.state == inRound
}

// WakeAtRoundEnd is Wake once the other tasks of its loop's round have run.
func (t *Task) WakeAtRoundEnd() {
	if !t.home.AtRoundEnd((*lateWake)(t)) {
		t.Wake()
	}
}

type lateWake Task

func (w *lateWake) Flush() { (*Task)(w).Wake() }

func (l *Loop) post(t *Task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.posted = append(l.posted, t)
	if len(l.posted) == 1 {
		l.hasPosted.Store(true)
		l.beginRound()
	}
}

// beginRound needs l.mu.
func (l *Loop) beginRound() {
	switch l.state {
	case stopped:
		go l.start()
	case polling:
		l.poller.Interrupt()
	}
	l.enterRound()
}

// enterRound needs l.mu.
func (l *Loop) enterRound() {
	l.state = inRound
	if l.watching {
		return
	}
	l.watching = true
	if l.watchdog == nil {
		l.watchdog = time.AfterFunc(watchEvery, l.watch)
	} else {
		l.watchdog.Reset(watchEvery)
	}
}

// watch takes the loop from a task that has held it since the last look. Work
// that is known to be slow calls Leave, and delays nothing even that long.
func (l *Loop) watch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	turn := l.turn.Load()
	if turn == l.seenTurn && turn%2 == 1 {
		l.replaceGoroutine(turn)
	}
	l.watching = turn != l.seenTurn || l.state == inRound
	l.seenTurn = turn
	if l.watching {
		l.watchdog.Reset(watchEvery)
	}
}

func (l *Loop) replaceGoroutine(turn uint64) {
	if l.turn.CompareAndSwap(turn, turn+1) {
		go l.start()
	}
}

func (l *Loop) run() {
	growStack(0)
	for t := l.next(); t != nil; t = l.next() {
		turn := l.turn.Add(1)
		t.run(l, turn)
		if !l.turn.CompareAndSwap(turn, turn+1) {
			return
		}
	}
}

// growStack makes the room that a request will need. The runtime pays for each
// frame that it moves, so growing here costs far less than deep in a handler.
//
//go:noinline
func growStack(i int) byte {
	var room [5 << 10]byte
	return room[i]
}

// next returns the next task, or nil once the loop has stopped. Tasks that
// another has just woken go first, while their bytes are still in the cache.
func (l *Loop) next() *Task {
	for {
		switch {
		case !l.taken.empty():
			return l.taken.pop()
		case l.hasPosted.Load():
			l.takePosted()
		case !l.polled.empty():
			return l.polled.pop()
		case !l.flushed:
			l.flush()
		case !l.poll():
			return nil
		}
	}
}

func (l *Loop) takePosted() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.taken.tasks, l.posted = l.posted, l.taken.tasks
	l.hasPosted.Store(false)
}

func (l *Loop) flush() {
	l.sharesCore = l.sharesCore || l.unblocked.Load() > 0
	if l.unblocked.Load() > 0 && l.unblocked.Swap(0) > 1 {
		runtime.Gosched() // so that their writes leave together too
	}
	l.mu.Lock()
	l.flushing, l.flushers = l.flushers, l.flushing[:0]
	l.mu.Unlock()
	for _, f := range l.flushing {
		f.Flush()
	}
	clear(l.flushing)
	l.flushed = true
}

// poll begins the next round, or reports false if the loop has stopped.
func (l *Loop) poll() bool {
	l.flushed = false
	l.mu.Lock()
	idle := len(l.posted) == 0 && len(l.flushers) == 0
	stops := idle && l.sockets == 0
	if stops {
		l.state = stopped
	} else if idle {
		l.state = polling
	}
	l.mu.Unlock()
	if stops || l.poller == nil {
		return !stops
	}
	if idle && !l.sharesCore {
		if pause := l.spacing.pause(time.Now()); pause > 0 {
			l.poller.Pause(pause)
		}
	}
	l.sharesCore = false
	l.poller.Poll(idle)
	l.mu.Lock()
	l.enterRound()
	l.mu.Unlock()
	l.poller.Dispatch()
	return true
}

type queue struct {
	tasks []*Task
	first int
}

func (q *queue) empty() bool { return len(q.tasks) == 0 }

func (q *queue) pop() *Task {
	t := q.tasks[q.first]
	q.tasks[q.first] = nil
	q.first++
	if q.first == len(q.tasks) {
		q.tasks, q.first = q.tasks[:0], 0
	}
	return t
}
