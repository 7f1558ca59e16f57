// Package spool keeps the signals of one route on disk until they are settled.
// It is a log of checksummed records in segment files, and a record of which
// signals are settled. What a signal means, and when it is settled, is for the queue.
package spool

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/internal/statedir"
)

// closeTimeout keeps a hung disk from holding up an exit.
const closeTimeout = 5 * time.Second

// Observer hears of the signals that enter a spool, from the spool's own goroutines.
type Observer interface {
	// Stored counts signals that are on disk, before they can be read.
	Stored(signals int64)
	// Readable says that End has moved. If fresh is not nil it holds the new
	// signals, during the call, so that a route that keeps up reads nothing back.
	Readable(fresh *Chunk)
}

type noObserver struct{}

func (noObserver) Stored(int64)    {}
func (noObserver) Readable(*Chunk) {}

// Spool is an open spool. It is safe for concurrent use.
//
// One process at a time owns a spool's folder. Another, which an upgrade has
// started, may append to segments of its own, but reads nothing until all
// earlier ones have ended and it has adopted their segments.
type Spool struct {
	folder   folder
	log      zerolog.Logger
	observer Observer
	start    int64 // names this process's segments, which sort after all that it found

	bytes   atomic.Int64 // of the segments that have a pending signal
	end     atomic.Int64
	parked  atomic.Int64
	foreign atomic.Int64
	// foreignBytes is the part of bytes that is another process's.
	foreignBytes atomic.Int64

	intake   intake
	writer   writer
	progress progress
	reserve  reserve
	lock     io.Closer
	obsolete []string // files that wait for the progress to be saved

	started   bool
	stop      chan struct{}
	stopped   chan struct{}
	closeOnce sync.Once
	closeErr  error // set before stopped is closed

	mu       sync.Mutex // guards the rest, and every segment
	segments []*segment // in order
	changed  bool       // since the progress was saved
}

// Open opens or makes the spool in a folder, and cuts off what a crash left
// half written. Call SetLimits and Start before Append, and Close in any case.
func Open(path string, log zerolog.Logger) (*Spool, error) {
	if err := statedir.Make(path); err != nil {
		return nil, err
	}
	s, err := open(diskFolder(path), log)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func newSpool(f folder, log zerolog.Logger) *Spool {
	s := &Spool{folder: f, log: log, observer: noObserver{}, stop: make(chan struct{}), stopped: make(chan struct{})}
	s.intake.init()
	s.progress.wake = make(chan struct{}, 1)
	return s
}

func open(f folder, log zerolog.Logger) (*Spool, error) {
	starts, err := listStarts(f)
	if err != nil {
		return nil, err
	}
	s := newSpool(f, log)
	s.start = max(time.Now().UnixNano(), slices.Max(append(starts, 0))+1)
	err = s.tryOwn(true)
	if err == nil {
		err = s.openSegment()
	}
	// On a full disk gw must start, since only sending the backlog makes room.
	if err != nil && !s.noteDiskError(err) {
		s.unlock()
		return nil, err
	}
	return s, nil
}

// Start tells the observer what the spool holds, and begins to write.
func (s *Spool) Start(observer Observer) {
	s.observer, s.started = observer, true
	found, _ := total(s.segments)
	observer.Stored(found)
	observer.Readable(nil)
	go s.run()
}

func (s *Spool) run() {
	var keeper sync.WaitGroup
	keeper.Go(s.keepUntilStopped)
	s.writeUntilStopped()
	keeper.Wait()
	s.finish()
}

// Close writes what was appended, and then the progress, so that the next
// start repeats nothing. It may be repeated.
func (s *Spool) Close() error {
	s.closeOnce.Do(func() {
		s.intake.close()
		close(s.stop)
		if !s.started {
			go s.finish()
		}
	})
	select {
	case <-s.stopped:
		return s.closeErr
	case <-time.After(closeTimeout):
		return errStalled
	}
}

func (s *Spool) finish() {
	s.sealSegment()
	s.closeErr = s.saveProgress()
	s.progress.close()
	if s.isOwner() {
		s.reserve.remove(s.folder)
	}
	if s.isOwner() && s.closeErr == nil && len(s.segments) == 0 {
		// With no file left, a gw of any format can start. The older one must not outlast the newer.
		_ = s.folder.Remove(progressNames[1-s.progress.turn])
		if s.folder.Sync() == nil {
			_ = s.folder.Remove(progressNames[s.progress.turn])
		}
	}
	s.unlock()
	close(s.stopped)
}

func (s *Spool) unlock() {
	if w := &s.writer; w.lock != nil {
		_ = errors.Join(s.folder.Remove(w.lockName), w.lock.Close()) // the next owner removes one that stays
	}
	if s.lock != nil {
		_ = s.lock.Close() // nothing was written
	}
}

// Bytes returns the size of the segments that hold a pending signal.
func (s *Spool) Bytes() int64 { return s.bytes.Load() }

// Err returns why the last write failed, or nil if it did not.
func (s *Spool) Err() error {
	s.intake.mu.Lock()
	defer s.intake.mu.Unlock()
	return s.intake.err
}

// notify wakes whoever waits on c, now or next.
func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
