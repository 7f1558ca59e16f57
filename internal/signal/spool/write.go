package spool

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
)

const (
	// stallTimeout is how long requests wait for a disk that does not respond.
	stallTimeout = 10 * time.Second
	// A segment takes this share of the spool, within these bounds.
	segmentsPerSpool = 64
	minSegment       = 4 << 10
	maxSegment       = 256 << 20
)

// writer is the state of the one goroutine that appends to the disk.
type writer struct {
	segment *segment // nil when none is open
	file    segmentFile
	place   uint32 // of the last segment
	fresh   Chunk
	// lock keeps others from the segments that this process writes before it owns the folder.
	lock     io.Closer
	lockName string
	// renew asks for a new segment, so that a settled one can be deleted.
	renew atomic.Bool
	// leftovers asks for appendLeftovers.
	leftovers atomic.Bool
}

func (s *Spool) writeUntilStopped() {
	watchdog := time.AfterFunc(stallTimeout, s.failStalled)
	watchdog.Stop()
	gatherTimer := time.NewTimer(maxGatherWait)
	gatherTimer.Stop()
	for stopping := false; !stopping; {
		select {
		case <-s.intake.wake:
		case <-s.stop:
			stopping = true
		}
		g := s.intake.take(gatherTimer)
		watchdog.Reset(stallTimeout)
		if g != nil {
			s.endWrite(s.write(g))
			g.release()
		}
		s.renewSegment()
		watchdog.Stop()
		s.intake.resume()
		s.appendLeftovers()
	}
}

func (in *intake) resume() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.stalled = false
}

// write makes a group last, and then readable.
func (s *Spool) write(g *group) error {
	size := int64(len(g.records))
	defer s.Cancel(size)
	w := &s.writer
	records, err := s.append(g.records)
	if errors.Is(err, errUnlinked) {
		s.log.Error().Msg("the spool's files were deleted while gw ran; it starts new ones")
		s.sealSegment()
		s.reserve.remove(s.folder)
		records, err = s.append(records)
	}
	if err != nil {
		// After a failed sync the kernel may forget the pages and report success
		// next time, so the file takes no more. Only a sealed one can be freed, too.
		s.sealSegment()
		s.noteDiskError(err)
		return err
	}

	seg := w.segment
	s.observer.Stored(g.signals)
	s.mu.Lock()
	from := Position{seg.end(), seg.size, seg.salt}
	if seg.pending == 0 {
		s.bytes.Add(seg.size)
	}
	s.bytes.Add(size)
	seg.size += size
	seg.count += g.signals
	seg.pending += g.signals
	w.fresh = Chunk{From: from, To: Position{seg.end(), seg.size, seg.salt}, segment: seg, run: run{records: records, offset: from.offset}}
	seg.changed = true
	readable := s.isOwner()
	if readable {
		s.end.Store(w.fresh.To.Number)
	}
	s.noteChange()
	s.mu.Unlock()
	if readable {
		s.observer.Readable(&w.fresh)
	}
	w.fresh = Chunk{}
	return nil
}

// append writes records to the open segment, or else to a new one. They may move within their array.
func (s *Spool) append(records []byte) (moved []byte, err error) {
	w := &s.writer
	if s.isOwner() { // else the reserve is another process's
		// Half of what is stored is enough to copy a sparse segment, on a disk of any size.
		size := min((s.Bytes()+int64(len(records)))/2, reserveLimit(s.intake.limit.Load()))
		if err := s.reserve.grow(s.folder, size); err != nil {
			return records, err
		}
	}
	if w.segment == nil {
		if err := s.openSegment(); err != nil {
			return records, err
		}
	}
	stamp(records, w.segment.salt, w.segment.count, false)
	// The file stays within the segment's size, and within spool_bytes.
	spare := min(s.segmentSize()-w.file.size, Room(s.intake.limit.Load())-s.Bytes()) - int64(len(records))
	// Filling and freeing the page cache costs more than the write, and only a reader that is behind gains by it.
	uncached := len(records) > maxSmall && s.readerKeepsUp()
	return w.file.append(records, spare, uncached)
}

// readerKeepsUp reports whether the last signal written has been taken. The
// observer is then likely to take the next ones too, with no read of the disk.
func (s *Spool) readerKeepsUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	seg := s.writer.segment
	return seg.count == 0 || seg.taken.has(seg.count-1)
}

// endWrite ends the wait of the group being written, and logs a change in the disk's state.
func (s *Spool) endWrite(err error) {
	in := &s.intake
	in.mu.Lock()
	before := in.err
	in.err = err
	if in.writing != nil {
		in.clients, in.gatherUntil = len(in.writing.tasks), time.Now().Add(maxGatherWait)
		if in.gathering != nil {
			in.clients += len(in.gathering.tasks)
		}
		in.writing.end(err)
		in.writing = nil
	}
	in.mu.Unlock()
	switch {
	case err != nil && before == nil:
		s.log.Error().Err(err).Msg("the spool cannot be written; signals get 503")
	case err == nil && before != nil:
		s.log.Info().Msg("the spool can be written again")
	}
}

// failStalled refuses all requests until the writer comes back from the disk.
func (s *Spool) failStalled() {
	in := &s.intake
	in.mu.Lock()
	in.stalled = true
	if g := in.gathering; g != nil {
		in.gathering = nil
		s.Cancel(int64(len(g.records)))
		g.end(errStalled)
		g.release()
	}
	in.room.Broadcast()
	in.mu.Unlock()
	s.endWrite(errStalled)
	notify(in.wake) // the writer may be back already, and only it ends the refusals
}

// renewSegment opens the next segment between writes, so that no request waits for two syncs.
func (s *Spool) renewSegment() {
	w := &s.writer
	asked := w.renew.Swap(false)
	if w.segment != nil && (asked || w.segment.size >= s.segmentSize()) {
		s.sealSegment()
		_ = s.openSegment() // the next write tries again, and reports the error
	}
}

func (s *Spool) segmentSize() int64 { return max(reserveLimit(s.intake.limit.Load()), minSegment) }

func (s *Spool) openSegment() error {
	w := &s.writer
	if !s.isOwner() && w.lock == nil {
		lock, err := s.folder.TryLock(waiterLockName(s.start), os.O_CREATE)
		if err != nil {
			return err
		}
		w.lock, w.lockName = lock, waiterLockName(s.start)
	}
	w.place++
	seg := newSegment(placeOf(s.start, w.place), "")
	f, err := s.folder.Open(seg.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	w.segment, w.file = seg, segmentFile{file: f, direct: s.folder.OpenDirect(seg.name)}
	s.mu.Lock()
	seg.base = s.end.Load()
	s.segments = append(s.segments, seg)
	s.mu.Unlock()
	if err = s.folder.Sync(); err != nil {
		s.sealSegment()
	}
	return err
}

func (s *Spool) sealSegment() {
	w := &s.writer
	if w.segment == nil {
		return
	}
	w.file.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	w.segment.sealed = true
	w.segment, w.file = nil, segmentFile{}
	s.noteChange()
}
