package cache

import (
	"sync"
	"sync/atomic"
)

// watch tells the fetches of a URL that an invalidation has overtaken them.
type watch struct {
	url       uint64
	users     int // guarded by watches.mu
	overtaken atomic.Bool
}

// watches has the URLs that are being fetched. Each user is a request, which bounds them.
type watches struct {
	mu    sync.Mutex
	byURL map[uint64]*watch // none is overtaken
}

// begin comes before a fetch is sent, and end after it.
func (all *watches) begin(url uint64) *watch {
	all.mu.Lock()
	defer all.mu.Unlock()
	w := all.byURL[url]
	if w == nil {
		w = &watch{url: url}
		all.byURL[url] = w
	}
	w.users++
	return w
}

// end takes nil too.
func (all *watches) end(w *watch) {
	if w == nil {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	w.users--
	if w.users == 0 && !w.overtaken.Load() {
		delete(all.byURL, w.url)
	}
}

func (all *watches) overtake(url uint64) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if w := all.byURL[url]; w != nil {
		w.overtaken.Store(true)
		delete(all.byURL, url)
	}
}
