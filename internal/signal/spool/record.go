package spool

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"time"

	"github.com/gw/gw/internal/task"
)

// A record is the signals of one request. Its numbers are little-endian, and
// docs/delivery.md describes it for users.
const (
	atMarker   = 0  // 4 bytes of the segment's salt, by which a reader finds a record after damage
	atChecksum = 4  // CRC-32C of all that follows, started from the other 4 bytes of the salt
	atLength   = 8  // of the whole record
	atFirst    = 12 // the number of its first signal within the segment
	atCount    = 16
	atAccepted = 20 // Unix nanoseconds
	atTTL      = 28 // nanoseconds; 0 for none
	// Then come the id of the request's first signal, and the envelope. Each signal is
	// a lane byte, how many before it a copy has left out, its sender's id if the lane
	// byte has hasSenderID, and its text. Format 1 has no ids and no such counts.
	headerSize  = 36
	idSize      = 8
	hasSenderID = 0x80

	// MaxRecord is the most bytes that one request may take in a spool.
	MaxRecord = 1 << 30
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Request is the signals of one request. Append keeps none of its slices.
type Request struct {
	Task     *task.Task // that waits for the disk, or nil
	Accepted time.Time
	TTL      time.Duration // 0 for none
	Envelope []byte
	Signals  [][]byte
	Lanes    []uint8 // one for each signal, below 128; empty puts all in lane 0
	// SenderIDs has one for each signal, or none. An empty one is no id.
	SenderIDs [][]byte
}

// Size returns the bytes that the request takes in a spool.
func (r *Request) Size() int64 {
	size := headerSize + idSize + textSize(r.Envelope)
	for _, signal := range r.Signals {
		size += 2 + textSize(signal)
	}
	for _, id := range r.SenderIDs {
		if len(id) > 0 {
			size += textSize(id)
		}
	}
	return size
}

func textSize(text []byte) int64 {
	return int64((bits.Len(uint(len(text))|1)+6)/7 + len(text))
}

// appendRecord leaves to stamp the fields that depend on the segment.
func appendRecord(dst []byte, r *Request) []byte {
	start := len(dst)
	dst = appendHead(dst, r.Accepted.UnixNano(), r.TTL, 0, r.Envelope)
	for i, signal := range r.Signals {
		var lane uint8
		if len(r.Lanes) > 0 {
			lane = r.Lanes[i]
		}
		var senderID []byte
		if len(r.SenderIDs) > 0 {
			senderID = r.SenderIDs[i]
		}
		dst = appendSignal(dst, lane, 0, senderID, signal)
	}
	record(dst[start:]).grown(len(r.Signals))
	return dst
}

func appendSignal(dst []byte, lane uint8, skipped int, senderID, data []byte) []byte {
	if len(senderID) > 0 {
		lane |= hasSenderID
	}
	dst = binary.AppendUvarint(append(dst, lane), uint64(skipped))
	if len(senderID) > 0 {
		dst = appendText(dst, senderID)
	}
	return appendText(dst, data)
}

func appendHead(dst []byte, accepted int64, ttl time.Duration, id uint64, envelope []byte) []byte {
	var head [headerSize + idSize]byte
	binary.LittleEndian.PutUint64(head[atAccepted:], uint64(accepted))
	binary.LittleEndian.PutUint64(head[atTTL:], uint64(ttl))
	binary.LittleEndian.PutUint64(head[headerSize:], id)
	return appendText(append(dst, head[:]...), envelope)
}

// grown brings the header up to date after signals were appended.
func (r record) grown(signals int) {
	binary.LittleEndian.PutUint32(r[atCount:], r.field(atCount)+uint32(signals))
	binary.LittleEndian.PutUint32(r[atLength:], uint32(len(r)))
}

// recordBuilder makes the records of a copy.
type recordBuilder struct {
	records []byte
	start   int    // of the last one
	id      uint64 // of its request's first signal
	next    int    // the Index after that of its last signal
}

func (b *recordBuilder) add(sig *Signal) {
	if id := sig.ID - uint64(sig.Index); len(b.records) == 0 || id != b.id {
		b.start, b.id, b.next = len(b.records), id, 0
		b.records = appendHead(b.records, sig.Accepted, sig.TTL, id, sig.Envelope)
	}
	b.records = appendSignal(b.records, sig.Lane, sig.Index-b.next, sig.SenderID, sig.Data)
	b.next = sig.Index + 1
	record(b.records[b.start:]).grown(1)
}

func appendText(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func cutText(b []byte) (text, rest []byte, ok bool) {
	length, n := binary.Uvarint(b)
	if n <= 0 || length > uint64(len(b)-n) {
		return nil, nil, false
	}
	return b[n : n+int(length)], b[n+int(length):], true
}

// record is bytes that start with a whole header.
type record []byte

func (r record) field(at int) uint32 { return binary.LittleEndian.Uint32(r[at:]) }
func (r record) length() int64       { return int64(r.field(atLength)) }
func (r record) first() int64        { return int64(r.field(atFirst)) }
func (r record) end() int64          { return r.first() + int64(r.field(atCount)) }

func (r record) checksum(salt uint64) uint32 {
	return crc32.Update(uint32(salt>>32), castagnoli, r[atLength:r.length()])
}

// stamp makes records part of the segment with this salt, numbered from first.
func stamp(records []byte, salt uint64, first int64, keepIDs bool) {
	for r := record(records); len(r) > 0; r = r[r.length():] {
		if !keepIDs {
			binary.LittleEndian.PutUint64(r[headerSize:], salt+uint64(first))
		}
		binary.LittleEndian.PutUint32(r[atMarker:], uint32(salt))
		binary.LittleEndian.PutUint32(r[atFirst:], uint32(first))
		binary.LittleEndian.PutUint32(r[atChecksum:], r.checksum(salt))
		first = r.end()
	}
}

// plausible judges the header alone, of a record at an offset in a file of this size.
func (r record) plausible(salt uint64, offset, size int64) bool {
	end := offset + r.length()
	return r.field(atMarker) == uint32(salt) && r.length() > headerSize && r.length() <= MaxRecord &&
		end <= size && r.first() < r.end() && r.end() <= end
}

// sound judges a plausible record whose bytes are all there. The salt is in the
// checksum, so what a file held under another name never passes.
func (r record) sound(seg *segment) bool {
	if r.checksum(seg.salt) != r.field(atChecksum) {
		return false
	}
	var sig Signal
	rest, ok := r.readRequest(seg, &sig)
	for i := r.first(); ok && i < r.end(); i++ {
		rest, ok = readSignal(rest, seg.version, &sig)
	}
	return ok && len(rest) == 0
}

// readRequest sets what the signals of a record share, and returns their bytes.
func (r record) readRequest(seg *segment, sig *Signal) (rest []byte, ok bool) {
	sig.Accepted = int64(binary.LittleEndian.Uint64(r[atAccepted:]))
	sig.TTL = time.Duration(binary.LittleEndian.Uint64(r[atTTL:]))
	rest, id := r[headerSize:r.length()], seg.salt+uint64(r.first())
	if seg.version > 1 {
		if len(rest) < idSize {
			return nil, false
		}
		id, rest = binary.LittleEndian.Uint64(rest), rest[idSize:]
	}
	sig.ID, sig.Index = id-1, -1
	sig.Envelope, rest, ok = cutText(rest)
	return rest, ok
}

// readSignal moves sig on to the next signal of its record.
func readSignal(b []byte, version int, sig *Signal) (rest []byte, ok bool) {
	if len(b) == 0 {
		return nil, false
	}
	sig.Lane, sig.SenderID, rest = b[0]&^hasSenderID, nil, b[1:]
	var skipped uint64
	if version > 1 {
		var n int
		skipped, n = binary.Uvarint(rest)
		if n <= 0 || skipped > MaxRecord {
			return nil, false
		}
		rest = rest[n:]
	}
	if b[0]&hasSenderID != 0 {
		if sig.SenderID, rest, ok = cutText(rest); !ok {
			return nil, false
		}
	}
	sig.ID, sig.Index = sig.ID+skipped+1, sig.Index+int(skipped)+1
	sig.Data, rest, ok = cutText(rest)
	return rest, ok
}
