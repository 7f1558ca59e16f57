package spool

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/gw/gw/internal/statedir"
)

// folder is all that a spool asks of a disk, so that a test can cut the power.
type folder interface {
	// List returns the files in the order of their names.
	List() ([]fileInfo, error)
	Open(name string, flag int) (file, error)
	// OpenDirect opens an existing file, or returns nil if direct writes do not suit the disk.
	OpenDirect(name string) directFile
	Remove(name string) error
	Rename(from, to string) error
	// Sync makes the creation and removal of files last.
	Sync() error
	// TryLock locks a file until it is closed, or fails with errLocked. flag may be os.O_CREATE.
	TryLock(name string, flag int) (io.Closer, error)
}

type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
	Unlinked() bool
}

var (
	errUnlinked = errors.New("the spool's file was deleted")
	errLocked   = errors.New("a running gateway, or another replay, has this spool and sends its signals")
)

// writeSynced returns nil if the next start will find the bytes.
func writeSynced(f file, b []byte, at int64) error {
	if _, err := f.WriteAt(b, at); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if f.Unlinked() {
		return errUnlinked
	}
	return nil
}

type fileInfo struct {
	name string
	size int64
}

const lockName = "lock"

// diskFolder is the path of a real folder.
type diskFolder string

func (d diskFolder) path(name string) string  { return filepath.Join(string(d), name) }
func (d diskFolder) Remove(name string) error { return os.Remove(d.path(name)) }
func (d diskFolder) Sync() error              { return statedir.Sync(string(d)) }

func (d diskFolder) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }

func (d diskFolder) List() ([]fileInfo, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	var files []fileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue // a running gateway has just removed it
		}
		if err != nil {
			return nil, err
		}
		files = append(files, fileInfo{entry.Name(), info.Size()})
	}
	return files, nil
}

func (d diskFolder) Open(name string, flag int) (file, error) {
	if flag&os.O_CREATE != 0 {
		if err := statedir.Make(string(d)); err != nil {
			return nil, err
		}
	}
	f, err := os.OpenFile(d.path(name), flag, 0o600)
	if err != nil {
		return nil, err
	}
	return diskFile{f}, nil
}

func (d diskFolder) TryLock(name string, flag int) (io.Closer, error) {
	f, err := os.OpenFile(d.path(name), os.O_RDWR|flag, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil {
		return f, nil
	}
	_ = f.Close() // nothing was written
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errLocked
	}
	return nil, &fs.PathError{Op: "lock", Path: f.Name(), Err: err}
}

type diskFile struct{ *os.File }

func (f diskFile) Unlinked() bool {
	var info unix.Stat_t
	return unix.Fstat(int(f.Fd()), &info) != nil || info.Nlink == 0
}
