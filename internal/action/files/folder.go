// Package files serves the files of a folder: it finds one, judges a request's
// conditions and range, and gives the response. Which name a request asks for is its caller's to say.
package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/proxy/compress"
)

const (
	// memory is how long what was learnt of a name is believed.
	memory = time.Second
	// maxRemembered also bounds the files that a folder keeps open between requests.
	maxRemembered = 128
)

// The reasons why a name gives no file. Any other error is the machine's.
var (
	ErrNoFile   = errors.New("no such file")
	ErrIsFolder = errors.New("the name is a folder's")
	ErrPrivate  = errors.New("gw uses this file itself, and so does not serve it")
)

// Folder is the files below one directory. It reaches nothing outside, not even by a link,
// and opens the directory anew for each name, so that a deploy may replace it.
// It is safe for concurrent use.
type Folder struct {
	dir  string
	tags tags

	mu         sync.RWMutex
	private    *Private
	remembered map[string]*File // nil for a folder
	forgetting *time.Timer      // runs while any name is remembered
}

// File is a file and its precompressed copies, as they were when it was found.
// All that a response says and sends comes from the same open file.
type File struct {
	plain     *content
	encoded   [len(compress.Encodings)]*content
	offered   compress.Set
	mediaType []byte
	users     atomic.Int32
}

// NewFolder returns the Folder of a directory, which never gives a file that private has.
func NewFolder(dir string, private *Private) *Folder {
	return &Folder{dir: dir, private: private, remembered: map[string]*File{}}
}

// SetPrivate replaces the files that are not given.
func (f *Folder) SetPrivate(private *Private) {
	f.mu.Lock()
	f.private = private
	f.mu.Unlock()
	f.Forget()
}

// Forget closes the files that no response uses.
func (f *Folder) Forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.remembered {
		file.Release()
	}
	clear(f.remembered)
	if f.forgetting != nil {
		f.forgetting.Stop()
		f.forgetting = nil
	}
}

// Find looks up what Name has returned. The caller must release the file, or have it respond.
func (f *Folder) Find(name []byte) (*File, error) {
	f.mu.RLock()
	file, known := f.remembered[string(name)]
	if file != nil {
		file.users.Add(1)
	}
	private := f.private
	f.mu.RUnlock()
	switch {
	case file != nil && (file.plain.stale() || slices.ContainsFunc(file.encoded[:], (*content).stale)):
		file.Release()
		f.Forget()
	case file != nil:
		return file, nil
	case known:
		return nil, ErrIsFolder
	}
	file, err := f.open(string(name), private)
	if err == nil || errors.Is(err, ErrIsFolder) {
		f.remember(string(name), file, private)
	}
	return file, err
}

func (f *Folder) remember(name string, file *File, checkedBy *Private) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, known := f.remembered[name]; known || len(f.remembered) == maxRemembered || checkedBy != f.private {
		return
	}
	if file != nil {
		file.users.Add(1)
	}
	f.remembered[name] = file
	if f.forgetting == nil {
		f.forgetting = time.AfterFunc(memory, f.Forget)
	}
}

func (f *Folder) open(name string, private *Private) (*File, error) {
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return nil, judge(err)
	}
	defer root.Close()
	open := func(name string) (*content, error) {
		c, err := openContent(root, "."+name) // a final slash stays, and so finds only a folder
		if err != nil {
			return nil, err
		}
		err = ErrPrivate
		if !private.has(filepath.Join(f.dir, name), c.stamp) {
			err = c.describe(&f.tags)
		}
		if err != nil {
			c.close()
			return nil, err
		}
		return c, nil
	}
	plain, err := open(name)
	if err != nil {
		return nil, err
	}
	file := &File{plain: plain, mediaType: []byte(typeOf(path.Base(name)))}
	file.users.Store(1)
	if len(file.mediaType) == 0 {
		file.mediaType = plain.sniffType()
		return file, nil
	}
	for i, e := range compress.Encodings {
		encoded, _ := open(name + e.Extension) // without it, the plain file serves
		// A copy that is older than its file is left over from an earlier build.
		if encoded != nil && plain.modified().Sub(encoded.modified()) < time.Minute {
			file.encoded[i] = encoded
			file.offered |= 1 << i
		} else {
			encoded.close()
		}
	}
	return file, nil
}

// judge tells a name that leads to nothing from a machine in trouble, which must not look like 404.
func judge(err error) error {
	failure, isPathError := errors.AsType[*fs.PathError](err)
	if isPathError && isMachineFault(failure.Err) {
		return err
	}
	return ErrNoFile
}

// Release ends one use of a file, which may be nil.
func (f *File) Release() {
	if f == nil || f.users.Add(-1) > 0 {
		return
	}
	f.plain.close()
	for _, c := range f.encoded {
		c.close()
	}
}

// Has reports whether a name that starts with a slash is that of a file in dir.
func Has(dir, name string) bool {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false
	}
	defer root.Close()
	stat, err := root.Stat("." + name)
	return err == nil && stat.Mode().IsRegular()
}
