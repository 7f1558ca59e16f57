// Package logsink stands between a logger and a writer that may be slow, so
// that no request waits for a log line. Lines that do not fit are dropped
// whole, and counted.
package logsink

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const (
	// capacity is the size of each of the two buffers: one fills while the
	// other is written.
	capacity = 2 << 20
	// firstCapacity serves until a buffer is full once. Bytes that are never
	// written still count for the collector, which lets as much garbage gather.
	firstCapacity = 512 << 10
	// reserve is kept for warnings and errors, so that a flood of access lines
	// cannot crowd them out.
	reserve = 128 << 10
	// writePause is the pause after a write, in which lines collect and wake nobody.
	writePause   = 2 * time.Millisecond
	closeTimeout = 2 * time.Second
)

var newline = []byte{'\n'}

// Sink is a writer of whole lines that never blocks, and allocates at most twice.
type Sink struct {
	out     io.Writer
	perLine bool // out takes one line per Write
	wake    chan struct{}
	done    chan struct{}
	dropped atomic.Uint64

	mu     sync.Mutex // guards the rest, and is never held across a write to out
	buf    []byte
	idle   bool // writeLoop waits for wake
	closed bool
}

// New returns a sink that writes to w from one goroutine, which Close stops.
func New(w io.Writer) *Sink {
	s := &Sink{
		out:  w,
		wake: make(chan struct{}, 1),
		done: make(chan struct{}),
		buf:  make([]byte, 0, firstCapacity),
	}
	switch w.(type) {
	case zerolog.ConsoleWriter, *zerolog.ConsoleWriter:
		s.perLine = true
	}
	go s.writeLoop(make([]byte, 0, firstCapacity))
	return s
}

// Write copies one line, with its newline. It reports success for a dropped
// line too, because zerolog follows an error with a blocking write to stderr.
func (s *Sink) Write(line []byte) (int, error) {
	return s.WriteLevel(zerolog.NoLevel, line)
}

// WriteLevel is Write for a line of a known level; zerolog prefers it.
func (s *Sink) WriteLevel(level zerolog.Level, line []byte) (int, error) {
	limit := capacity - reserve
	if level >= zerolog.WarnLevel && level <= zerolog.PanicLevel {
		limit = capacity
	}
	s.mu.Lock()
	if s.closed || len(s.buf)+len(line) > limit {
		s.dropped.Add(1)
	} else {
		if len(s.buf)+len(line) > cap(s.buf) {
			s.buf = append(make([]byte, 0, capacity), s.buf...)
		}
		s.buf = append(s.buf, line...)
		s.notify()
	}
	s.mu.Unlock()
	return len(line), nil
}

// Dropped counts the lines that found no room or that the writer refused.
func (s *Sink) Dropped() uint64 { return s.dropped.Load() }

// Close writes what is buffered, and gives up on a stalled writer after two
// seconds. Later lines are dropped.
func (s *Sink) Close() {
	s.mu.Lock()
	s.closed = true
	s.notify()
	s.mu.Unlock()

	select {
	case <-s.done:
	case <-time.After(closeTimeout):
		s.mu.Lock()
		s.drop(s.buf)
		s.buf = s.buf[:0]
		s.mu.Unlock()
	}
}

// notify needs mu. Each idle spell gets one send, so the channel has room.
func (s *Sink) notify() {
	if s.idle {
		s.idle = false
		s.wake <- struct{}{}
	}
}

func (s *Sink) writeLoop(lines []byte) {
	defer close(s.done)
	for {
		s.mu.Lock()
		lines, s.buf = s.buf, lines[:0]
		s.idle = len(lines) == 0
		closed := s.closed
		s.mu.Unlock()

		s.flush(lines)
		switch {
		case closed:
			return
		case len(lines) == 0:
			<-s.wake
		default:
			time.Sleep(writePause)
		}
	}
}

func (s *Sink) flush(lines []byte) {
	for len(lines) > 0 {
		end := len(lines)
		if s.perLine {
			if i := bytes.IndexByte(lines, '\n'); i >= 0 {
				end = i + 1
			}
		}
		if n, err := s.out.Write(lines[:end]); err != nil {
			s.drop(lines[min(n, end):end])
		}
		lines = lines[end:]
	}
}

func (s *Sink) drop(lines []byte) { s.dropped.Add(uint64(bytes.Count(lines, newline))) }
