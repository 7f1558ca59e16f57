package spool

import (
	"errors"
	"os"
	"slices"
	"time"
)

const (
	// A sparse segment is copied once it has not changed for this long.
	quietUsually  = 10 * time.Second
	quietWhenFull = 100 * time.Millisecond
	// copyRetry is the wait after a copy has failed.
	copyRetry = time.Second
	// maxCopyRead bounds how long a copy keeps the progress from being saved.
	maxCopyRead = 64 << 20
	copyName    = "copy"
)

var errDamaged = errors.New("a pending signal cannot be read")

// sparse reports whether half of a segment is settled, by signals or by bytes.
func (seg *segment) sparse() bool {
	return seg.sealed && seg.pending > 0 && (seg.pending <= seg.count/2 || seg.settledBytes >= seg.size/2)
}

// liveBytes estimates the size of a segment's copy.
func (seg *segment) liveBytes() int64 { return seg.size / max(seg.count, 1) * seg.pending }

// copySparse frees one run of sparse segments, whatever keeps their last
// signals pending. It reports whether any may be left.
func (s *Spool) copySparse() (more bool) {
	quiet, most := quietUsually, s.segmentSize()/2
	if s.Bytes() > s.intake.limit.Load()/2 {
		quiet = quietWhenFull
	}
	if s.Err() != nil {
		quiet, most = quietWhenFull, 0 // one at a time needs the least room
	}
	group, more := s.nextCopy(quiet, most)
	if group == nil {
		return more
	}
	err := s.copy(group)
	if err != nil {
		_ = s.folder.Remove(copyName) // the next copy overwrites one that stays
		s.noteDiskError(err)
		s.log.Debug().Err(err).Str("segment", group[0].name).Msg("the spool could not copy pending signals forward")
		for _, seg := range group {
			seg.settledAt = time.Now().Add(copyRetry)
		}
	}
	return true
}

// nextCopy returns neighbours whose pending signals make one file of about most
// bytes. Small files before them join in, or a stuck key would leave thousands.
// All are of one start: a copy's name covers every place between its first and
// its last, and between two starts there may be a third that still writes.
func (s *Spool) nextCopy(quiet time.Duration, most int64) (group []*segment, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, seg := range s.segments {
		if seg.pending != seg.pendingThen {
			seg.pendingThen, seg.settledAt = seg.pending, now
		}
	}
	isDue := func(seg *segment) bool { return seg.sparse() && now.Sub(seg.settledAt) >= quiet }
	from := slices.IndexFunc(s.segments, isDue)
	if from < 0 {
		return nil, slices.ContainsFunc(s.segments, (*segment).sparse)
	}
	to, live, read := from+1, s.segments[from].liveBytes(), s.segments[from].size
	start := s.segments[from].start()
	joins := func(seg *segment) bool {
		if !seg.sealed || seg.first == "" || seg.start() != start || live+seg.liveBytes() > most || read+seg.size > maxCopyRead {
			return false
		}
		live, read = live+seg.liveBytes(), read+seg.size
		return true
	}
	for to < len(s.segments) && isDue(s.segments[to]) && joins(s.segments[to]) {
		to++
	}
	for from > 0 && s.segments[from-1].size <= 2*live+minSegment && now.After(s.segments[from-1].settledAt) && joins(s.segments[from-1]) {
		from--
	}
	return slices.Clone(s.segments[from:to]), true
}

// copy replaces neighbouring segments by one file with their pending signals,
// which keep their order, numbers and ids. The rename is the step that counts:
// from then on a start ignores the segments that the copy's name covers.
func (s *Spool) copy(group []*segment) error {
	if group[0].first == "" {
		return errDamaged
	}
	to := newSegment(group[0].first, group[len(group)-1].last)
	s.mu.Lock()
	for _, seg := range group {
		for i := range seg.count {
			if !seg.settled.has(i) {
				to.numbers = append(to.numbers, seg.number(i))
			}
		}
	}
	s.mu.Unlock()
	if len(to.numbers) == 0 {
		return nil
	}
	_ = s.folder.Remove(copyName) // a crash may have left one
	f, err := s.folder.Open(copyName, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if err := errors.Join(s.writeCopy(f, to, group), f.Close()); err != nil {
		return err
	}
	if err := s.folder.Rename(copyName, to.name); err != nil {
		return err
	}
	if err := s.folder.Sync(); err != nil {
		s.obsolete = append(s.obsolete, to.name)
		return err
	}
	s.replace(group, to)
	return nil
}

// writeCopy writes the signals of to.numbers, with a record for each request that has any.
func (s *Spool) writeCopy(f file, to *segment, group []*segment) error {
	reader := s.NewReader()
	defer reader.Release()
	var out recordBuilder
	for _, seg := range group {
		for offset := int64(0); offset < seg.size; {
			found, err := reader.scan(seg, offset, seg.size)
			if err != nil {
				return err
			}
			if len(found.records) == 0 {
				break
			}
			first := to.count
			chunk := Chunk{segment: seg, run: found}
			chunk.each(func(_ int64, sig *Signal) {
				if to.count < int64(len(to.numbers)) && sig.Number == to.numbers[to.count] {
					out.add(sig)
					to.count++
				}
			})
			stamp(out.records, to.salt, first, true)
			if _, err := f.WriteAt(out.records, to.size); err != nil {
				return err
			}
			to.size += int64(len(out.records))
			out.records, offset = out.records[:0], found.offset+int64(len(found.records))
		}
	}
	if to.count < int64(len(to.numbers)) {
		return errDamaged // the segments stay until the reader has counted it as lost
	}
	return f.Sync()
}

// replace gives the copy the state that its signals have now.
func (s *Spool) replace(group []*segment, to *segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	to.base, to.sealed = to.numbers[0], true
	for j, number := range to.numbers {
		seg, i := s.find(number)
		if seg.settled.has(i) {
			to.settled.add(int64(j))
			continue
		}
		to.pending++
		if seg.taken.has(i) {
			to.taken.add(int64(j))
		}
		if seg.parked.has(i) {
			to.parked.add(int64(j))
		}
	}
	_, before := total(group)
	_, after := total([]*segment{to})
	s.bytes.Add(after - before)
	for _, seg := range group {
		seg.replaced = true
		s.obsolete = append(s.obsolete, seg.name)
	}
	from := slices.Index(s.segments, group[0])
	s.segments = slices.Replace(s.segments, from, from+len(group), to)
	s.progress.offset = 0 // only a first frame forgets segments
	s.noteChange()
}
