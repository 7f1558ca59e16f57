package server

import (
	"sync"
	"sync/atomic"
)

// maxIdleWorkers bounds the goroutines that wait for a request.
const maxIdleWorkers = 256

// http3Workers runs each request on a goroutine of its own. A new one spends a
// tenth of a request's time on growing its stack, so some are used again.
type http3Workers struct {
	requests chan *http3Request // unbuffered: only an idle worker takes one
	idle     atomic.Int64
	running  sync.WaitGroup
}

func (w *http3Workers) start(r *http3Request) {
	select {
	case w.requests <- r:
	default:
		w.running.Go(func() { w.work(r) })
	}
}

func (w *http3Workers) work(r *http3Request) {
	for r != nil {
		r.serve()
		r = nil
		if w.idle.Add(1) <= maxIdleWorkers {
			r = <-w.requests
		}
		w.idle.Add(-1)
	}
}

// stop follows the last start.
func (w *http3Workers) stop() {
	close(w.requests)
	w.running.Wait()
}
