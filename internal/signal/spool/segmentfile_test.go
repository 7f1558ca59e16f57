package spool

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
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

func TestLargeGroupGoesRoundTheCacheUnlessItWillBeReadBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		dir.direct = true
		f := start(t, dir)
		f.SetLimits(Limits{Bytes: 1 << 30, Buffer: 1 << 20})
		all := texts(0, 3, maxSmall+1)
		isDirect := func(text string) bool {
			before := dir.written()
			f.add(text)
			return (dir.written()-before)%blockSize == 0
		}
		want(t, "the first", isDirect(all[0]), true)
		want(t, "behind one that is not read", isDirect(all[1]), false)
		want(t, "read", f.read(), all[:2])
		want(t, "once all are read", isDirect(all[2]), true)
	})
}

// freshReader takes each signal as it is written, as a route that keeps up does.
type freshReader struct {
	noObserver
	spool *Spool
	texts []string
}

func (r *freshReader) Readable(fresh *Chunk) {
	if fresh != nil {
		r.spool.Offer(fresh, func(s *Signal) bool {
			r.texts = append(r.texts, string(s.Data))
			return true
		})
	}
}

func TestPowerLossAtEveryStepOfLargeAndSmallGroupsLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, dir, r := newModel(), newMemoryFolder(), rand.New(rand.NewPCG(1, 1))
		var checks []func()
		dir.direct, m.powerLoss = true, true
		s, err := open(dir, zerolog.Nop())
		want(t, "error", err, nil)
		dir.setFault(func(step int) error {
			check, after := m.snapshot(), dir.afterPowerLoss(r)
			checks = append(checks, func() { check(t, fmt.Sprint("step ", step), after) })
			return nil
		})
		f, reader := &fixture{Spool: s, t: t}, &freshReader{spool: s}
		s.SetLimits(Limits{Bytes: 24 << 20, Buffer: 1 << 20}) // two large groups fill most of a segment
		s.Start(reader)
		var all []string
		for n, size := range []int{100, maxSmall + 1, maxSmall + 3000, 5000, maxSmall + 77, 10} {
			all = append(all, fmt.Sprint(n, strings.Repeat("x", size)))
			m.set(m.known, true, all[n])
			f.add(all[n])
			m.set(m.owed, true, all[n])
		}
		want(t, "close", s.Close(), nil)
		want(t, "signals as they were written", reader.texts, all)
		for _, check := range checks {
			check()
		}
	})
}

func TestLargeGroupIsStoredAnewAfterItsSegmentIsDeleted(t *testing.T) {
	path := t.TempDir()
	f := start(t, diskFolder(path))
	f.SetLimits(Limits{Bytes: 1 << 30, Buffer: 1 << 20})
	all := texts(0, 3, maxSmall+1)
	f.add(all[0])
	want(t, "read", f.read(), all[:1])
	want(t, "delete", f.folder.Remove(f.writer.segment.name), nil)
	f.add(all[1])
	f.add(all[2])
	want(t, "close", f.Close(), nil)
	want(t, "after a restart", start(t, diskFolder(path)).read(), all[1:])
}

// Direct and plain writes take turns, while the reader fills the page cache from the same file.
func TestReaderSeesEachWriteOnARealDisk(t *testing.T) {
	dir := diskFolder(t.TempDir())
	f := start(t, dir)
	f.SetLimits(Limits{Bytes: 64 << 20, Buffer: 1 << 20})
	var all, got []string
	for n := range 400 {
		size := 10 + n*37%5000
		if n%50 == 49 {
			size = maxSmall + n*n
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
	small, large := make([]byte, 300), make([]byte, maxSmall+1, maxSmall+1+blockSlack)
	allocations := testing.AllocsPerRun(50, func() {
		for _, records := range [...][]byte{large, small} {
			_, failure := f.append(records, maxZeros, true)
			err = cmp.Or(err, failure)
		}
	})
	want(t, "error", err, nil)
	want(t, "allocations", allocations, 0)
}
