package spool

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"
)

const (
	// progressInterval is how long a change waits to be saved with later ones.
	progressInterval = 50 * time.Millisecond
	// idleAfter is how long an open segment stays once all of it is settled.
	idleAfter = time.Second
)

// noteChange has the progress saved soon. s.mu is held.
func (s *Spool) noteChange() {
	if !s.changed {
		s.changed = true
		notify(s.progress.wake)
	}
}

// keepUntilStopped does the disk work that no request waits for.
func (s *Spool) keepUntilStopped() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	sleep := func(d time.Duration) bool {
		timer.Reset(d)
		select {
		case <-timer.C:
			return true
		case <-s.stop:
			return false
		}
	}
	for looks := 1; !s.isOwner(); looks++ {
		if !sleep(adoptInterval) {
			return
		}
		s.reportKeeping(s.tryOwn(looks%adoptsPerCount == 0), "the spool of the process before this one cannot be read")
		if s.isOwner() {
			s.AdoptLeftovers() // a later process may have come and gone meanwhile
		}
	}
	for {
		select {
		case <-s.progress.wake:
			if !sleep(progressInterval) {
				return
			}
			s.reportKeeping(s.saveProgress(), "the spool's progress cannot be saved; a restart would repeat signals")
			timer.Reset(idleAfter)
		case <-timer.C:
			s.renewIfSettled()
		case <-s.stop:
			return
		}
		if more := s.copySparse(); more {
			timer.Reset(quietWhenFull)
		}
	}
}

func (s *Spool) reportKeeping(err error, message string) {
	if err != nil && !s.progress.failing {
		s.log.Error().Err(err).Msg(message)
	}
	s.progress.failing = err != nil
}

func (s *Spool) renewIfSettled() {
	if s.Bytes() == 0 {
		s.reserve.remove(s.folder)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.segments, func(seg *segment) bool { return !seg.sealed && seg.count > 0 && seg.pending == 0 }) {
		s.writer.renew.Store(true)
		notify(s.intake.wake)
	}
}

// saveProgress records the segments, and then deletes those that are settled.
// If the disk is too full for the progress, it deletes them all the same.
func (s *Spool) saveProgress() (err error) {
	var done []*segment
	s.mu.Lock()
	s.changed = false
	for _, seg := range s.segments {
		if seg.sealed && seg.pending == 0 {
			done = append(done, seg)
		}
	}
	s.mu.Unlock()
	if s.isOwner() {
		err = s.writeProgress()
	}
	if errors.Is(err, errUnlinked) || s.noteDiskError(err) {
		err = s.writeProgress()
		s.relock()
	}
	if isDiskFull(err) && len(done)+len(s.obsolete) > 0 {
		s.markProgressStale()
	}
	if err == nil || isDiskFull(err) {
		err = errors.Join(err, s.delete(done))
	}
	if err != nil {
		s.mu.Lock()
		s.noteChange()
		s.mu.Unlock()
	}
	return err
}

// markProgressStale keeps a later start from counting deleted segments as lost.
// An empty file needs no block of the disk.
func (s *Spool) markProgressStale() {
	if f, err := s.folder.Open(staleName, os.O_WRONLY|os.O_CREATE); err == nil {
		_ = errors.Join(f.Close(), s.folder.Sync()) // a failure costs only a wrong count
	}
}

// relock takes the lock anew if its file was deleted.
func (s *Spool) relock() {
	if lock, err := s.folder.TryLock(lockName, os.O_CREATE); err == nil { // else this process has it still
		_ = s.lock.Close() // nothing was written
		s.lock = lock
	}
}

// delete removes segments and the obsolete files. It forgets a segment only
// once no power loss can bring its file back.
func (s *Spool) delete(done []*segment) error {
	names, gone := slices.Clip(s.obsolete), map[*segment]bool{}
	for _, seg := range done {
		names, gone[seg] = append(names, seg.name), true
	}
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		if err := s.folder.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := s.folder.Sync(); err != nil {
		return err
	}
	s.obsolete = nil
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments = slices.DeleteFunc(s.segments, func(seg *segment) bool { return gone[seg] })
	return nil
}
