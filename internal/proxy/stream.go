package proxy

import (
	"net/http"
	"sync"
	"time"

	"github.com/gw/gw/internal/task"
)

// streams are the requests of a listener that may last long and be quiet, so that a reload or a drain must come to them.
type streams struct {
	mu      sync.Mutex
	all     []*recheck
	stopped bool // its event streams are to end
}

// watchedStream is a request's place among its listener's streams. Their lock guards it.
type watchedStream struct {
	task  *task.Task // nil unless it is among them
	index int
	// An event stream ends grace after its listener has stopped.
	events   bool
	grace    time.Duration
	reviewed bool
	reviews  sync.WaitGroup
}

// Watch has a reload abort the request with task.Revoked, if it must.
func (c *recheck) Watch() {
	s, w := &c.x.listener.streams, &c.watched
	if w.task != nil {
		return
	}
	s.mu.Lock()
	w.task, w.index, w.events, w.reviewed = c.x.Req.Task, len(s.all), false, false
	s.all = append(s.all, c)
	s.mu.Unlock()
	if c.Revoked(c.x.Task) {
		w.task.Abort(task.Revoked)
	}
}

// WatchEvents has an event stream end when its listener closes, too. A client drops
// half an event, and opens a GET again by itself. Any other method is a command
// that may be about to finish, and has half of the drain for that.
func (c *recheck) WatchEvents() {
	c.Watch()
	s, w := &c.x.listener.streams, &c.watched
	s.mu.Lock()
	defer s.mu.Unlock()
	w.events, w.grace = true, 0
	if string(c.x.Req.Method) != http.MethodGet {
		w.grace = c.x.route.drainTimeout / 2
	}
	if s.stopped {
		w.drain()
	}
}

func (w *watchedStream) drain() {
	if w.grace == 0 {
		w.task.Abort(task.Drain)
	} else {
		w.task.AbortAt(time.Now().Add(w.grace))
	}
}

// unwatch returns when no reload uses the request any more.
func (c *recheck) unwatch() {
	w := &c.watched
	if w.task == nil {
		return
	}
	s := &c.x.listener.streams
	s.mu.Lock()
	last := len(s.all) - 1
	s.all[last].watched.index = w.index
	s.all[w.index] = s.all[last]
	s.all[last] = nil
	s.all = s.all[:last]
	s.mu.Unlock()
	if w.reviewed {
		w.task.Leave()
		w.reviews.Wait()
	}
	w.task = nil
}

// review follows a reload.
func (s *streams) review() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.all {
		w := &c.watched
		w.reviewed = true
		w.reviews.Go(func() {
			defer c.x.Survive(func() { w.task.Abort(task.Shutdown) })
			if c.Revoked(new(task.Task)) {
				w.task.Abort(task.Revoked)
			}
		})
	}
}

func (s *streams) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	for _, c := range s.all {
		if c.watched.events {
			c.watched.drain()
		}
	}
}
