package cache

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

const (
	// maxFillTime ends the fill of a body that may have no end.
	maxFillTime = 30 * time.Second
	// maxHoldTime is how long a body of known length is read before its first client gets any.
	maxHoldTime = time.Second
	// pieceBytes is the most that Next gives, because a connection may copy what it is given.
	pieceBytes = 32 << 10
)

// fill reads a body into its entry, and stores that once it is whole. As a wire.Download
// it gives the first client all of the body, whether or not the fill is given up on the way.
type fill struct {
	fetch  *fetch
	entry  *entry
	source wire.Download
	task   *task.Task // that must leave its loop for a large body, or nil
	limit  int

	filling bool
	whole   bool   // the entry has the body, and the fill holds that
	stored  bool   // and the store has taken it
	data    []byte // unless whole, its capacity is counted
	given   int    // of data
	unkept  []byte // follows data, and is borrowed from source
	err     error  // with which source has ended
}

// beginFill returns nil, and ends the fetch, if the body is known not to fit. limit is the pool's own. close must follow.
func (f *fetch) beginFill(e *entry, resp *wire.Response, limit int64) *fill {
	limit = min(limit, int64(f.action.store.maxBody()))
	if resp.Length > limit {
		f.refuse(resp.Status)
		return nil
	}
	l := &fill{fetch: f, entry: e, source: resp.Body, limit: int(limit), filling: true}
	if resp.Length > 0 && !l.grow(int(resp.Length)) {
		f.end(goAlone, nil)
		return nil
	}
	return l
}

// grow makes room for size bytes, if the store has it.
func (l *fill) grow(size int) bool {
	s := l.fetch.action.store
	if !s.take(size - cap(l.data)) {
		return false
	}
	// The allocator rounds a size up, and that counts too.
	l.data = append(slices.Grow([]byte(nil), size), l.data...)
	s.used.Add(int64(cap(l.data) - size))
	return true
}

// readAhead reads what needs no wait. A body of known length is no stream, so for that it waits a little too.
func (l *fill) readAhead(knownLength bool) {
	for l.filling && (l.source.Ready() || knownLength && time.Since(l.entry.received) < maxHoldTime) {
		l.read()
	}
}

// read adds the next piece.
func (l *fill) read() {
	if l.task != nil && len(l.data) > exchange.MaxOnLoop {
		l.task.Leave()
	}
	p, err := l.source.Next()
	size := len(l.data) + len(p)
	l.filling, l.err = false, err
	switch ended := errors.Is(err, io.EOF); {
	case ended && len(l.source.Trailers()) == 0:
		l.finish()
	case task.IsAbort(err):
		l.fetch.end(lookAgain, nil)
	case err != nil && !ended:
		l.fetch.end(failed, nil)
	case ended, size > l.limit, time.Since(l.entry.received) > maxFillTime:
		l.unkept = p
		l.fetch.refuse(l.entry.status)
	case size > cap(l.data) && !l.grow(min(max(size, 2*len(l.data)), l.limit)):
		l.unkept = p
		l.fetch.end(goAlone, nil)
	default:
		l.data, l.filling = append(l.data, p...), true
	}
}

func (l *fill) finish() {
	s, counted := l.fetch.action.store, cap(l.data)
	if spare := cap(l.data) - len(l.data); spare > len(l.data)/4 {
		l.data = append([]byte(nil), l.data...)
	}
	l.entry.body, l.whole = &body{data: l.data}, true
	s.hold(l.entry.body)
	s.give(counted)
	l.stored = l.fetch.store(l.entry)
}

// cut returns the error of a body that has not come whole.
func (l *fill) cut() error {
	if errors.Is(l.err, io.EOF) {
		return nil
	}
	return l.err
}

// Next implements wire.Download.
func (l *fill) Next() ([]byte, error) {
	for l.filling && l.given == len(l.data) {
		l.read()
	}
	l.readAhead(false)
	if rest := l.data[l.given:]; len(rest) > 0 {
		p := rest[:min(len(rest), pieceBytes)]
		l.given += len(p)
		return p, nil
	}
	l.close()
	if p := l.unkept; len(p) > 0 {
		l.unkept = nil
		return p, nil
	}
	if l.err != nil {
		return nil, l.err
	}
	return l.source.Next()
}

// Ready implements wire.Download.
func (l *fill) Ready() bool {
	return l.given < len(l.data) || len(l.unkept) > 0 || l.err != nil || l.source.Ready()
}

// Trailers implements wire.Download.
func (l *fill) Trailers() wire.Fields { return l.source.Trailers() }

// Close leaves the endpoint's body to its owner.
func (*fill) Close() {}

// close gives back the fill's memory. It may be called again.
func (l *fill) close() {
	if s := l.fetch.action.store; l.whole {
		s.release(l.entry.body)
	} else {
		s.give(cap(l.data))
	}
	l.data, l.given, l.whole, l.filling = nil, 0, false, false
}
