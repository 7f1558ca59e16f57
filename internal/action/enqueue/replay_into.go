package enqueue

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/replay"
	"github.com/gw/gw/internal/signal/queue"
)

// replayClient stands in the new envelope of a letter that had none.
var replayClient = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// replaySocket gives the letters of gw replay --into to the signal routes in force.
type replaySocket struct {
	runtime  *action.Runtime
	stateDir string
	routes   atomic.Pointer[map[string]*enqueueAction]
	socket   atomic.Pointer[replay.Socket] // nil if the folder cannot be used
	closing  sync.WaitGroup
}

// declareReplaySocket comes after the routes, so that their queues are set before its Use.
func declareReplaySocket(b *action.Builder, routes []*action.Route) {
	named := map[string]*enqueueAction{}
	keepsLetters := false
	for _, r := range routes {
		if a, ok := r.Action.(*enqueueAction); ok {
			named[a.name] = a
			keepsLetters = keepsLetters || a.keepsLetters()
		}
	}
	runtime, stateDir := b.Runtime, b.StateDir
	if len(named) == 0 || !keepsLetters && !exists(stateDir) {
		return
	}
	lifecycle.Declare(b.Parts, lifecycle.Part[*replaySocket]{
		Name: stateDir,
		Open: func() (*replaySocket, error) { return &replaySocket{runtime: runtime, stateDir: stateDir}, nil },
		Use: func(s *replaySocket) {
			s.routes.Store(&named)
			s.listen()
		},
		Report: func(s *replaySocket, snapshot *status.Snapshot) {
			if s.socket.Load() != nil {
				snapshot.ReplayFolder = stateDir
			}
		},
		Leave: (*replaySocket).stop,
		Close: func(s *replaySocket) { s.closing.Wait() },
	})
}

// keepsLetters reports whether the route writes the signals that it drops to a file.
func (a *enqueueAction) keepsLetters() bool { return a.cfg.Ack == "stored" || a.cfg.DeadLetter != "" }

// listen refuses no config: a route that stores nothing runs without a state folder.
func (s *replaySocket) listen() {
	if socket := s.socket.Load(); socket != nil && socket.Reachable() {
		return
	}
	s.stop()
	socket, err := replay.Listen(s.stateDir, s.take)
	if err != nil {
		s.runtime.Log.Warn().Err(err).Str("state_dir", s.stateDir).Msg("gw replay --into cannot reach this gateway; mend state_dir and reload")
	}
	s.socket.Store(socket)
}

func (s *replaySocket) stop() {
	if socket := s.socket.Swap(nil); socket != nil {
		s.closing.Go(socket.Close)
	}
}

// committedLetter is a letter between its commit and its result.
type committedLetter struct {
	acceptance queue.Acceptance
	receipt    *queue.Receipt
	refusal    error
	lettered   bool // a drop makes it a dead letter again
}

// take queues letters in order, up to the first that finds its route full.
func (s *replaySocket) take(ctx context.Context, letters []replay.Letter) (result replay.Result) {
	if len(letters) == 0 { // the end of a spool's replay, which may have been an orphan's
		spoolsOf(s.runtime).noteOrphansAgain()
	}
	routes := *s.routes.Load()
	var all []committedLetter
	for _, letter := range letters {
		r, err := commitLetter(routes[letter.Route], letter)
		if errors.Is(err, queue.ErrFull) || errors.Is(err, queue.ErrClosed) {
			result.Busy = fmt.Sprintf("route %q has no room: %v", letter.Route, err)
			break
		}
		r.refusal = err
		all = append(all, r)
	}
	for _, r := range all {
		refusal := ""
		if err := r.wait(ctx); err != nil {
			refusal = err.Error()
		}
		result.Refusals = append(result.Refusals, refusal)
	}
	return result
}

func commitLetter(to *enqueueAction, letter replay.Letter) (r committedLetter, err error) {
	switch {
	case to == nil:
		return r, fmt.Errorf("the gateway has no signal route %q; name another with --route", letter.Route)
	case len(letter.Signal) > to.rules.MaxSignal:
		return r, fmt.Errorf("the signal is over max_signal_bytes of route %q", to.name)
	}
	sub := queue.Submission{Now: time.Now(), Client: replayClient, Signals: [][]byte{[]byte(letter.Signal)}, Envelope: []byte(letter.Envelope)}
	sub.SenderIDs = [][]byte{to.content.idOfLetter([]byte(letter.SenderID), sub.Signals[0])}
	if len(sub.SenderIDs[0]) > queue.MaxSenderID {
		return r, fmt.Errorf("the signal %w", errLongID)
	}
	if letter.Origin != "" {
		var allowed bool
		sub.Origin, allowed = to.origins.Allow(nil, []byte(letter.Origin), to.sink.inPool)
		if !allowed {
			return r, fmt.Errorf("the origins of route %q do not allow %q", to.name, letter.Origin)
		}
	}
	if to.cfg.Ack != "stored" { // a kill would be the end of the signal, so its source keeps it until it is delivered
		sub.Receipt = queue.NewReceipt()
	}
	reservation, err := to.queue.Reserve(&sub)
	if err != nil {
		sub.Receipt.Discard()
		return r, err
	}
	return committedLetter{acceptance: reservation.Commit(&sub), receipt: sub.Receipt, lettered: to.keepsLetters()}, nil
}

// wait returns nil once the letter may leave its source.
func (r *committedLetter) wait(ctx context.Context) error {
	err := r.refusal
	if err == nil {
		err = r.acceptance.Wait()
	}
	if err != nil || r.receipt == nil {
		r.receipt.Discard()
		return err
	}
	fate := r.receipt.Wait(ctx.Done())
	if fate != queue.Delivered && (fate != queue.Dropped || !r.lettered) {
		return errors.New("the sink has not taken the signal, and its route does not store it")
	}
	return nil
}

// noteOrphansAgain looks at what is left in the spools that no route has.
func (s *spools) noteOrphansAgain() {
	var known status.Snapshot
	s.report(&known)
	for _, orphan := range known.Orphans {
		s.noteOrphan(orphan.Path)
	}
}
