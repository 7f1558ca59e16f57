package deadletter

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/gw/gw/internal/statedir"
)

// ErrFull is wrapped by the error for letters that would take a file past its limit.
var ErrFull = errors.New("the file has reached dead_letter_bytes")

// File is a dead-letter file. Each write opens the path anew and locks it, so
// routes and processes may share it, and it may be moved or removed at any time.
type File struct {
	path  string
	limit atomic.Int64
	pipe  pipe
	// inState says that the folder is gw's own, and is made when it is missing.
	inState bool
}

// Open creates the file if need be, readable by its owner only.
func Open(path string, maxBytes int64) (*File, error) {
	f := &File{path: path}
	f.SetLimit(maxBytes)
	if isPipe(path) {
		return f, nil // its reader may come later
	}
	file, err := f.open()
	if err != nil {
		return nil, err
	}
	return f, file.Close()
}

// InState returns a file in the state folder. The first letter creates it.
func InState(path string, maxBytes int64) *File {
	f := &File{path: path, inState: true}
	f.SetLimit(maxBytes)
	return f
}

// Check reports why Open would fail. It creates nothing.
func Check(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return access(filepath.Dir(path), unix.W_OK|unix.X_OK)
	case err != nil:
		return err
	case info.IsDir():
		return &fs.PathError{Op: "write to", Path: path, Err: unix.EISDIR}
	}
	return access(path, unix.R_OK|unix.W_OK)
}

func access(path string, mode uint32) error {
	if err := unix.Access(path, mode); err != nil {
		return &fs.PathError{Op: "write to", Path: path, Err: err}
	}
	return nil
}

// SetLimit sets the size that the file never grows past.
func (f *File) SetLimit(maxBytes int64) { f.limit.Store(maxBytes) }

// Write appends lines made by Letter.Append, and returns how many it stored
// whole and synced.
func (f *File) Write(lines []byte) (stored int, err error) {
	if isPipe(f.path) {
		return f.pipe.write(f.path, lines)
	}
	file, size, err := f.openLocked()
	if err != nil {
		return 0, err
	}
	stored, err = f.append(file, size, lines)
	if closeErr := file.Close(); closeErr != nil { // where a network disk reports a failed write
		return 0, closeErr
	}
	return stored, err
}

// openLocked opens the path again if a replay has replaced the file while this waited for its lock.
func (f *File) openLocked() (*os.File, int64, error) {
	for {
		file, err := f.open()
		if err != nil {
			return nil, 0, err
		}
		size, err := Lock(file, unix.LOCK_EX)
		if err == nil && !Replaced(file) {
			return file, size, nil
		}
		_ = file.Close() // nothing was written
		if err != nil {
			return nil, 0, err
		}
	}
}

// Replaced reports whether the path that a regular file was opened by now leads to another, or to none.
func Replaced(file *os.File) bool {
	opened, err := file.Stat()
	if err != nil || !opened.Mode().IsRegular() {
		return false
	}
	named, err := os.Stat(file.Name())
	return err != nil || !os.SameFile(opened, named)
}

func (f *File) append(file *os.File, size int64, lines []byte) (stored int, err error) {
	last := [1]byte{'\n'}
	if size > 0 {
		if _, err := file.ReadAt(last[:], size-1); err != nil {
			return 0, err
		}
	}
	torn := last[0] != '\n' // by a crash or a full disk
	if torn {
		size++
	}
	var full error
	if room := max(f.limit.Load()-size, 0); int64(len(lines)) > room {
		lines = lines[:bytes.LastIndexByte(lines[:room], '\n')+1]
		full = fmt.Errorf("%s: %w", f.path, ErrFull)
	}
	if len(lines) == 0 {
		return 0, full
	}
	if torn {
		if _, err := file.WriteString("\n"); err != nil {
			return 0, err
		}
	}
	n, err := file.Write(lines)
	if whole := bytes.LastIndexByte(lines[:n], '\n') + 1; whole < n {
		_ = file.Truncate(size + int64(whole)) // else the next write ends the torn line
	}
	if err := f.sync(file, size == 0); err != nil {
		return 0, err
	}
	return bytes.Count(lines[:n], []byte{'\n'}), cmp.Or(err, full)
}

// Close lets go of a pipe. A write that a reload overtook still succeeds afterwards.
func (f *File) Close() error { return f.pipe.close() }

func (f *File) open() (*os.File, error) {
	if f.inState {
		if err := statedir.Make(filepath.Dir(f.path)); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
}

// sync makes a write last, and with a file's first write its name.
func (f *File) sync(file *os.File, first bool) error {
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	if first {
		// gw may write to a file in a folder that it cannot list.
		if err := statedir.Sync(filepath.Dir(f.path)); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return file.Sync()
}

// Lock locks a file until it is closed and returns its size, which then
// falls between two writes. Pipes and devices have neither lock nor size.
func Lock(file *os.File, how int) (int64, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		return 0, &fs.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	if info, err = file.Stat(); err != nil {
		return 0, err
	}
	return info.Size(), nil
}
