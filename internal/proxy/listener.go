package proxy

import (
	"sync/atomic"

	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/server"
)

// Listener serves the requests of one listening socket. It outlives reloads,
// and even a change of its name.
type Listener struct {
	runtime *Runtime
	binding atomic.Pointer[binding]
	streams streams
	// outlasting is set while a drain keeps it open for the sake of commands in flight.
	outlasting atomic.Bool
}

// binding is a config as one listener sees it.
type binding struct {
	*Routes
	name     string
	settings *server.Settings
	table    *router.Table
}

// NewListener returns a listener that must be bound before it serves.
func NewListener(runtime *Runtime) *Listener { return &Listener{runtime: runtime} }

// Bind puts a config in force for the listener, which has that name in it.
func (l *Listener) Bind(routes *Routes, name string, settings *server.Settings) {
	b := &binding{Routes: routes, name: name, settings: settings, table: routes.table.On(name)}
	l.binding.Store(b)
	l.streams.review()
}

// Settings returns those of the config in force.
func (l *Listener) Settings() *server.Settings { return l.binding.Load().settings }

// Stop ends the listener's event streams.
func (l *Listener) Stop() { l.streams.stop() }

// pin counts the caller among the users of the binding in force. The second
// look makes sure that a release has not already found no users.
func (l *Listener) pin() *binding {
	for {
		b := l.binding.Load()
		b.users.Add(1)
		if l.binding.Load() == b {
			return b
		}
		b.users.Add(-1)
	}
}

// unpin lets a reload release the config that the request began with. An
// response may flow for hours, and needs nothing of it but its own route.
func (x *request) unpin() {
	if x.binding != nil {
		x.binding.users.Add(-1)
		x.binding = nil
	}
}
