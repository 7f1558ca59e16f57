package spool

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// aioQueue makes one write at a time by Linux's native AIO. Its goroutine waits
// in Go's poller, which spares the thread switches of a blocking call.
type aioQueue struct {
	context uintptr // 0 until the first write; it lasts as long as the process
	eventFD int     // signalled when a write ends
	poller  syscall.RawConn
	onEvent func(uintptr) bool // reap, bound once so that a write allocates nothing
	request aioRequest
	event   struct{ _, _, result, _ int64 } // struct io_event
}

// aioRequest is struct iocb, of linux/aio_abi.h.
type aioRequest struct {
	_, _           uint64
	opcode, _      uint16
	fd             uint32
	data, length   uint64
	offset, _      int64
	flags, eventFD uint32
}

const (
	iocbCmdPwrite = 1
	iocbFlagResfd = 1
)

func (q *aioQueue) setUp() (err error) {
	if q.poller == nil {
		q.eventFD, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(q.eventFD), "aio")
		if err := file.SetReadDeadline(time.Time{}); err != nil { // Go's poller has refused it
			return errors.Join(err, file.Close())
		}
		q.poller, _ = file.SyscallConn() // fails only for a nil file
		q.onEvent = q.reap
	}
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&q.context)), 0); errno != 0 {
		return errno
	}
	return nil
}

// submit reports false if the kernel, or a sandbox, refuses. The blocks are the kernel's until wait returns.
func (q *aioQueue) submit(fd uintptr, blocks []byte, at int64) bool {
	if q.context == 0 && q.setUp() != nil {
		return false
	}
	q.request = aioRequest{
		opcode: iocbCmdPwrite, fd: uint32(fd), offset: at,
		data: uint64(uintptr(unsafe.Pointer(&blocks[0]))), length: uint64(len(blocks)),
		flags: iocbFlagResfd, eventFD: uint32(q.eventFD),
	}
	requests := [1]*aioRequest{&q.request}
	// This blocks when the file grows or its file system is frozen, so it is no raw call.
	_, _, errno := unix.Syscall(unix.SYS_IO_SUBMIT, q.context, 1, uintptr(unsafe.Pointer(&requests)))
	return errno == 0
}

// wait returns the bytes written, or a negative errno.
func (q *aioQueue) wait() int64 {
	q.event.result = -int64(unix.EIO)
	_ = q.poller.Read(q.onEvent) // the descriptor has no deadline, and is never closed
	return q.event.result
}

// reap takes the write's event if it is there. The eventfd needs no read, since Go polls for edges.
func (q *aioQueue) reap(uintptr) bool {
	var noWait unix.Timespec
	events, _, errno := unix.RawSyscall6(unix.SYS_IO_GETEVENTS, q.context, 0, 1, uintptr(unsafe.Pointer(&q.event)), uintptr(unsafe.Pointer(&noWait)), 0)
	return errno == 0 && events == 1
}
