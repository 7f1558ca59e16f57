//go:build !portable

package netloop

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gw/gw/internal/task"
)

// pipeSize is the most that a pipe holds, and the most that Linux grants by default.
const pipeSize = 1 << 20

// copiesInKernel reports whether bytes can reach s without passing through gw's memory.
func (s *Socket) copiesInKernel() bool { return s.tls == nil && s.driver == driver(&s.descriptor) }

// withoutLock makes a system call that may take long. ready is the flag that an event sets again.
func (s *Socket) withoutLock(ready *bool, call func() (int, error)) (int, error) {
	s.mu.Lock()
	*ready = false
	s.mu.Unlock()
	n, err := call()
	if errors.Is(err, syscall.EAGAIN) {
		return 0, ErrWouldBlock
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	*ready = true
	if ready == &s.writable {
		s.written += int64(max(n, 0))
	}
	return max(n, 0), err
}

// sendInKernel sends what is queued, and then calls send until it has taken n bytes or fails.
func (s *Socket) sendInKernel(t *task.Task, n int, silence time.Duration, send func(n int) (int, error)) (sent int, err error) {
	err = s.Write(t, nil, silence)
	for sent < n && err == nil {
		var more int
		more, err = s.withoutLock(&s.writable, func() (int, error) { return send(n - sent) })
		sent += more
		if WouldBlock(err) || errors.Is(err, syscall.EINTR) {
			err = s.awaitOutput(t, silence)
		} else if err == nil && more == 0 {
			err = io.ErrUnexpectedEOF
		}
	}
	return sent, err
}

// SendFile writes n bytes of file, from offset on, inside the kernel. It stops short with no error
// where the rest must be copied: s cannot take them so, the file system cannot do it, or the
// file has ended. A read then names the cause.
func (s *Socket) SendFile(t *task.Task, file *os.File, offset int64, n int, silence time.Duration) (sent int, err error) {
	if !s.copiesInKernel() {
		return 0, nil
	}
	t.Leave() // it may wait for the disk
	from := int(file.Fd())
	sent, err = s.sendInKernel(t, n, silence, func(n int) (int, error) { return unix.Sendfile(s.descriptor.fd, from, &offset, n) })
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSYS) || errors.Is(err, io.ErrUnexpectedEOF) {
		return sent, nil
	}
	return sent, err
}

// Pipe moves bytes from one socket to another inside the kernel.
type Pipe struct {
	dst, src *Socket
	fds      [2]int
}

// Open reports false if the bytes must be copied: a socket cannot do it, or descriptors or pipe pages have run out.
func (p *Pipe) Open(dst, src *Socket) bool {
	p.dst, p.src = dst, src
	if !dst.copiesInKernel() || !src.copiesInKernel() || unix.Pipe2(p.fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return false
	}
	if _, err := unix.FcntlInt(uintptr(p.fds[0]), unix.F_SETPIPE_SZ, pipeSize); err != nil {
		p.Close()
		return false
	}
	return true
}

// Fill is Socket.Read into the pipe, which must be empty.
func (p *Pipe) Fill(limit int64) (int, error) {
	n, err := p.src.withoutLock(&p.src.readable, func() (int, error) {
		return splice(p.src.descriptor.fd, p.fds[1], int(min(limit, pipeSize)))
	})
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// Empty is Socket.Write of the n bytes in the pipe.
func (p *Pipe) Empty(t *task.Task, n int, silence time.Duration) error {
	_, err := p.dst.sendInKernel(t, n, silence, func(n int) (int, error) { return splice(p.fds[0], p.dst.descriptor.fd, n) })
	return err
}

// TryEmpty returns how many of the n bytes in the pipe the socket takes without a wait. A failure is left for its next write.
func (p *Pipe) TryEmpty(n int) int {
	sent, err := p.dst.withoutLock(&p.dst.writable, func() (int, error) { return splice(p.fds[0], p.dst.descriptor.fd, n) })
	if err != nil && !WouldBlock(err) && !errors.Is(err, syscall.EINTR) {
		p.dst.mu.Lock()
		defer p.dst.mu.Unlock()
		p.dst.writeErr = err
	}
	return sent
}

// Close drops whatever is left in the pipe.
func (p *Pipe) Close() {
	_ = unix.Close(p.fds[0])
	_ = unix.Close(p.fds[1])
}

func splice(from, to, n int) (int, error) {
	moved, _, errno := syscall.RawSyscall6(unix.SYS_SPLICE, uintptr(from), 0, uintptr(to), 0, uintptr(n), unix.SPLICE_F_NONBLOCK|unix.SPLICE_F_MOVE)
	return int(moved), asError(errno)
}
