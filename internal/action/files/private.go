package files

import (
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Private is the files and folders that gw uses itself. It knows them by their identity
// on disk, so no link, mount or other spelling hides one. It is safe for concurrent use.
type Private struct {
	paths []string
	// loaded has each file's time of modification when the config was read. gw still
	// uses what such a file holds after it was renamed. The time tells it from a later one with its inode.
	loaded map[identity]int64

	mu   sync.Mutex
	last *privateView
}

// privateView is what the paths led to at one time.
type privateView struct {
	at      time.Time
	files   map[identity]int64
	folders map[identity]bool
}

// NewPrivate returns the Private of these paths, which need not exist yet.
func NewPrivate(paths []string) *Private {
	p := &Private{paths: paths}
	p.last = p.look()
	p.loaded = p.last.files
	return p
}

func (p *Private) look() *privateView {
	view := &privateView{at: time.Now(), files: map[identity]int64{}, folders: map[identity]bool{}}
	for _, path := range p.paths {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil {
			continue
		}
		if s := stampOf(&stat); stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			view.folders[s.identity] = true
		} else {
			view.files[s.identity] = s.modified
		}
	}
	return view
}

// viewFor returns a view that is new enough to know a file, such as a secret that was just replaced.
func (p *Private) viewFor(file stamp) *privateView {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !file.settled(p.last.at) || time.Since(p.last.at) > memory {
		p.last = p.look()
	}
	return p.last
}

// has reports whether the file that was opened at path is private, or lies in a private folder.
func (p *Private) has(path string, file stamp) bool {
	view := p.viewFor(file)
	_, isPrivate := view.files[file.identity]
	if modified, wasLoaded := p.loaded[file.identity]; isPrivate || wasLoaded && modified == file.modified {
		return true
	}
	if len(view.folders) == 0 {
		return false
	}
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	for err == nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		var stat unix.Stat_t
		err = unix.Stat(path, &stat)
		if view.folders[stampOf(&stat).identity] {
			return true
		}
	}
	return err != nil // what cannot be placed may be private
}
