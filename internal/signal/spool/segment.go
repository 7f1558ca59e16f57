package spool

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Version is the format that this package writes. Every file's name ends with
// it, so no damage inside a file can hide it.
const Version = 2

// A segment's name is its place, its salt, and for a copy the place of the last
// segment that it replaces. A place is the start that wrote it and a serial number.
var segmentName = regexp.MustCompile(`^([0-7][0-9a-f]{15}-[0-9a-f]{8})-([0-9a-f]{16})(?:-([0-7][0-9a-f]{15}-[0-9a-f]{8}))?\.v[12]$`)

// segment is one file of records. Spool.mu guards what changes.
type segment struct {
	name        string
	first, last string // the places that it stands for
	isCopy      bool
	version     int
	salt        uint64 // random, so that no other file's records or progress pass for this one's

	base    int64   // the Position.Number of its first signal
	numbers []int64 // those of all its signals, if this process has copied them
	size    int64   // of what is synced
	count   int64
	pending int64
	sealed  bool // nothing more is written to it

	// These are by index within the segment.
	settled bitmap
	taken   bitmap // those that the reader holds in memory
	parked  bitmap

	unsaved      bitmap // the words of settled that the progress lacks
	changed      bool   // since the progress was saved
	settledBytes int64  // by this process
	replaced     bool   // by a copy

	// Only the goroutine that makes copies uses these.
	pendingThen int64
	settledAt   time.Time // about when pending became that; later if a copy has failed
}

// newSegment names a file. last is empty unless it is a copy.
func newSegment(first, last string) *segment {
	name := fmt.Sprintf("%s-%016x-%s", first, rand.Uint64(), last)
	return parseSegmentName(strings.TrimSuffix(name, "-") + ".v" + strconv.Itoa(Version))
}

func placeOf(start int64, serial uint32) string { return fmt.Sprintf("%016x-%08x", start, serial) }

// parseSegmentName returns nil for any other file.
func parseSegmentName(name string) *segment {
	parts := segmentName.FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	salt, _ := strconv.ParseUint(parts[2], 16, 64) // the pattern admits nothing else
	return &segment{name: name, first: parts[1], last: max(parts[1], parts[3]), isCopy: parts[3] != "", version: versionOf(name), salt: salt}
}

// start returns that of the process whose signals the segment holds, or 0 if its file is missing.
func (seg *segment) start() int64 {
	digits, _, _ := strings.Cut(seg.last, "-")
	start, _ := strconv.ParseInt(digits, 16, 64) // the pattern admits nothing else
	return start
}

// number returns the Position.Number of an index from 0 to count.
func (seg *segment) number(index int64) int64 {
	switch {
	case seg.numbers == nil:
		return seg.base + index
	case index == seg.count:
		return seg.numbers[index-1] + 1
	}
	return seg.numbers[index]
}

// index returns that of the first signal from a number on.
func (seg *segment) index(number int64) int64 {
	if seg.numbers == nil {
		return max(number-seg.base, 0)
	}
	index, _ := slices.BinarySearch(seg.numbers, number)
	return int64(index)
}

func (seg *segment) end() int64 { return seg.number(seg.count) }

// versionOf returns the format of a file, or 0 if it is not a spool's.
func versionOf(name string) int {
	digits, ok := strings.CutPrefix(filepath.Ext(name), ".v")
	if version, err := strconv.Atoi(digits); ok && err == nil {
		return version
	}
	return 0
}

// listKnown refuses a folder in which a newer gw has written.
func listKnown(dir folder) ([]fileInfo, error) {
	files, err := dir.List()
	for _, f := range files {
		if version := versionOf(f.name); version > Version {
			return nil, fmt.Errorf("%s has spool format %d, and this gw reads format %d; run a newer gw", f.name, version, Version)
		}
	}
	return files, err
}

// listStarts returns those of the processes that have segments in a folder, in order.
func listStarts(dir folder) (starts []int64, err error) {
	files, err := listKnown(dir)
	for _, f := range files {
		if seg := parseSegmentName(f.name); seg != nil {
			starts = append(starts, seg.start())
		}
	}
	slices.Sort(starts)
	return slices.Compact(starts), err
}

// bitmap is a set of small numbers.
type bitmap []uint64

func (b bitmap) has(n int64) bool { return n/64 < int64(len(b)) && b[n/64]&(1<<(n%64)) != 0 }

func (b *bitmap) add(n int64) { b.addWord(n/64, 1<<(n%64)) }

func (b *bitmap) addWord(index int64, word uint64) {
	for index >= int64(len(*b)) {
		*b = append(*b, 0)
	}
	(*b)[index] |= word
}

func (b bitmap) remove(n int64) { b[n/64] &^= 1 << (n % 64) }

func (b bitmap) len() (n int64) {
	for _, word := range b {
		n += int64(bits.OnesCount64(word))
	}
	return n
}
