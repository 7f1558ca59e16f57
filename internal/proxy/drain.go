package proxy

import (
	"slices"
	"time"
)

// commandPoll is how often a drain looks whether the last command has ended.
const commandPoll = 5 * time.Millisecond

// awaitedAction marks an action whose requests a command in flight may be
// waiting for. A drain closes its listeners last.
type awaitedAction interface{ awaitedByCommands() }

// OutlastCommands reports whether a listener that is to stop must stay open
// until AwaitCommands returns, because commands in flight may wait for what it
// takes. If so, it takes no new commands from now on, so that the wait ends.
// After an upgrade there is no need, since the new process has the socket.
func (l *Listener) OutlastCommands() bool {
	if !l.runtime.Draining.Load() || l.runtime.Replaced.Load() || !l.runtime.hasCommands() {
		return false
	}
	b := l.binding.Load()
	needed := slices.ContainsFunc(b.routes, func(r *route) bool {
		_, awaited := r.action.(awaitedAction)
		return awaited && !r.cfg.Internal && (r.cfg.Listeners == nil || slices.Contains(r.cfg.Listeners, b.name))
	})
	l.outlasting.Store(needed)
	return needed
}

// hasCommands reads in the order in which a command that begins to wait changes the two.
func (r *Runtime) hasCommands() bool { return r.Inflight.Load() > 0 || r.waiters.Count() > 0 }

// AwaitCommands returns when no command is in flight or waits for a reply, or the drain's time is up.
func (r *Runtime) AwaitCommands() {
	for r.hasCommands() && r.ShutdownDeadline.Err() == nil {
		time.Sleep(commandPoll)
	}
}
