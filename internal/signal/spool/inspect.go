package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rs/zerolog"
)

// Summary is what a spool holds.
type Summary struct {
	Signals  int64 // pending, the damaged included
	Damaged  int64 // found so far
	Bytes    int64
	Segments int
}

// Inspect reads a spool without a lock and changes nothing, so a gateway may be
// using it. visit, if not nil, sees the pending signals in order until it returns false.
func Inspect(path string, visit func(*Signal) bool) (Summary, error) {
	sum, err := inspect(diskFolder(path), visit)
	if err != nil {
		return sum, fmt.Errorf("%s: %w", path, err)
	}
	return sum, nil
}

func inspect(dir folder, visit func(*Signal) bool) (sum Summary, err error) {
	found, err := survey(dir, func(int64) bool { return true })
	if err != nil {
		return sum, err
	}
	s := newSpool(dir, zerolog.Nop())
	s.adopt(found.segments)
	sum.Signals, sum.Bytes = total(found.segments)
	for _, seg := range found.segments {
		if seg.pending > 0 {
			sum.Segments++
		}
	}
	if visit != nil {
		drain := Drain{spool: s, reader: s.NewReader()}
		sum.Damaged, err = drain.each(visit)
	}
	return sum, err
}

// Folder returns the path of a route's spool, or with no route the folder of all spools.
func Folder(stateDir, route string) string { return filepath.Join(stateDir, "spool", route) }

// Exists reports whether a folder has a spool's files, of any format.
func Exists(path string) bool {
	files, _ := diskFolder(path).List() // what cannot be listed is no spool
	return slices.ContainsFunc(files, func(f fileInfo) bool { return versionOf(f.name) > 0 })
}

// Check reports why Open would refuse the spool in a folder. It changes nothing.
func Check(path string) error {
	_, err := listKnown(diskFolder(path))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Find returns the spools in a state folder, its spool folder, or the spool of one route.
func Find(dir string) (paths []string, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	for _, parent := range []string{Folder(dir, ""), dir} {
		entries, err := os.ReadDir(parent)
		if errors.Is(err, os.ErrPermission) {
			return nil, err
		}
		for _, entry := range entries {
			paths = append(paths, filepath.Join(parent, entry.Name()))
		}
		paths = slices.DeleteFunc(paths, func(path string) bool { return !Exists(path) && !isEmptied(path) })
		if len(paths) > 0 {
			return paths, nil
		}
	}
	if !Exists(dir) && !isEmptied(dir) {
		return nil, fmt.Errorf("%s holds no spool; name a gateway's state_dir, or a folder in its spool folder", dir)
	}
	return []string{dir}, nil
}

// isEmptied reports whether a folder is a route's, of which a clean stop has left only the lock.
func isEmptied(path string) bool {
	_, err := os.Stat(filepath.Join(path, lockName))
	return err == nil && filepath.Base(filepath.Dir(path)) == "spool"
}
