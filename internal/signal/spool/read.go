package spool

import (
	"errors"
	"io/fs"
	"os"
	"sort"
	"time"
)

// Position is a place between two signals. The zero value is before all of them.
type Position struct {
	// Number is that of the signal after it. Numbers rise in the order of
	// acceptance, start above 0, and hold only while the spool is open.
	Number int64
	offset int64  // at or before that signal's record,
	salt   uint64 // in this segment
}

// Signal is a pending signal. Its slices are borrowed from a Chunk.
type Signal struct {
	Position
	// ID stays the same through a restart.
	ID       uint64
	Index    int // within its request
	Lane     uint8
	Parked   bool
	Accepted int64 // Unix nanoseconds
	TTL      time.Duration
	Envelope []byte
	SenderID []byte // or empty
	Data     []byte
}

// Chunk is the stretch of a spool between two positions.
type Chunk struct {
	From, To Position

	segment *segment
	run
	signal Signal
}

// each shows visit every signal of a chunk, with its index in the segment.
func (c *Chunk) each(visit func(index int64, sig *Signal)) {
	seg, sig, offset := c.segment, &c.signal, c.offset
	for r := record(c.records); len(r) > 0; r = r[r.length():] {
		rest, _ := r.readRequest(seg, sig)
		for i := r.first(); i < r.end(); i++ {
			rest, _ = readSignal(rest, seg.version, sig)
			sig.Position = Position{seg.number(i), offset, seg.salt}
			visit(i, sig)
		}
		offset += r.length()
	}
}

// End returns the Number that the next signal gets, or 0 while nothing can be read.
func (s *Spool) End() int64 { return s.end.Load() }

// Reader reads a spool back from the disk. It serves one goroutine.
type Reader struct {
	spool   *Spool
	scanner scanner
	chunk   Chunk
}

// NewReader returns a reader, whose buffer grows to the largest record that it reads.
func (s *Spool) NewReader() *Reader { return &Reader{spool: s} }

// Size returns the bytes of the reader's buffer.
func (r *Reader) Size() int64 { return int64(cap(r.scanner.buf)) }

// Release gives the buffer to other readers, and ends the last chunk. The reader can still be used.
func (r *Reader) Release() {
	if buf := r.scanner.buf[:0]; buf != nil {
		recordBuffers.Put(&buf)
	}
	r.scanner.buf, r.chunk = nil, Chunk{}
}

// Read returns the chunk that a position before End lies in, valid until the
// next call. Signals that damage has made unreadable are settled, and counted in lost.
func (r *Reader) Read(from Position) (_ *Chunk, lost int64, err error) {
	s, c := r.spool, &r.chunk
	s.mu.Lock()
	if c.From.Number <= from.Number && from.Number < c.To.Number && !c.isStale() {
		s.mu.Unlock()
		return c, 0, nil
	}
	*c = Chunk{}
	seg := s.firstPending(from.Number)
	if seg == nil {
		*c = Chunk{From: from, To: Position{Number: s.end.Load()}}
		if last := len(s.segments) - 1; last >= 0 {
			c.To.offset, c.To.salt = s.segments[last].size, s.segments[last].salt
		}
		s.mu.Unlock()
		return c, 0, nil
	}
	size, count, index, offset := seg.size, seg.count, seg.index(from.Number), int64(0)
	to := Position{seg.end(), size, seg.salt}
	s.mu.Unlock()

	if from.salt == seg.salt {
		offset = from.offset
	}
	found, err := r.scan(seg, offset, size)
	if err != nil {
		return nil, 0, err
	}
	first := count
	*c = Chunk{From: from, To: to, segment: seg}
	if len(found.records) > 0 && found.end <= count {
		first, c.run = record(found.records).first(), found
		c.To = Position{seg.number(max(found.end, index)), found.offset + int64(len(found.records)), seg.salt}
	}
	return c, s.lose(seg, index, first), nil
}

