package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
)

const (
	// adoptInterval is how often a process looks whether the one before it has left.
	adoptInterval = 20 * time.Millisecond
	// adoptsPerCount is how many such looks pass between two counts of that one's signals.
	adoptsPerCount = 25
	// leftoversRetry is how often the owner looks whether a later process has left.
	leftoversRetry = 250 * time.Millisecond
)

// waiterLockName is the lock of a process that writes segments before it owns the folder.
func waiterLockName(start int64) string { return fmt.Sprintf("lock-%016x", start) }

// tryOwn is tryAdopt, for which a wait is no error. With count, it then brings Foreign up to date.
func (s *Spool) tryOwn(count bool) error {
	err := s.tryAdopt()
	if !errors.Is(err, errLocked) {
		return err
	}
	if !count {
		return nil
	}
	found, err := survey(s.folder, func(start int64) bool { return start != s.start })
	if err == nil {
		s.setForeign(total(found.segments))
	}
	return err
}

// tryAdopt makes the folder this process's. It fails with errLocked while an earlier one runs.
func (s *Spool) tryAdopt() error {
	lock, err := s.folder.TryLock(lockName, os.O_CREATE)
	if err != nil {
		return err
	}
	found, err := s.surveyEnded(func(start int64) bool { return start < s.start })
	if err != nil {
		_ = lock.Close() // an earlier process that waits must get it
		return err
	}
	for _, seg := range found.torn {
		s.cut(seg)
	}
	s.lock, s.obsolete = lock, found.obsolete
	s.progress.serial, s.progress.turn = found.progress.serial, found.progress.turn
	s.adopt(append(found.missing, found.segments...)) // the reader counts the missing as lost
	return nil
}

// surveyEnded reads the segments of the starts that are wanted. It fails with
// errLocked if any of their processes may still write. The caller has the folder's lock.
func (s *Spool) surveyEnded(wanted func(start int64) bool) (contents, error) {
	starts, err := listStarts(s.folder)
	if err != nil {
		return contents{}, err
	}
	ended := map[int64]bool{}
	for _, start := range starts {
		if !wanted(start) {
			continue
		}
		lock, err := s.folder.TryLock(waiterLockName(start), 0)
		if err == nil {
			_ = errors.Join(s.folder.Remove(waiterLockName(start)), lock.Close()) // one that stays does no harm
		} else if !errors.Is(err, fs.ErrNotExist) {
			return contents{}, err
		}
		ended[start] = true
	}
	// Only now are the sizes of their files final.
	return survey(s.folder, func(start int64) bool { return ended[start] })
}

func (s *Spool) setForeign(pending, bytes int64) {
	s.foreign.Store(pending)
	s.bytes.Add(bytes - s.foreignBytes.Swap(bytes))
}

// Foreign returns about how many signals the process before this one has yet to hand over.
func (s *Spool) Foreign() int64 { return s.foreign.Load() }

// cut removes what follows the last sound record of a segment.
func (s *Spool) cut(seg *segment) {
	var rest [headerSize]byte
	f, err := s.folder.Open(seg.name, os.O_RDWR)
	if err == nil {
		_, _ = f.ReadAt(rest[:], seg.size) // it may end sooner
		// A killed process may not have synced records that the progress will now count.
		err = errors.Join(f.Truncate(seg.size), f.Sync(), f.Close())
	}
	if rest != [headerSize]byte{} { // else these were the zeros ahead of the records
		s.log.Warn().AnErr("cut_error", err).Str("segment", seg.name).Int64("offset", seg.size).
			Msg("the spool ended in a record that was not written whole; it is cut off")
	}
}

// adopt numbers segments and makes them readable. The first call puts them
// before this process's own, and a later one after.
func (s *Spool) adopt(found []*segment) {
	pending, bytes := total(found)
	s.observer.Stored(pending)
	s.mu.Lock()
	at := len(s.segments)
	if !s.isOwner() {
		at = 0
	}
	s.segments = slices.Insert(s.segments, at, found...)
	next := max(s.End(), 1)
	for _, seg := range s.segments[at:] {
		seg.base = next
		next += seg.count
	}
	s.bytes.Add(bytes)
	s.setForeign(0, 0)
	s.end.Store(next)
	s.noteChange()
	s.mu.Unlock()
	s.observer.Readable(nil)
}

func (s *Spool) isOwner() bool { return s.End() > 0 }

// AdoptLeftovers takes over the segments of a later process, which ends
// without owning the folder. It does not wait for that.
func (s *Spool) AdoptLeftovers() {
	s.writer.leftovers.Store(true)
	notify(s.intake.wake)
}

// appendLeftovers runs between writes, since it puts segments after the open one.
func (s *Spool) appendLeftovers() {
	if !s.isOwner() || !s.writer.leftovers.Swap(false) {
		return
	}
	left, err := s.surveyEnded(func(start int64) bool { return start > s.start })
	switch {
	case errors.Is(err, errLocked):
		time.AfterFunc(leftoversRetry, s.AdoptLeftovers)
	case err != nil:
		s.log.Error().Err(err).Msg("signals that the new process accepted cannot be read; the next start tries again")
	case len(left.segments) > 0:
		s.sealSegment()
		s.start = left.segments[len(left.segments)-1].start() + 1
		s.adopt(left.segments)
	}
}
