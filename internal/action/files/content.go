package files

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxInMemory is the largest file that is read once and closed.
const maxInMemory = 8 << 10

// firstRealDate is after the dates that builds give all their files, such as
// Nix's 1970, npm's 1985 and Bazel's 2000. Such a date says nothing of a change,
// and by it a browser would keep a file for years (RFC 9111, section 4.2.2).
var firstRealDate = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// identity is a file on disk, whatever names and links lead to it.
type identity struct{ device, inode uint64 }

// stamp is one version of a file. No program can set changed, the inode's own time.
type stamp struct {
	identity
	size, modified, changed int64
}

func stampOf(stat *unix.Stat_t) stamp {
	id := identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // its type differs among systems
	return stamp{id, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

// settled reports whether the last change was so long before now that the next will
// have another time. A file system's clock is coarse.
func (s stamp) settled(now time.Time) bool { return now.Sub(time.Unix(0, s.changed)) > 2*time.Second }

// content is one regular file. It does not change after describe.
type content struct {
	stamp stamp
	file  *os.File // nil if data has it all
	data  []byte
	tag   []byte
	date  []byte // Last-Modified, or nil
}

func openContent(root *os.Root, name string) (*content, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0) // a FIFO must not block
	if err != nil {
		return nil, judge(err)
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(file.Fd()), &stat)
	switch kind := stat.Mode & unix.S_IFMT; {
	case err != nil:
	case kind == unix.S_IFREG:
		return &content{file: file, stamp: stampOf(&stat)}, nil
	case kind == unix.S_IFDIR:
		err = ErrIsFolder
	default:
		err = ErrNoFile
	}
	_ = file.Close() // it was only read
	return nil, err
}

func isMachineFault(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EIO)
}

// describe finds the validators, and reads a small file.
func (c *content) describe(tags *tags) (err error) {
	now := time.Now()
	if modified := c.modified(); modified.After(firstRealDate) && !modified.After(now) {
		c.date = modified.UTC().AppendFormat(nil, http.TimeFormat)
	}
	if c.stamp.size > maxInMemory {
		c.tag, err = tags.of(c, now)
		return err
	}
	c.data = make([]byte, c.stamp.size)
	n, err := c.file.ReadAt(c.data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	c.data, c.stamp.size = c.data[:n], int64(n)
	c.tag = tagOfBytes(c.data)
	c.close()
	c.file = nil
	return nil
}

// currentStamp is that of the open file now, or zero if it has none.
func (c *content) currentStamp() stamp {
	var stat unix.Stat_t
	if unix.Fstat(int(c.file.Fd()), &stat) != nil {
		return stamp{}
	}
	return stampOf(&stat)
}

// stale reports whether the tag may no longer be that of the bytes which a response would read. c may be nil.
func (c *content) stale() bool { return c != nil && c.file != nil && c.currentStamp() != c.stamp }

// overwritten leaves out the inode's own time, which a rename over the file changes too.
func (c *content) overwritten() bool {
	now := c.currentStamp()
	return now.size != c.stamp.size || now.modified != c.stamp.modified
}

// modified has whole seconds, as HTTP's dates do.
func (c *content) modified() time.Time { return time.Unix(0, c.stamp.modified).Truncate(time.Second) }

func (c *content) sniffType() []byte {
	start := c.data
	if c.file != nil {
		start = make([]byte, 512) // all that DetectContentType looks at
		n, _ := c.file.ReadAt(start, 0)
		start = start[:n]
	}
	return []byte(http.DetectContentType(start))
}

func (c *content) close() {
	if c != nil && c.file != nil {
		_ = c.file.Close() // it was only read
	}
}
