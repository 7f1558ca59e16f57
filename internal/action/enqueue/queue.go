package enqueue

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/signal/deadletter"
	"github.com/gw/gw/internal/signal/queue"
	"github.com/gw/gw/internal/signal/spool"
)

// removedRouteFlush is how long a route that a reload has removed goes on
// sending stored signals. The rest stay in its spool.
const removedRouteFlush = 2 * time.Second

// signalQueue is a route's queue with its spool, which open and close together.
type signalQueue struct {
	*queue.Queue
	spool     *spool.Spool // nil until a config needs it
	spoolPath string
	// spoolInUse says that a config in force has given the spool to the queue.
	spoolInUse bool
}

// declareQueue declares the route's queue, which follows its name through a reload.
func (a *enqueueAction) declareQueue(b *action.Builder, r *action.Route) {
	runtime, name := b.Runtime, r.Config.Name
	settings := queue.Settings{Signal: a.sink.signal, Sink: a.sink, Budget: runtime.Budget, Receiver: a.sink.receiver}
	letterPath := a.cfg.DeadLetter
	if letterPath != "" {
		useDeadLetters(b, r.Key+".signal.dead_letter", a.cfg, &settings.DeadLetter)
	}
	spoolPath := useSpool(b, name, a.cfg)
	if spoolPath != "" && letterPath == "" {
		letterPath = filepath.Join(b.StateDir, "dead-letter", name+".ndjson")
		settings.StoredLetters = deadletter.InState(letterPath, int64(a.cfg.DeadLetterBytes))
	}
	var atRemoval, atDrain map[string]uint64 // drops by reason
	lifecycle.Declare(b.Parts, lifecycle.Part[*signalQueue]{
		Name: name,
		Open: func() (*signalQueue, error) {
			return &signalQueue{Queue: queue.New(name, settings, runtime.Log, runtime.OnDrop)}, nil
		},
		Prepare:   func(q *signalQueue) error { return q.openSpool(runtime, name, spoolPath) },
		Unprepare: func(q *signalQueue) { q.closeUnusedSpool(runtime, name) },
		Use: func(q *signalQueue) {
			q.spoolInUse = q.spool != nil
			settings.Spool, settings.StoredLetters = q.spool, cmp.Or(settings.DeadLetter, settings.StoredLetters)
			q.Apply(settings)
			a.queue = q.Queue
		},
		Report: func(q *signalQueue, s *status.Snapshot) {
			queue := q.Status()
			queue.DeadLetterFile = letterPath
			s.Queues = append(s.Queues, queue)
		},
		Leave: func(q *signalQueue) {
			atRemoval = q.Status().Dropped
			switch {
			case runtime.Replaced.Load():
				atDrain, settings.KeepStoredFrom = atRemoval, time.Now() // the new process sends them
			case runtime.Draining.Load():
				atDrain = atRemoval
			default:
				settings.KeepStoredFrom = time.Now().Add(removedRouteFlush)
			}
			// Send what waits for a fuller batch. Requests under way may still bring more.
			settings.Signal.Linger = 0
			q.Apply(settings)
		},
		Idle: func(q *signalQueue) bool { return q.Idle() },
		Close: func(q *signalQueue) {
			if atDrain == nil { // a reload removed the route, but a drain may be what ends it
				atDrain = q.Status().Dropped
			}
			q.close(runtime, name)
			for reason, count := range q.Status().Dropped {
				noteDrops(runtime, name, reason, count-atRemoval[reason], count-atDrain[reason])
			}
		},
	})
}

// useSpool returns the path of the route's spool, or "" if it needs none. Under
// another ack than stored it still sends what an earlier config has stored.
func useSpool(b *action.Builder, route string, cfg *config.Signal) string {
	path := spool.Folder(b.StateDir, route)
	found := spool.Exists(path)
	if found {
		b.Faults.Add("state_dir", spool.Check(path))
	}
	if cfg.Ack != "stored" && !found && !spoolsOf(b.Runtime).isOpen(path) {
		return ""
	}
	b.UseStateDir()
	return path
}

func (q *signalQueue) openSpool(runtime *action.Runtime, route, path string) (err error) {
	switch {
	case q.spool != nil && path != q.spoolPath:
		return action.StateFault(fmt.Errorf("route %q has its spool in %s, and a reload cannot move it to %s; stop gw, move the folder, and start gw again",
			route, q.spoolPath, cmp.Or(path, "another folder")))
	case q.spool == nil && path != "":
		q.spoolPath = path
		q.spool, err = spoolsOf(runtime).openSpool(route, path)
	}
	return err
}

func (q *signalQueue) closeUnusedSpool(runtime *action.Runtime, route string) {
	if q.spool != nil && !q.spoolInUse {
		spoolsOf(runtime).closeSpool(route, q.spoolPath, q.spool)
		q.spool = nil
	}
}

func (q *signalQueue) close(runtime *action.Runtime, route string) {
	q.Close(runtime.ShutdownDeadline)
	if q.spool == nil {
		return
	}
	spoolsOf(runtime).closeSpool(route, q.spoolPath, q.spool)
	if pending := q.Status().Pending; pending > 0 && runtime.Draining.Load() {
		runtime.Log.Info().Str("route", route).Uint64("signals", pending).Msg("signals stay in the spool for the next process")
	}
}

// noteDrops tells what a route dropped while it closed, since its metrics go with it.
func noteDrops(r *action.Runtime, route, reason string, sinceRemoval, inDrain uint64) {
	if sinceRemoval > 0 {
		r.Log.Error().Str("route", route).Str("reason", reason).Uint64("signals", sinceRemoval).Msg("signals dropped while the route closed")
	}
	if r.Draining.Load() {
		r.DroppedInDrain.Add(inDrain)
	}
}

func useDeadLetters(b *action.Builder, key string, cfg *config.Signal, file **deadletter.File) {
	runtime, path, limit := b.Runtime, cfg.DeadLetter, int64(cfg.DeadLetterBytes)
	b.Faults.Add(key, deadletter.Check(path))
	lifecycle.Declare(b.Parts, lifecycle.Part[*deadletter.File]{
		Name: path,
		Open: func() (*deadletter.File, error) {
			opened, err := deadletter.Open(path, limit)
			if err != nil {
				return nil, config.Errors{{Key: key, Cause: err.Error()}}
			}
			return opened, nil
		},
		Use: func(f *deadletter.File) {
			f.SetLimit(limit)
			*file = f
		},
		Close: func(f *deadletter.File) {
			if err := f.Close(); err != nil {
				runtime.Log.Error().Err(err).Str("file", path).Msg("the dead-letter pipe did not close")
			}
		},
	})
}
