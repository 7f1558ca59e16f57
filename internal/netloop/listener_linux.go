//go:build !portable

package netloop

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gw/gw/internal/task"
)

// keepAliveSeconds is what package net sets.
const keepAliveSeconds = 15

// watch has a loop watch the listener, if it can.
func (l *Listener) watch(ln net.Listener) {
	raw := rawSocket(ln)
	if raw == nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		p := pollerFor(nil)
		if p == nil {
			return
		}
		l.tuned = tune(int(fd)) == nil
		err := p.add(&l.socket, int(fd))
		l.socket.descriptor.borrowed = true
		if err != nil {
			l.socket.Close()
			l.socket.loop = nil
		}
	})
}

// tune sets what package net would. Linux hands a listener's options on to the
// connections that come after, which saves four system calls for each.
func tune(fd int) error {
	return errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, keepAliveSeconds),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, keepAliveSeconds),
	)
}

func (l *Listener) acceptDescriptor(t *task.Task, s *Socket) (netip.Addr, error) {
	fd, peer, err := l.acceptNext(t)
	if err != nil {
		return peer, err
	}
	if !l.inherits {
		_ = tune(fd) // it fails only if the peer has left
	}
	if err := pollerFor(nil).add(s, fd); err != nil {
		s.Close()
		return peer, os.NewSyscallError("epoll_ctl", err)
	}
	return peer, nil
}

func (l *Listener) acceptNext(t *task.Task) (fd int, peer netip.Addr, err error) {
	s := &l.socket
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.driver != nil && !s.broken {
		var address unix.RawSockaddrAny
		size := uint32(unsafe.Sizeof(address))
		n, _, errno := syscall.RawSyscall6(unix.SYS_ACCEPT4, uintptr(s.descriptor.fd),
			uintptr(unsafe.Pointer(&address)), uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
		switch errno {
		case 0:
			return int(n), addrPort(&address).Addr(), nil
		case syscall.EAGAIN:
			s.reader, l.inherits = t, l.tuned
			return 0, peer, ErrWouldBlock
		case syscall.ECONNABORTED, syscall.EINTR:
		default:
			return 0, peer, os.NewSyscallError("accept", errno)
		}
	}
	return 0, peer, net.ErrClosed
}
