package netloop

import (
	"cmp"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/task"
)

const (
	// maxHalfOpenIdle bounds the silence of a tunnel once one way has ended. Nothing reads that side any more, so its loss would go unseen.
	maxHalfOpenIdle = time.Hour
	// maxFailedIdle bounds it once a side has failed. The other may be waiting to write, and then never takes that side's last bytes.
	maxFailedIdle = 3 * time.Second
)

// ErrIdle ends a tunnel in which no byte has moved for its limit.
var ErrIdle = errors.New("no byte has moved for stream_idle_timeout")

// Tunnel carries bytes both ways between two sockets, and passes each one's end on
// as a half-close. While it waits it holds no buffer and no goroutine.
type Tunnel struct {
	// SmallReads keeps what a slow reader can leave in memory to a few KiB. It may change between calls.
	SmallReads bool

	ways    [2]way
	idle    time.Duration
	movedAt time.Time
	err     error
}

type way struct {
	dst, src         *Socket
	moved            int64
	unsent           int         // the memory that dst holds while it is full
	pipe             *tunnelPipe // while bytes flow in bulk
	writeErr         error       // that has ended it
	finishing, ended bool
}

// Open begins a tunnel that ends once no byte has moved for idle.
func (u *Tunnel) Open(a, b *Socket, idle time.Duration) {
	*u = Tunnel{ways: [2]way{{dst: a, src: b}, {dst: b, src: a}}, idle: idle, movedAt: time.Now()}
}

// Moved counts the bytes that have been read for each socket.
func (u *Tunnel) Moved() (toA, toB int64) { return u.ways[0].moved, u.ways[1].moved }

// Unsent is the memory that slow readers held when Carry returned.
func (u *Tunnel) Unsent() int { return u.ways[0].unsent + u.ways[1].unsent }

// Err returns why Carry has ended the tunnel, or nil if both sides closed.
func (u *Tunnel) Err() error { return u.err }

// Close releases what the tunnel holds, but not its sockets. It may be repeated.
func (u *Tunnel) Close() {
	for i := range u.ways {
		u.ways[i].closePipe()
	}
}

// Carry moves what it can without waiting, and reports whether the tunnel goes on. If so, t is woken for more.
func (u *Tunnel) Carry(t *task.Task) (open bool) {
	now := time.Now()
	var next time.Time
	for i := range u.ways {
		w := &u.ways[i]
		moved, lookAt, err := u.carry(w, t, now)
		if IsTimeout(err) {
			err = u.whySilent()
		}
		if err != nil {
			u.err = err
			return false
		}
		if moved || !lookAt.IsZero() { // a write that waits has its own limit
			u.movedAt = now
		}
		w.unsent = 0
		if !lookAt.IsZero() {
			w.unsent = w.dst.unsentSize()
		}
		if w.ended {
			u.idle = min(u.idle, maxHalfOpenIdle)
		}
		if w.writeErr != nil {
			u.idle = min(u.idle, maxFailedIdle)
		}
		next = task.Earliest(next, lookAt)
		if w.pipe != nil {
			next = task.Earliest(next, w.closeUnusedPipe(now))
		}
	}
	if u.ways[0].ended && u.ways[1].ended {
		return false
	}
	if now.Sub(u.movedAt) >= u.idle {
		u.err = u.whySilent()
		return false
	}
	t.WakeAt(task.Earliest(next, u.movedAt.Add(u.idle)))
	return true
}

func (u *Tunnel) whySilent() error { return cmp.Or(u.ways[0].writeErr, u.ways[1].writeErr, ErrIdle) }

func (u *Tunnel) carry(w *way, t *task.Task, now time.Time) (moved bool, lookAt time.Time, err error) {
	for !w.ended {
		lookAt, err = w.dst.WatchOutput(t, u.idle)
		switch {
		case err != nil && !IsTimeout(err) && !errors.Is(err, net.ErrClosed):
			w.ended, w.writeErr = true, err // the other way may still have that peer's last bytes to read
			w.closePipe()
		case err != nil || !lookAt.IsZero():
			return moved, lookAt, err
		case w.pipe != nil && w.pipe.held > 0:
			w.emptyPipe()
		case w.finishing:
			w.dst.CloseWrite()
			w.ended = true
		case !w.src.WatchInput(t):
			return moved, lookAt, nil
		case moved:
			t.WakeAtRoundEnd() // the other tasks have their turn
			return moved, lookAt, nil
		default:
			n, err := u.read(w, now)
			if err != nil {
				return moved, lookAt, err
			}
			w.moved += int64(n)
			moved = n > 0
		}
	}
	return moved, lookAt, nil
}

// read takes what has come for dst. It returns 0 and no error if nothing has.
func (u *Tunnel) read(w *way, now time.Time) (n int, err error) {
	if w.pipe != nil {
		n, err = w.fillPipe(now)
	} else {
		n, err = u.copyOnce(w, now)
	}
	switch {
	case n > 0, err == nil, WouldBlock(err):
		return n, nil
	case !errors.Is(err, io.EOF):
		return 0, err
	}
	if err := w.src.cutBy(); err != nil {
		return 0, err
	}
	w.finishing = true
	w.dst.sendFarewell()
	return 0, nil
}

func (u *Tunnel) copyOnce(w *way, now time.Time) (int, error) {
	size := buffer.PieceSize
	if u.SmallReads {
		size = maxDeferred
	}
	in := buffer.Get(size)
	n, err := w.src.Read(in.B[:size])
	in.B = in.B[:n]
	if n <= maxDeferred {
		if n > 0 {
			w.dst.Send(buffer.Get(n).Append(in.B)) // a small buffer can wait for the round's end
		}
		in.Release()
	} else {
		w.dst.Send(in)
	}
	if n == size {
		w.openPipe(now)
	}
	return n, err
}

// cutBy returns the reset or other failure that a write has met. The kernel reports it once, so a read
// then finds a plain end. EPIPE follows the peer's own end, and cuts nothing of what it sent.
func (s *Socket) cutBy() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if errno, ok := errors.AsType[syscall.Errno](s.writeErr); ok && errno != syscall.EPIPE {
		return errno
	}
	return nil
}

// unsentSize is the memory that a full socket holds. The portable driver has a buffer of its own.
func (s *Socket) unsentSize() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(cap(s.out.Bytes()), maxPortableWrite)
}
