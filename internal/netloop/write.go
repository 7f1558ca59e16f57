package netloop

import (
	"os"
	"time"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/task"
)

const (
	// maxDeferred is the most that waits for the end of a round. Sent together, small
	// writes keep the kernel's code in the cache, and wake a peer once for several.
	maxDeferred = 4 << 10
	// maxPiece is the most that one system call, and so one hold of the lock, takes.
	maxPiece = 256 << 10
	// looksPerSilence is how often a waiting write looks for progress within its
	// limit. The poller is no guide: Linux wakes a writer only when a third of the
	// socket's buffer is free, and that can be megabytes.
	looksPerSilence = 8
)

// EndsWrite are the causes that end a write. Any other waits for its end, so that a message is not left half sent.
const EndsWrite = task.Shutdown | task.Cancelled

// Queue adds b, which may be nil, to what is to be sent, and takes it from the caller.
func (s *Socket) Queue(b *buffer.Buffer) {
	if b != nil && s.tls != nil {
		s.encrypt(b.B)
		b.Release()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue(b)
}

func (s *Socket) queue(b *buffer.Buffer) {
	switch {
	case b == nil:
	case s.writeErr != nil:
		b.Release()
	case s.out == nil:
		s.out, s.outStart = b, 0
	default:
		s.out = s.out.Append(b.B)
		b.Release()
	}
}

// Send is Queue, and then sends without waiting: at the end of the round, if it is little.
// What the peer does not take yet follows by itself. Unless ready, the caller should wait for that.
func (s *Socket) Send(b *buffer.Buffer) (ready bool) {
	if s.tls != nil {
		s.Queue(b)
		b = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue(b)
	if len(s.unsent()) <= maxDeferred && !s.flushDue && s.out != nil {
		s.flushDue = s.loop.AtRoundEnd(s)
	}
	if len(s.unsent()) > maxDeferred || !s.flushDue {
		s.send(nil, false)
	}
	return len(s.unsent()) <= maxDeferred && s.writeErr == nil
}

// Flush sends what is queued, as far as that needs no wait.
func (s *Socket) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushDue = false
	s.send(nil, false)
}

func (s *Socket) unsent() []byte {
	if s.out == nil {
		return nil
	}
	return s.out.B[s.outStart:]
}

// send gives the driver what is queued and then p, and returns the rest of p. It needs s.mu.
func (s *Socket) send(p []byte, last bool) []byte {
	queued := s.unsent()
	if s.writeErr != nil || !s.writable || len(queued)+len(p) == 0 {
		return p
	}
	n, err := s.driver.write(queued, p[:min(len(p), maxPiece)], last)
	s.written += int64(n)
	s.writeErr = err
	if n < len(queued) && err == nil {
		s.outStart += n
		return p
	}
	s.out.Release()
	s.out = nil
	return p[max(n-len(queued), 0):]
}

// Written counts the bytes that may have reached the peer. After Close it is final.
func (s *Socket) Written() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// Sent reports whether all that was written has gone to the kernel.
func (s *Socket) Sent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out == nil && s.writable && s.writeErr == nil
}

// Full reports whether a write would wait.
func (s *Socket) Full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.writable && s.writeErr == nil
}

// WatchOutput returns zero if the socket can take more. If not, t is woken when it can, and must
// look again at the time returned. It fails once the peer has taken nothing for silence.
func (s *Socket) WatchOutput(t *task.Task, silence time.Duration) (next time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writable || s.writeErr != nil {
		s.movedAt = time.Time{}
		return next, s.writeErr
	}
	now, taken := time.Now(), s.written-int64(s.driver.queued())
	if s.movedAt.IsZero() || taken != s.movedTo {
		s.movedAt, s.movedTo = now, taken
	}
	if now.Sub(s.movedAt) >= silence {
		s.writeErr = os.ErrDeadlineExceeded
		return next, s.writeErr
	}
	s.writer = t
	return now.Add(max(silence/looksPerSilence, time.Millisecond)), nil
}

func (s *Socket) awaitOutput(t *task.Task, silence time.Duration) error {
	for {
		next, err := s.WatchOutput(t, silence)
		if next.IsZero() {
			return err
		}
		if err := t.AbortedBy(EndsWrite); err != nil {
			return err
		}
		t.WakeAt(next)
		t.Block()
	}
}

// TryWrite sends what is queued and then the start of p, and returns the rest of p.
// Unless ready, WatchOutput must find room before that can follow.
func (s *Socket) TryWrite(p []byte) (rest []byte, ready bool) {
	if s.tls != nil {
		n := min(len(p), maxEncrypted)
		s.encrypt(p[:n])
		p, rest = nil, p[n:]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if unsent := s.send(p, false); s.tls == nil {
		rest = unsent
	}
	return rest, s.writable && s.writeErr == nil
}

// Write sends what is queued and then p, and waits until the kernel has it all.
func (s *Socket) Write(t *task.Task, p []byte, silence time.Duration) (err error) {
	for first := true; err == nil && (first || len(p) > 0); first = false {
		var ready bool
		p, ready = s.TryWrite(p)
		if !ready {
			err = s.awaitOutput(t, silence)
		}
	}
	return err
}

// Finish sends what is queued, and TLS's farewell. The kernel holds the last packet
// back for the end of the stream, so CloseWrite or Close must follow.
func (s *Socket) Finish(t *task.Task, silence time.Duration) error {
	s.sendFarewell()
	return s.awaitOutput(t, silence)
}

func (s *Socket) sendFarewell() {
	if s.tls != nil {
		_ = s.tls.CloseWrite() // it fails only if the socket has
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.send(nil, true)
}

// CloseWrite ends the stream to the peer, after Finish.
func (s *Socket) CloseWrite() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.driver != nil {
		s.driver.closeWrite()
	}
}
