package server

import (
	"sync"
	"time"

	"github.com/gw/gw/internal/proto/h2"
)

// http2Workers runs the requests of a connection. A worker is a goroutine with
// its own http2Request, and both serve one stream after another, of any connection.
type http2Workers struct {
	// running counts the workers that have a request, whose stream may have closed.
	// It stays within max_streams, so resetting streams starts no more work.
	running int
	queued  []*http2Request // open, and not yet running
}

func (h *http2Conn) newRequest(id uint32) *http2Request {
	r := h.server.spareWorkers.get()
	r.conn = h
	r.http2Stream = http2Stream{id: id, opened: h.readAt}
	r.sendWindow, r.receiveWindow = h.client.InitialWindow, h2.NewReceiveWindow(streamWindow, windowStep)
	r.gone.Store(false)
	r.req = Request{Version: "2", Peer: &h.peer, Client: r, Memory: &r.memory}
	r.memory.Open(&h.server.Gate.Budget, r)
	h.server.Gate.markBusy(h.conn)
	return r
}

// recycle takes back a request that nothing uses any more.
func (h *http2Conn) recycle(r *http2Request) {
	r.releaseBody()
	r.memory.Close()
	r.head.Reset()
	r.trailers.Reset()
	r.conn, r.req = nil, Request{}
	h.server.spareWorkers.put(r)
}

// startQueued starts as many requests as may run, and drops those that were reset first.
// It starts one, and each starts the next. The scheduler runs the goroutine that was
// started last, so all of them run while their heads are still in the cache.
func (h *http2Conn) startQueued() {
	var first, last *http2Request
	waiting := h.queued[:0]
	for _, r := range h.queued {
		switch {
		case r.err != nil:
			h.recycle(r)
		case h.running >= h.maxStreams:
			waiting = append(waiting, r)
		case first == nil:
			h.running++
			first, last = r, r
		default:
			h.running++
			last.follower, last = r, r
		}
	}
	clear(h.queued[len(waiting):])
	h.queued = waiting
	if first != nil {
		first.startWorker()
	}
}

func (r *http2Request) startWorker() {
	r.started = true
	r.conn.goroutines.Add(1)
	if r.hasWorker {
		r.next <- true
		return
	}
	r.hasWorker = true
	go r.runWorker()
}

// work serves the streams that r is given, until it is dismissed or one panics.
func (r *http2Request) work() {
	growStack(0)
	for r.workOnce() {
		if !<-r.next {
			r.hasWorker = false
			http2Requests.Put(r)
			return
		}
	}
}

// workOnce leaves r to its next owner, unless the handler panicked.
func (r *http2Request) workOnce() (trusted bool) {
	h := r.conn
	defer h.goroutines.Done()
	h.mu.Lock()
	if r.follower != nil {
		r.follower.startWorker()
	}
	trusted = r.serve()
	r.started = false
	h.running--
	if trusted {
		h.recycle(r)
	} else {
		r.abandonBody()
	}
	h.afterRequest()
	h.mu.Unlock()
	return trusted
}

func (h *http2Conn) afterRequest() {
	if len(h.queued) > 0 {
		h.startQueued()
	}
	if h.running == 0 {
		h.idleAt = time.Now()
		h.stopIfDone()
	}
}

// waiter is where one goroutine waits for news of what a mutex guards. Unlike a
// sync.Cond it takes a time limit, and can move from one mutex to another.
type waiter struct {
	waiting bool
	news    chan struct{}
	timer   *time.Timer
}

func (w *waiter) init() { w.news = make(chan struct{}, 1) }

func (w *waiter) notify() {
	if w.waiting {
		w.waiting = false
		w.news <- struct{}{}
	}
}

func (w *waiter) wait(mu *sync.Mutex) {
	w.waiting = true
	mu.Unlock()
	<-w.news
	mu.Lock()
}

// waitFor reports whether there was news within d.
func (w *waiter) waitFor(mu *sync.Mutex, d time.Duration) bool {
	w.waiting = true
	mu.Unlock()
	if w.timer == nil {
		w.timer = time.NewTimer(d)
	} else {
		w.timer.Reset(d)
	}
	select {
	case <-w.news:
		w.timer.Stop()
		mu.Lock()
		return true
	case <-w.timer.C:
	}
	mu.Lock()
	if w.waiting {
		w.waiting = false
		return false
	}
	<-w.news // it came at the same moment
	return true
}
