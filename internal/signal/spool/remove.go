package spool

import (
	"os"
	"strings"
)

// RemoveIfEmpty deletes a closed spool that has no segment, and reports whether
// it did. One that another process uses has its lock, or a segment of that process.
func RemoveIfEmpty(path string) bool {
	dir := diskFolder(path)
	lock, err := dir.TryLock(lockName, os.O_CREATE)
	if err != nil {
		return false
	}
	defer lock.Close()
	files, err := dir.List()
	if err != nil {
		return false
	}
	for _, f := range files {
		if f.name != lockName && f.name != reserveName && !strings.HasPrefix(f.name, "progress-") {
			return false
		}
	}
	for _, f := range files {
		_ = dir.Remove(f.name) // one that stays keeps the folder
	}
	return os.Remove(path) == nil
}
