package spool

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
)

// The progress is a log of frames. A file's first frame has all that is known,
// and each later one what has changed. When those have outgrown the first, the
// other file is overwritten in place. A torn write so leaves one file whole.
//
// A frame is a CRC-32C and a length, and then varints: a serial number, and for
// each segment its salt, size and count, how many leading words of its bitmap of
// settled signals are full, how many words follow, and the index and bits of each.
// A file of format 1 has one frame, whose words follow each other with no index.
var (
	progressNames        = [2]string{"progress-a.v2", "progress-b.v2"}
	format1ProgressNames = [2]string{"progress-a.v1", "progress-b.v1"}
)

const (
	// staleName is an empty file, which says that segments were deleted after the last frame.
	staleName = "progress-stale"

	frameHeader = 8
	// leastProgress is the size to which a file may grow however small its first frame is.
	leastProgress = 16 << 10
)

// progress is the state of the goroutine that saves it.
type progress struct {
	wake    chan struct{}
	files   [2]file
	turn    int    // which of them has the last frame
	offset  int64  // of the next frame there; 0 if that must be a first one
	serial  uint64 // of the last frame
	limit   int64  // of offset
	buf     []byte
	failing bool
}

func (p *progress) close() {
	for i, f := range p.files {
		if f != nil {
			_ = f.Close() // it has been synced, or has failed
		}
		p.files[i] = nil
	}
}

// appendFrame marks the segments as saved.
func appendFrame(dst []byte, serial uint64, segments []*segment, whole bool) []byte {
	dst = binary.AppendUvarint(append(dst, make([]byte, frameHeader)...), serial)
	for _, seg := range segments {
		if !whole && !seg.changed {
			continue
		}
		var full int64
		for whole && full < int64(len(seg.settled)) && seg.settled[full] == math.MaxUint64 {
			full++
		}
		wanted := func(i int64) bool { return seg.settled[i] != 0 && (whole || seg.unsaved.has(i)) }
		var words int64
		for i := full; i < int64(len(seg.settled)); i++ {
			if wanted(i) {
				words++
			}
		}
		dst = binary.AppendUvarint(dst, seg.salt)
		for _, n := range [...]int64{seg.size, seg.count, full, words} {
			dst = binary.AppendUvarint(dst, uint64(n))
		}
		for i := full; i < int64(len(seg.settled)); i++ {
			if wanted(i) {
				dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(i)), seg.settled[i])
			}
		}
		clear(seg.unsaved)
		seg.changed = false
	}
	binary.LittleEndian.PutUint32(dst[4:], uint32(len(dst)))
	binary.LittleEndian.PutUint32(dst, crc32.Checksum(dst[4:], castagnoli))
	return dst
}

// saved is what a progress file says. Its serial is 0 if it has no whole frame.
type saved struct {
	serial   uint64
	turn     int
	segments map[uint64]*segment // by salt
}

func parseProgress(b []byte, version int) saved {
	known := saved{segments: map[uint64]*segment{}}
	for len(b) >= frameHeader {
		length := int64(binary.LittleEndian.Uint32(b[4:]))
		if length < frameHeader || length > int64(len(b)) || crc32.Checksum(b[4:length], castagnoli) != binary.LittleEndian.Uint32(b) {
			break
		}
		serial, n := binary.Uvarint(b[frameHeader:length])
		if n <= 0 || known.serial > 0 && serial != known.serial+1 {
			break // it is from an earlier turn of this file
		}
		if !known.addFrame(b[frameHeader+n:length], version) {
			return saved{}
		}
		known.serial, b = serial, b[length:]
	}
	return known
}

func (known *saved) addFrame(b []byte, version int) (ok bool) {
	ok = true
	next := func() uint64 {
		value, n := binary.Uvarint(b)
		ok = ok && n > 0
		b = b[max(n, 0):]
		return value
	}
	for ok && len(b) > 0 {
		salt, size, count, full, words := next(), next(), next(), next(), next()
		if size > 2*maxSegment+2*MaxRecord || count > size || full > count/64 || words > uint64(len(b)) {
			return false
		}
		seg := known.segments[salt]
		if seg == nil {
			seg = &segment{salt: salt, sealed: true}
			known.segments[salt] = seg
		}
		seg.size, seg.count = max(seg.size, int64(size)), max(seg.count, int64(count))
		for i := range full {
			seg.settled.addWord(int64(i), math.MaxUint64)
		}
		for i := range words {
			index := full + i
			if version > 1 {
				index = next()
			}
			word := next()
			if index > count/64 || index == count/64 && word>>(count%64) != 0 {
				return false
			}
			seg.settled.addWord(int64(index), word)
		}
	}
	return ok
}

// readProgress returns the newest. With none, every signal in the spool is pending.
func readProgress(dir folder) (newest saved, err error) {
	for i, name := range append(progressNames[:], format1ProgressNames[:]...) {
		f, err := dir.Open(name, os.O_RDONLY)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return newest, err
		}
		b, err := io.ReadAll(io.NewSectionReader(f, 0, math.MaxUint32))
		_ = f.Close() // nothing was written
		if err != nil {
			return newest, err
		}
		if known := parseProgress(b, versionOf(name)); known.serial > newest.serial {
			newest = known
			newest.turn = i % 2
		}
	}
	return newest, nil
}

// writeProgress saves a frame. After a failure, the next one has all that is known.
func (s *Spool) writeProgress() error {
	p := &s.progress
	turn, at := p.turn, p.offset
	if at == 0 || at > p.limit {
		turn, at = 1-turn, 0
	}
	p.serial++
	s.mu.Lock()
	p.buf = appendFrame(p.buf[:0], p.serial, s.segments, at == 0)
	s.mu.Unlock()
	if err := p.write(s.folder, turn, at); err != nil {
		p.offset = 0
		p.close()
		return err
	}
	p.turn, p.offset = turn, at+int64(len(p.buf))
	if at == 0 {
		p.limit = max(2*p.offset, leastProgress)
		_ = s.folder.Remove(staleName) // mostly there is none
	}
	return nil
}

func (p *progress) write(dir folder, turn int, at int64) (err error) {
	if p.files[turn] == nil {
		p.files[turn], err = dir.Open(progressNames[turn], os.O_WRONLY|os.O_CREATE)
		if err == nil {
			err = dir.Sync()
		}
		if err != nil {
			return err
		}
	}
	return writeSynced(p.files[turn], p.buf, at)
}