// ReadNear returns a chunk that starts at or before a number, and near it. It
// needs no position, since it finds records by their marker. From and To are not set.
func (r *Reader) ReadNear(number int64) (*Chunk, error) {
	s := r.spool
	r.chunk = Chunk{}
	s.mu.Lock()
	seg := s.firstPending(number)
	if seg == nil {
		s.mu.Unlock()
		return &r.chunk, nil
	}
	size, count, index := seg.size, seg.count, seg.index(number)
	s.mu.Unlock()
	guess := int64(float64(size) * float64(index+1) / float64(count))
	for back := int64(readSize / 2); ; back *= 2 {
		offset := max(guess-back, 0)
		found, err := r.scan(seg, offset, size)
		if err != nil {
			return nil, err
		}
		if len(found.records) == 0 || record(found.records).first() > index {
			if offset == 0 {
				return &r.chunk, nil
			}
			continue
		}
		for err == nil && len(found.records) > 0 && found.end <= index {
			found, err = r.scan(seg, found.offset+int64(len(found.records)), size)
		}
		if found.end <= count {
			r.chunk = Chunk{segment: seg, run: found}
		}
		return &r.chunk, err
	}
}

func (r *Reader) scan(seg *segment, offset, size int64) (run, error) {
	f, err := r.spool.folder.Open(seg.name, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return run{}, nil
	}
	if err != nil {
		return run{}, err
	}
	defer f.Close()
	if r.scanner.buf == nil {
		r.scanner.buf = *recordBuffers.Get().(*[]byte)
	}
	return r.scanner.next(f, seg, offset, size)
}

// after returns the index of the first segment that ends after a number. s.mu is held.
func (s *Spool) after(number int64) int {
	return sort.Search(len(s.segments), func(i int) bool { return s.segments[i].end() > number })
}

// find returns where a pending signal is. s.mu is held.
func (s *Spool) find(number int64) (seg *segment, index int64) {
	seg = s.segments[s.after(number)]
	return seg, seg.index(number)
}

func (s *Spool) firstPending(number int64) *segment {
	for _, seg := range s.segments[s.after(number):] {
		if seg.pending > 0 {
			return seg
		}
	}
	return nil
}

// lose settles the signals of a segment, between two indexes, that exist nowhere else.
func (s *Spool) lose(seg *segment, from, to int64) (lost int64) {
	s.mu.Lock()
	for i := from; i < to && !seg.replaced; i++ {
		if !seg.settled.has(i) && !seg.taken.has(i) {
			s.settle(seg, i)
			lost++
		}
	}
	s.mu.Unlock()
	if lost > 0 {
		s.log.Error().Str("segment", seg.name).Int64("signals", lost).Msg("signals lost to damage in the spool")
	}
	return lost
}

func (c *Chunk) isStale() bool { return c.segment != nil && c.segment.replaced }

// Offer shows take each signal of a chunk that is neither settled nor taken, in
// order. One that it takes is not offered again until Return. take must not call
// the spool. Offer reports false if the signals have moved, and must be read again.
func (s *Spool) Offer(c *Chunk, take func(*Signal) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.isStale() {
		return false
	}
	seg := c.segment
	c.each(func(i int64, sig *Signal) {
		sig.Parked = seg.parked.has(i)
		if !seg.settled.has(i) && !seg.taken.has(i) && take(sig) {
			seg.taken.add(i)
		}
	})
	return true
}

// Settled is a taken signal that has ended.
type Settled struct {
	Number int64
	Bytes  int // of its Data and SenderID
}

// Settle ends signals. No later start sends them, unless it follows a crash
// within progressInterval.
func (s *Spool) Settle(signals []Settled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var seg *segment
	for _, sig := range signals {
		if seg == nil || sig.Number < seg.base || sig.Number >= seg.end() {
			seg, _ = s.find(sig.Number)
		}
		seg.settledBytes += int64(sig.Bytes)
		s.settle(seg, seg.index(sig.Number))
	}
}

func (s *Spool) settle(seg *segment, index int64) {
	seg.settled.add(index)
	seg.unsaved.add(index / 64)
	seg.changed = true
	seg.pending--
	if seg.pending == 0 {
		s.bytes.Add(-seg.size)
	}
	if seg.parked.has(index) {
		s.parked.Add(-1)
	}
	s.noteChange()
}

// Return gives back a taken signal, which stays pending. With park, it is
// offered as Parked for as long as the spool is open.
func (s *Spool) Return(number int64, park bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seg, index := s.find(number)
	seg.taken.remove(index)
	if park && !seg.parked.has(index) {
		seg.parked.add(index)
		s.parked.Add(1)
	}
}

// Parked returns how many pending signals are parked.
func (s *Spool) Parked() int64 { return s.parked.Load() }
