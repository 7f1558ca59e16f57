// Package watch tells when files have changed. It polls and follows symbolic
// links, so a rename, a write in place and Kubernetes' swap of a linked
// directory all look the same, on any file system.
package watch

import (
	"fmt"
	"os"
	"syscall"
)

// Files is a set of watched paths. The zero value is empty. It is for one goroutine.
type Files struct {
	paths   map[string]bool
	watched []*watched
}

// watched is a file or a list of files, with its state when it was added and at the last poll.
type watched struct {
	state         func() string
	added, polled string
}

// Reset forgets every path.
func (f *Files) Reset() { *f = Files{} }

// Add watches path, which need not exist. Call it before reading the file, so
// that no change falls between the two.
func (f *Files) Add(path string) {
	if f.paths == nil {
		f.paths = map[string]bool{}
	}
	if !f.paths[path] {
		f.paths[path] = true
		f.watch(func() string { return fileState(path) })
	}
}

// AddList watches for other results of paths, such as a new file that fits a wildcard.
func (f *Files) AddList(paths func() ([]string, error)) {
	f.watch(func() string { return fmt.Sprint(paths()) })
}

func (f *Files) watch(state func() string) {
	now := state()
	f.watched = append(f.watched, &watched{state, now, now})
}

// Changed reports whether a file differs from when it was added, and none has
// changed since the previous call. The wait lets a writer finish, and lets a
// certificate's key arrive.
func (f *Files) Changed() bool {
	changed, settled := false, true
	for _, w := range f.watched {
		now := w.state()
		changed = changed || now != w.added
		settled = settled && now == w.polled
		w.polled = now
	}
	return changed && settled
}

// fileState is empty if path leads to nothing.
func fileState(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	file := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(file.Dev, file.Ino, info.Size(), info.Mode(), info.ModTime().UnixNano())
}
