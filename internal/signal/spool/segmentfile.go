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
const (
	blockSize = 4 << 10
	// maxDirect is the largest such group. Beyond it, the sync matters little.
	maxDirect = 128 << 10
	maxZeros  = 512 << 10
)

// directFile is a file that is open for direct writes.
type directFile interface {
	io.Closer
	// writeBlocks returns nil if the next start will find them.
	writeBlocks(buf *directBuffer, at int64) error
}

// directBuffer serves one direct write at a time.
type directBuffer struct {
	inUse  sync.Mutex
	blocks []byte
	queue  aioQueue
}

// directBuffers serve all spools. A write that finds none free is a plain one.
var directBuffers [8]directBuffer

func takeDirectBuffer() *directBuffer {
	for i := range directBuffers {
		if buf := &directBuffers[i]; buf.inUse.TryLock() {
			if buf.blocks == nil {
				buf.blocks = make([]byte, 2*blockSize+maxDirect+maxZeros) // Go starts so large an object on a page
			}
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
	lastBlock []byte     // the records' bytes in the block that is not yet full
}

// append returns nil if the next start will find the records. It may put as many zeros after them.
func (f *segmentFile) append(records []byte, zeros int64) error {
	written, err := f.writeDirect(records, zeros)
	if err == nil && !written {
		err = writeSynced(f.file, records, f.size)
	}
	if err != nil {
		return err
	}
	f.size += int64(len(records))
	if inBlock := int(f.size % blockSize); inBlock <= len(records) {
		f.lastBlock, records = f.lastBlock[:0], records[len(records)-inBlock:]
	}
	f.lastBlock = append(f.lastBlock, records...)
	return nil
}

func (f *segmentFile) writeDirect(records []byte, zeros int64) (written bool, err error) {
	if f.direct == nil || len(records) > maxDirect {
		return false, nil
	}
	buf := takeDirectBuffer()
	if buf == nil {
		return false, nil
	}
	defer buf.inUse.Unlock()
	from, to := f.size-int64(len(f.lastBlock)), f.size+int64(len(records))
	if to > f.filled {
		to += min(max(zeros, 0), f.size, maxZeros) // a quiet route gets few
	}
	to = (to + blockSize - 1) / blockSize * blockSize
	buf.blocks = append(append(buf.blocks[:0], f.lastBlock...), records...)
	clear(buf.blocks[len(buf.blocks) : to-from])
	buf.blocks = buf.blocks[:to-from]

	err = f.direct.writeBlocks(buf, from)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, io.ErrShortWrite) || isDiskFull(err) {
		f.closeDirect() // the disk has larger blocks, or no room for the zeros
		return false, nil
	}
	if err == nil && to > f.filled {
		err = f.Sync() // before Linux 6.7, a direct write on ext4 may leave the file's new size unsynced
	}
	f.filled = max(f.filled, to)
	return true, err
}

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
