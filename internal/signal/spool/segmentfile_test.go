package spool

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rs/zerolog"
)

func TestStaleRecordOfAnotherFileIsNotRead(t *testing.T) {
	old, current := newSegment(placeOf(1, 1), ""), newSegment(placeOf(1, 2), "")
	var data []byte
	for _, text := range []string{"new", "stale", "stale"} {
		data = appendRecord(data, &Request{Signals: [][]byte{[]byte(text)}})
	}
	stamp(data, old.salt, 0, false)
	stamp(data[:record(data).length()], current.salt, 0, false)
	dir := newMemoryFolder()
	dir.put(current.name, data)
	want(t, "signals", start(t, dir).read(), []string{"new"})
}

func TestMostDirectWritesLeaveTheFileSizeAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		dir.direct = true
		f := start(t, dir)
		f.SetLimits(Limits{Bytes: 1 << 30, Buffer: 64 << 10})
		all, sizes := texts(0, 500, 2000), map[int]bool{}
		for _, text := range all {
			f.add(text)
			sizes[len(dir.afterKill().files[dir.segments()[0]].data)] = true
		}
		atMost(t, "changes of size", len(sizes), 10)

		var log strings.Builder
		killed, err := open(dir.afterKill(), zerolog.New(&log))
		want(t, "error", err, nil)
		want(t, "bytes after a kill", killed.Bytes(), f.Bytes())
		want(t, "log after a kill", log.String(), "")
		want(t, "close", errors.Join(killed.Close(), f.Close()), nil)
		want(t, "size after a stop", int64(len(dir.files[dir.segments()[0]].data)), f.Bytes())
	})
}

func TestDiskWithNoRoomForZerosStillTakesRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		dir.direct, dir.capacity = true, blockSize/2
		f := start(t, dir)
		f.add("a")
		f.add("b")
		want(t, "after a kill", start(t, dir.afterKill()).read(), []string{"a", "b"})
	})
}

// Direct and plain writes take turns, while the reader fills the page cache from the same file.
func TestReaderSeesEachWriteOnARealDisk(t *testing.T) {
	dir := diskFolder(t.TempDir())
	f := start(t, dir)
	f.SetLimits(Limits{Bytes: 256 << 20, Buffer: 1 << 20})
	var all, got []string
	for n := range 400 {
		size := 10 + n*37%5000
		if n%50 == 49 {
			size = maxDirect + n
		}
		all = append(all, texts(n, 1, size)...)
		write := f.begin(all[n])
		_, err := Inspect(string(dir), nil)
		want(t, "errors", errors.Join(err, write.Wait()), nil)
		got = append(got, f.read()...)
	}
	want(t, "signals", got, all)
	want(t, "close", f.Close(), nil)
	want(t, "after a restart", start(t, dir).read(), all)
}

func TestAppendToARealDiskAllocatesNothing(t *testing.T) {
	dir := diskFolder(t.TempDir())
	plain, err := dir.Open("segment", os.O_WRONLY|os.O_CREATE)
	want(t, "error", err, nil)
	f := segmentFile{file: plain, direct: dir.OpenDirect("segment"), lastBlock: make([]byte, 0, blockSize)}
	defer f.close()
	records := make([]byte, 300)
	allocations := testing.AllocsPerRun(50, func() { err = cmp.Or(err, f.append(records, maxZeros)) })
	want(t, "error", err, nil)
	want(t, "allocations", allocations, 0)
}
