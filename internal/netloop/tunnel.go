package netloop

import (
	"errors"
	"io"
	"time"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/task"
)

// Tunnel carries bytes both ways between two sockets, and passes each one's end on
// as a half-close. While it waits it holds no buffer and no goroutine.
type Tunnel struct {
	ways    [2]way
	idle    time.Duration
	movedAt time.Time
}

type way struct {
	dst, src         *Socket
	finishing, ended bool
}

// Open begins a tunnel that ends once no byte has moved for idle.
func (u *Tunnel) Open(a, b *Socket, idle time.Duration) {
	*u = Tunnel{ways: [2]way{{dst: a, src: b}, {dst: b, src: a}}, idle: idle, movedAt: time.Now()}
}

// Carry moves what it can without waiting, and reports whether the tunnel goes on. If so, t is woken for more.
func (u *Tunnel) Carry(t *task.Task) (open bool) {
	now := time.Now()
	var next time.Time
	for i := range u.ways {
		moved, lookAt, err := u.ways[i].carry(t, u.idle)
		if err != nil {
			return false
		}
		if moved || !lookAt.IsZero() { // a write that waits has its own limit
			u.movedAt = now
		}
		next = task.Earliest(next, lookAt)
	}
	t.WakeAt(task.Earliest(next, u.movedAt.Add(u.idle)))
	return now.Sub(u.movedAt) < u.idle && (!u.ways[0].ended || !u.ways[1].ended)
}

func (w *way) carry(t *task.Task, silence time.Duration) (moved bool, lookAt time.Time, err error) {
	for !w.ended {
		lookAt, err = w.dst.WatchOutput(t, silence)
		switch {
		case err != nil && !IsTimeout(err):
			w.ended = true // the other way may still have that peer's last bytes to read
		case err != nil || !lookAt.IsZero():
			return moved, lookAt, err
		case w.finishing:
			w.dst.CloseWrite()
			w.ended = true
		case !w.src.WatchInput(t):
			return moved, lookAt, nil
		case moved:
			t.WakeAtRoundEnd() // the other tasks have their turn
			return moved, lookAt, nil
		default:
			moved, err = w.copyOnce()
			if err != nil {
				return moved, lookAt, err
			}
		}
	}
	return moved, lookAt, nil
}

func (w *way) copyOnce() (moved bool, err error) {
	in := buffer.Get(buffer.PieceSize)
	n, err := w.src.Read(in.B[:buffer.PieceSize])
	in.B = in.B[:n]
	if n > maxDeferred {
		w.dst.Send(in)
		return true, nil
	}
	defer in.Release()
	switch {
	case n > 0:
		w.dst.Send(buffer.Get(n).Append(in.B)) // a small buffer can wait for the round's end
	case errors.Is(err, io.EOF):
		w.finishing, err = true, nil
		w.dst.sendFarewell()
	case WouldBlock(err):
		err = nil
	}
	return n > 0, err
}
