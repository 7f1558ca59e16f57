package sock

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// SendFile writes n bytes of file, from offset on, inside the kernel, within the limit of
// WriteWithin. It stops short with no error where the rest must be copied: c is
// no socket, the file system cannot do it, or the file has ended.
func (c *Conn) SendFile(file *os.File, offset int64, n int) (sent int, err error) {
	out := c.fast
	if out == nil {
		return 0, nil
	}
	from := int(file.Fd())
	out.send = func(fd uintptr) (int, syscall.Errno) {
		return sendFile(int(fd), from, offset+int64(out.sent), out.total-out.sent)
	}
	sent, err = out.writeAll(n)
	out.send = nil
	if errors.Is(err, errCannotSendFile) {
		return sent, nil
	}
	return sent, err
}

// errCannotSendFile is what Linux says of a file system without sendfile.
const errCannotSendFile = syscall.EINVAL

// sendFile is no raw system call, since it may wait for the disk.
func sendFile(to, from int, offset int64, n int) (int, syscall.Errno) {
	for {
		sent, err := unix.Sendfile(to, from, &offset, n)
		errno, _ := errors.AsType[syscall.Errno](err)
		switch {
		case errno == syscall.EINTR:
		case errno == syscall.EIO, errno == syscall.ENOSYS, errno == 0 && sent == 0:
			return 0, errCannotSendFile // a read will name the cause
		case errno != 0:
			return 0, errno
		default:
			return sent, 0
		}
	}
}
