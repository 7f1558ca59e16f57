package netloop

import (
	"errors"
	"io"
	"math"
	"sync/atomic"
	"time"
)

const (
	// maxTunnelPipes bounds the descriptors and the kernel's memory that tunnels take. Any others copy.
	maxTunnelPipes = 16
	// A way keeps its pipe for pipeLinger after it last moved leastBulk at once.
	pipeLinger = 100 * time.Millisecond
	leastBulk  = 16 << 10
)

// tunnelPipes is of the whole process, as the limit on descriptors is.
var tunnelPipes atomic.Int32

// tunnelPipe moves one way's bytes inside the kernel.
type tunnelPipe struct {
	Pipe
	held   int
	bulkAt time.Time
}

// openPipe leaves w as it is if the bytes must be copied.
func (w *way) openPipe(now time.Time) {
	if !w.dst.copiesInKernel() || !w.src.copiesInKernel() || tunnelPipes.Load() >= maxTunnelPipes || !w.src.maySplice() {
		return
	}
	pipe := &tunnelPipe{bulkAt: now}
	if tunnelPipes.Add(1) > maxTunnelPipes || !pipe.Open(w.dst, w.src) {
		tunnelPipes.Add(-1)
		return
	}
	w.pipe = pipe
}

func (w *way) closePipe() {
	if w.pipe != nil {
		w.pipe.Close()
		w.pipe = nil
		tunnelPipes.Add(-1)
	}
}

// closeUnusedPipe returns when to call it again, or zero if a write's end will wake the task anyway.
func (w *way) closeUnusedPipe(now time.Time) (lookAt time.Time) {
	if w.pipe.held > 0 {
		return lookAt
	}
	if until := w.pipe.bulkAt.Add(pipeLinger); now.Before(until) {
		return until
	}
	w.closePipe()
	return lookAt
}

// fillPipe leaves all that is unusual, the stream's end too, to a plain read.
func (w *way) fillPipe(now time.Time) (int, error) {
	if !w.src.maySplice() {
		w.closePipe()
		return 0, nil
	}
	n, err := w.pipe.Fill(math.MaxInt64)
	if errors.Is(err, io.EOF) {
		w.closePipe()
		return 0, nil
	}
	w.pipe.held = n
	if n >= leastBulk {
		w.pipe.bulkAt = now
	}
	return n, err
}

// emptyPipe sends what dst takes now. A failure is left in dst.
func (w *way) emptyPipe() {
	w.dst.Flush()
	if w.dst.Sent() {
		w.pipe.held -= w.pipe.TryEmpty(w.pipe.held)
	}
}

// maySplice reports whether a splice would get what the next Read would.
func (s *Socket) maySplice() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.early) == 0 && !s.broken && !s.urgent
}
