package spool

import (
	"errors"
	"io"
	"sync"
	"syscall"
)

// A sync is cheapest when it changes neither a file's size nor its blocks, and
// goes round the page cache. So a small group is written directly, as whole
// blocks, over zeros that an earlier write has put ahead of it.
// A large one goes into a hole instead, since zeros would double its bytes.
const (
	blockSize = 4 << 10
	// maxSmall is the largest small group. Beyond it, the sync matters little.
	maxSmall = 128 << 10
	maxZeros = 512 << 10
	// maxHole is how far a file's size may run ahead of large groups. Linux
	// makes a write asynchronous only if that stays within the size.
	maxHole = 8 << 20
	// blockSlack is the most that records grow by when they become whole blocks.
	blockSlack = 2 * blockSize
)

// directFile is a file that is open for direct writes.
type directFile interface {
	io.Closer
	// writeBlocks returns nil if the next start will find them.
	writeBlocks(queue *aioQueue, blocks []byte, at int64) error
}

// directBuffer serves one direct write at a time.
type directBuffer struct {
	inUse  sync.Mutex
	blocks []byte // nil until a small group needs it
	queue  aioQueue
}

// directBuffers serve all spools. A write that finds none free is a plain one.
var directBuffers [8]directBuffer

func takeDirectBuffer() *directBuffer {
	for i := range directBuffers {
		if buf := &directBuffers[i]; buf.inUse.TryLock() {
			return buf
		}
	}
	return nil
}

// segmentFile appends to the open segment.
type segmentFile struct {
	file
	direct    directFile // nil if the file system has no use for it
	size      int64      // of the records
	filled    int64      // where the zeros after them end
	holeEnd   int64      // where the hole after them ends
	lastBlock []byte     // the records' bytes in the block that is not yet full
}

// append returns nil if the next start will find the records. It may put up to spare zeros after them.
// With uncached a large group is written directly too, for which its records move within their array.
func (f *segmentFile) append(records []byte, spare int64, uncached bool) (moved []byte, err error) {
	buf := f.bufferFor(records, uncached)
	if buf == nil {
		return records, f.appendPlain(records)
	}
	var grew bool
	if len(records) <= maxSmall {
		grew, err = f.writeOverZeros(buf, records, spare)
	} else {
		records, grew, err = f.writeInPlace(&buf.queue, records, spare)
	}
	buf.inUse.Unlock()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, io.ErrShortWrite) || isDiskFull(err) {
		f.closeDirect() // the disk has larger blocks, or no room for the zeros
		return records, f.appendPlain(records)
	}
	if err == nil && grew {
		err = f.Sync() // before Linux 6.7, a direct write on ext4 may leave the file's new size unsynced
	}
	if err == nil {
		f.advance(records)
	}
	return records, err
}

// bufferFor returns nil if the records need a plain write.
func (f *segmentFile) bufferFor(records []byte, uncached bool) *directBuffer {
	movable := uncached && cap(records) >= len(records)+blockSlack
	if f.direct == nil || len(records) > maxSmall && !movable {
		return nil
	}
	return takeDirectBuffer()
}

func (f *segmentFile) appendPlain(records []byte) error {
	err := writeSynced(f.file, records, f.size)
	if err == nil {
		f.advance(records)
	}
	return err
}

func (f *segmentFile) advance(records []byte) {
	f.size += int64(len(records))
	if inBlock := int(f.size % blockSize); inBlock <= len(records) {
		f.lastBlock, records = f.lastBlock[:0], records[len(records)-inBlock:]
	}
	f.lastBlock = append(f.lastBlock, records...)
}

func (f *segmentFile) writeOverZeros(buf *directBuffer, records []byte, spare int64) (grew bool, err error) {
	if buf.blocks == nil {
		buf.blocks = make([]byte, blockSlack+maxSmall+maxZeros) // Go starts so large an object on a page
	}
	from, to := f.size-int64(len(f.lastBlock)), f.size+int64(len(records))
	if to > f.filled {
		to += min(max(spare, 0), f.size, maxZeros) // a quiet route gets few
	}
	to = wholeBlocks(to)
	buf.blocks = append(append(buf.blocks[:0], f.lastBlock...), records...)
	clear(buf.blocks[len(buf.blocks) : to-from])
	buf.blocks = buf.blocks[:to-from]

	grew, f.filled = to > f.filled, max(f.filled, to)
	return grew, f.direct.writeBlocks(&buf.queue, buf.blocks, from)
}

// writeInPlace makes whole blocks of the records in their own array, which for its size starts on a page.
func (f *segmentFile) writeInPlace(queue *aioQueue, records []byte, spare int64) (moved []byte, grew bool, err error) {
	start := len(f.lastBlock)
	from, to := f.size-int64(start), wholeBlocks(f.size+int64(len(records)))
	blocks := records[:to-from]
	moved = blocks[start : start+len(records)]
	copy(moved, records)
	copy(blocks, f.lastBlock)
	clear(blocks[start+len(moved):])

	grew = to > max(f.filled, f.holeEnd)
	if end := to + min(max(spare, 0), maxHole); grew && f.Truncate(end) == nil { // else the write makes the file longer
		f.holeEnd = end
	}
	return moved, grew, f.direct.writeBlocks(queue, blocks, from)
}

func wholeBlocks(size int64) int64 { return (size + blockSize - 1) / blockSize * blockSize }

func (f *segmentFile) closeDirect() {
	if f.direct != nil {
		_ = f.direct.Close() // each write has had its result
	}
	f.direct = nil
}

// close cuts off the zeros, and what a failed write has left.
func (f *segmentFile) close() {
	f.closeDirect()
	_ = f.Truncate(f.size) // if this fails, a restart may send what was refused
	_ = f.Close()          // all that counts has been synced
}
