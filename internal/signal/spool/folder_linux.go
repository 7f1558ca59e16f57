package spool

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Sync leaves out the file's times, which os.File.Sync would write too.
func (f diskFile) Sync() error {
	for {
		err := unix.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}

// OpenDirect serves ext4 and XFS. They write in place, and drop the cached pages
// that a direct write makes stale, which the spool's readers rely on.
func (d diskFolder) OpenDirect(name string) directFile {
	var info unix.Statfs_t
	if unix.Statfs(string(d), &info) != nil || info.Type != unix.EXT4_SUPER_MAGIC && info.Type != unix.XFS_SUPER_MAGIC {
		return nil
	}
	f, err := os.OpenFile(d.path(name), os.O_WRONLY|unix.O_DIRECT|unix.O_DSYNC, 0)
	if err != nil {
		return nil
	}
	return diskFile{f}
}

func (f diskFile) writeBlocks(queue *aioQueue, blocks []byte, at int64) error {
	if !queue.submit(f.Fd(), blocks, at) {
		return writeSynced(f, blocks, at)
	}
	switch result := queue.wait(); {
	case result < 0:
		return &fs.PathError{Op: "write", Path: f.Name(), Err: syscall.Errno(-result)}
	case result < int64(len(blocks)):
		return io.ErrShortWrite
	case !f.hasLinks() && f.Unlinked():
		return errUnlinked
	}
	return nil
}

// hasLinks is cheaper than Unlinked, and false if it cannot tell. It asks for no
// time, or Linux would give the inode a new one at the next write. It cannot
// block here, and a raw call leaves Go's monitor thread asleep.
func (f diskFile) hasLinks() bool {
	var noPath byte
	var info unix.Statx_t
	_, _, errno := unix.RawSyscall6(unix.SYS_STATX, f.Fd(), uintptr(unsafe.Pointer(&noPath)),
		unix.AT_EMPTY_PATH, unix.STATX_NLINK, uintptr(unsafe.Pointer(&info)), 0)
	return errno == 0 && info.Nlink > 0
}
