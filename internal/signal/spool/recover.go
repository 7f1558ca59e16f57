package spool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// contents is what a folder holds.
type contents struct {
	segments []*segment // in order
	torn     []*segment // those whose files go on after their last sound record
	missing  []*segment // which the progress names, with pending signals
	obsolete []string   // files to delete once the progress is saved
	progress saved
}

// survey returns the segments in a folder, of the starts that are wanted. It
// changes nothing, and reads only the records that are newer than the progress.
func survey(dir folder, wanted func(start int64) bool) (found contents, err error) {
	files, err := listKnown(dir)
	if err != nil {
		return found, err
	}
	found.progress, err = readProgress(dir)
	if err != nil {
		return found, err
	}
	var all []*segment
	sizes := map[uint64]int64{}
	for _, info := range files {
		if seg := parseSegmentName(info.name); seg != nil {
			all, sizes[seg.salt] = append(all, seg), info.size
		} else if info.name == copyName || slices.Contains(format1ProgressNames[:], info.name) {
			found.obsolete = append(found.obsolete, info.name)
		}
	}
	// This puts a copy before all that it replaces: its name is longer than a
	// segment's, and of two copies of the same segments the later is smaller.
	slices.SortFunc(all, func(a, b *segment) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last),
			cmp.Compare(len(b.name), len(a.name)), cmp.Compare(sizes[a.salt], sizes[b.salt]))
	})
	var scan scanner
	copiedUpTo := ""
	for _, seg := range all {
		switch {
		case seg.last <= copiedUpTo:
			found.obsolete = append(found.obsolete, seg.name)
		case wanted(seg.start()):
			if err := found.add(dir, &scan, seg, sizes[seg.salt]); err != nil {
				return found, err
			}
		}
		if seg.isCopy {
			copiedUpTo = max(copiedUpTo, seg.last)
		}
	}
	if slices.ContainsFunc(files, func(f fileInfo) bool { return f.name == staleName }) {
		return found, nil
	}
	for salt, seg := range found.progress.segments {
		seg.name, seg.pending = fmt.Sprintf("missing-%016x", salt), seg.count-seg.settled.len()
		if _, exists := sizes[salt]; !exists && seg.pending > 0 {
			found.missing = append(found.missing, seg)
		}
	}
	return found, nil
}

func (c *contents) add(dir folder, scan *scanner, seg *segment, fileSize int64) error {
	if known := c.progress.segments[seg.salt]; known != nil {
		seg.size, seg.count, seg.settled = known.size, known.count, known.settled
	}
	if err := seg.extend(dir, scan, fileSize); err != nil {
		return err
	}
	seg.pending, seg.sealed, seg.changed = seg.count-seg.settled.len(), true, true
	c.segments = append(c.segments, seg)
	if seg.size < fileSize {
		c.torn = append(c.torn, seg)
	}
	return nil
}

// extend moves the segment's end to that of the last sound record in its file.
func (seg *segment) extend(dir folder, scan *scanner, fileSize int64) error {
	if seg.size >= fileSize {
		return nil
	}
	f, err := dir.Open(seg.name, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a running gateway has just removed it
	}
	if err != nil {
		return err
	}
	defer f.Close()
	for {
		found, err := scan.next(f, seg, seg.size, fileSize)
		if err != nil || len(found.records) == 0 {
			return err
		}
		seg.size, seg.count = found.offset+int64(len(found.records)), max(seg.count, found.end)
	}
}

func total(segments []*segment) (pending, bytes int64) {
	for _, seg := range segments {
		if seg.pending > 0 {
			pending += seg.pending
			bytes += seg.size
		}
	}
	return pending, bytes
}
