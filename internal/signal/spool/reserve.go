package spool

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	reserveName = "reserve"
	reserveStep = 16 << 10
	// fullFor is how long the room of a reserve is left to those who needed it.
	fullFor = 250 * time.Millisecond
)

var zeros [reserveStep]byte

// reserve is a file that holds room on the disk. When the disk is full it is
// deleted, for the sake of copies, progress and dead letters. No signal is
// stored without it, so new ones never take that room.
type reserve struct {
	mu     sync.Mutex
	file   file
	size   int64
	fullAt time.Time
}

// reserveLimit is the part of spool_bytes that signals leave to the reserve: one segment.
func reserveLimit(spoolBytes int64) int64 { return min(spoolBytes/segmentsPerSpool, maxSegment) }

// Room returns how much of spool_bytes signals may take.
func Room(spoolBytes int64) int64 { return spoolBytes - reserveLimit(spoolBytes) }

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// grow makes the reserve about this large.
func (r *reserve) grow(dir folder, size int64) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size+reserveStep > size {
		return nil
	}
	if time.Since(r.fullAt) < fullFor {
		return syscall.ENOSPC
	}
	if r.file == nil {
		r.file, err = dir.Open(reserveName, os.O_WRONLY|os.O_CREATE)
	}
	for err == nil && r.size+reserveStep <= size {
		_, err = r.file.WriteAt(zeros[:], r.size)
		if err == nil {
			r.size += reserveStep
		}
	}
	return err
}

func (r *reserve) remove(dir folder) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		_ = r.file.Close() // it holds nothing
	}
	r.file, r.size = nil, 0
	_ = dir.Remove(reserveName) // there may be none
}

// noteDiskError takes the error of a write to the spool's disk. If that is
// full, it frees the reserve and reports true.
func (s *Spool) noteDiskError(err error) (full bool) {
	if !isDiskFull(err) {
		return false
	}
	r := &s.reserve
	r.mu.Lock()
	if time.Since(r.fullAt) >= fullFor {
		r.fullAt = time.Now()
	}
	r.mu.Unlock()
	r.remove(s.folder)
	return true
}

// YieldReserve takes the error of a write to a file that may be on the spool's
// disk. If that was full, the reserve goes until the next signal is stored.
func (s *Spool) YieldReserve(err error) {
	if isDiskFull(err) {
		s.reserve.remove(s.folder)
	}
}
