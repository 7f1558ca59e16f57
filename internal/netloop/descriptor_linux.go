//go:build !portable

package netloop

import (
	"io"
	"net"
	"net/netip"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gw/gw/internal/task"
)

// descriptor drives a socket by raw system calls. None of them blocks, so the
// scheduler need not be told; telling it makes it hand the processor to another
// thread whenever a send takes a few microseconds. recvfrom and sendto skip the
// file layer that read and write pass through.
type descriptor struct {
	socket     *Socket
	poller     *poller
	fd         int
	generation int32
	borrowed   bool // it is a listener's
}

// openDescriptor moves conn from Go's poller to a loop, if it can.
func (s *Socket) openDescriptor(conn net.Conn, loop *task.Loop) (moved bool) {
	raw, p := rawSocket(conn), (*poller)(nil)
	if raw != nil {
		p = pollerFor(loop)
	}
	if p == nil {
		return false
	}
	fd, err := 0, net.ErrClosed
	_ = raw.Control(func(old uintptr) { fd, err = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	if err != nil {
		return false
	}
	if p.add(s, fd) != nil {
		s.Close()
		return false
	}
	_ = conn.Close()
	return true
}

func asError(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

func (d *descriptor) transfer(trap uintptr, p []byte, flags uintptr) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(trap, uintptr(d.fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func (d *descriptor) read(p []byte) (int, error) {
	s := d.socket
	n, errno := d.transfer(unix.SYS_RECVFROM, p, 0)
	switch {
	case errno == syscall.EAGAIN:
		s.readable = false
		return 0, ErrWouldBlock
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	s.readable = n == len(p) || s.hungUp || s.urgent // whatever comes after a short read is a new event
	return n, nil
}

func (d *descriptor) write(a, b []byte, last bool) (n int, err error) {
	flags := uintptr(unix.MSG_NOSIGNAL)
	if last {
		flags |= unix.MSG_MORE
	}
	var errno syscall.Errno
	switch {
	case len(b) == 0:
		n, errno = d.transfer(unix.SYS_SENDTO, a, flags)
	case len(a) == 0:
		n, errno = d.transfer(unix.SYS_SENDTO, b, flags)
	default:
		n, errno = d.sendBoth(a, b, flags)
	}
	if errno != 0 && errno != syscall.EAGAIN {
		return 0, errno
	}
	d.socket.writable = n == len(a)+len(b)
	return n, nil
}

func (d *descriptor) sendBoth(a, b []byte, flags uintptr) (int, syscall.Errno) {
	parts := [2]unix.Iovec{{Base: unsafe.SliceData(a)}, {Base: unsafe.SliceData(b)}}
	parts[0].SetLen(len(a))
	parts[1].SetLen(len(b))
	message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := syscall.RawSyscall(unix.SYS_SENDMSG, uintptr(d.fd), uintptr(unsafe.Pointer(&message)), flags)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func (d *descriptor) queued() int {
	n, _ := unix.IoctlGetInt(d.fd, unix.SIOCOUTQ) // 0 if it fails, as the write then will
	return n
}

func (d *descriptor) quiet() bool {
	var b [1]byte
	_, errno := d.transfer(unix.SYS_RECVFROM, b[:], unix.MSG_PEEK)
	if errno == syscall.EAGAIN {
		d.socket.readable = false
	}
	return errno == syscall.EAGAIN
}

func (d *descriptor) localAddr() net.Addr  { return d.address(unix.SYS_GETSOCKNAME) }
func (d *descriptor) remoteAddr() net.Addr { return d.address(unix.SYS_GETPEERNAME) }

func (d *descriptor) address(trap uintptr) net.Addr {
	var address unix.RawSockaddrAny
	size := uint32(unsafe.Sizeof(address))
	_, _, _ = syscall.RawSyscall(trap, uintptr(d.fd), uintptr(unsafe.Pointer(&address)), uintptr(unsafe.Pointer(&size)))
	return net.TCPAddrFromAddrPort(addrPort(&address))
}

func addrPort(address *unix.RawSockaddrAny) netip.AddrPort {
	v4, v6 := (*unix.RawSockaddrInet4)(unsafe.Pointer(address)), (*unix.RawSockaddrInet6)(unsafe.Pointer(address))
	port := (*[2]byte)(unsafe.Pointer(&v4.Port))
	addr := netip.AddrFrom4(v4.Addr)
	if address.Addr.Family == unix.AF_INET6 {
		addr = netip.AddrFrom16(v6.Addr).Unmap()
	}
	return netip.AddrPortFrom(addr, uint16(port[0])<<8|uint16(port[1]))
}

func (d *descriptor) closeWrite() {
	_, _, _ = syscall.RawSyscall(unix.SYS_SHUTDOWN, uintptr(d.fd), unix.SHUT_WR, 0) // fails only if the peer has left
}

func (d *descriptor) release(reset bool) {
	d.poller.remove(d.fd)
	if d.borrowed {
		_ = d.poller.control(unix.EPOLL_CTL_DEL, d.fd, 0, 0) // another process may keep the socket open
		return
	}
	if reset {
		_ = unix.SetsockoptLinger(d.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	}
	_, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, uintptr(d.fd), 0, 0)
}
