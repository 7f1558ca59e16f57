package spool

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func atMost(t *testing.T, what string, got, most int) {
	t.Helper()
	if got > most {
		t.Errorf("%s: got %d, want at most %d", what, got, most)
	}
}

func texts(from, n, size int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf("%0*d", size, from+i))
	}
	return all
}

func TestFewPendingSignalsPinNeitherBytesNorFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		f := start(t, dir)
		var stuck []string
		for request := range 500 { // eight times the spool
			f.add(texts(request*100, 100, 40)...)
			got := f.read()
			stuck = append(stuck, got[7])
			f.Return(f.numbers[got[7]], request%2 == 0)
			f.settle(slices.Delete(got, 7, 8)...)
			time.Sleep(progressInterval)
		}
		time.Sleep(2 * quietUsually)
		atMost(t, "bytes", dir.used(), 100<<10)
		atMost(t, "files", len(dir.segments()), 40)
		want(t, "parked", f.Parked(), 250)

		restarted := start(t, dir.afterKill())
		want(t, "after a kill", restarted.read(), stuck)
		for _, text := range stuck {
			want(t, "id", restarted.ids[text], f.ids[text])
		}
		f.at = Position{}
		want(t, "read again", f.read(), stuck)
		f.settle(stuck...)
		want(t, "bytes and parked at the end", f.Bytes()+f.Parked(), 0)
	})
}

func TestFullDiskIsFreedAroundSignalsThatStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		dir.capacity = 1 << 20
		f := start(t, dir)
		f.SetLimits(Limits{Bytes: 1 << 30, Buffer: 64 << 10}) // so one segment fills the disk
		var err error
		for n := 0; err == nil; n++ {
			err = f.begin(texts(n, 1, 1000)...).Wait()
		}
		want(t, "error", err, error(syscall.ENOSPC))
		all := f.read()
		for range 20 {
			time.Sleep(100 * time.Millisecond)
			want(t, "a signal in the room of the reserve", f.begin(texts(0, 1, 64<<10)...).Wait(), error(syscall.ENOSPC))
		}
		f.settle(all[len(all)/3:]...)
		time.Sleep(time.Second)
		f.add(texts(0, 1, 64<<10)...)
		want(t, "kept", start(t, dir.afterKill()).read()[:len(all)/3], all[:len(all)/3])
	})
}

func TestProgressWritesOnlyWhatHasChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		f := start(t, dir)
		f.SetLimits(Limits{Bytes: 1 << 30, Buffer: 64 << 10})
		f.add(texts(0, 200_000, 6)...)
		all := f.read()
		for i := 0; i < len(all); i += 3 {
			f.settle(all[i])
		}
		time.Sleep(time.Second)
		before := dir.written()
		for i := range 100 {
			f.settle(all[3*i+1])
			time.Sleep(2 * progressInterval)
		}
		atMost(t, "bytes written", dir.written()-before, 100<<10)
		want(t, "pending after a kill", start(t, dir.afterKill()).stored.Load(), 200_000*2/3-100)
	})
}

func TestSignalsAreStoredAnewAfterTheFolderIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := t.TempDir()
		f := start(t, diskFolder(path))
		f.add("a", "b")
		time.Sleep(time.Second)
		want(t, "delete", os.RemoveAll(path), nil)
		f.add("c")
		time.Sleep(time.Second)
		_, err := diskFolder(path).TryLock(lockName, os.O_CREATE)
		want(t, "another's lock", err, errLocked)
		want(t, "close", f.Close(), nil)
		f = start(t, diskFolder(path))
		want(t, "after a restart", f.read(), []string{"c"})
		want(t, "lost", f.lost, 2)
	})
}

func TestNothingCountsAsLostAfterAKillOnADiskTooFullForTheProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		f := start(t, dir)
		f.add(texts(0, 1, minSegment)...)
		f.add("kept")
		time.Sleep(time.Second)
		dir.setCapacity(1)
		f.settle(f.read()[0])
		time.Sleep(time.Second)
		want(t, "segments", len(dir.segments()), 1)
		killed := start(t, dir.afterKill())
		want(t, "after a kill", killed.read(), []string{"kept"})
		want(t, "lost", killed.lost, 0)

		dir.setCapacity(0)
		time.Sleep(time.Second)
		want(t, "delete", dir.Remove(dir.segments()[0]), nil)
		killed = start(t, dir.afterKill())
		killed.read()
		want(t, "lost to a deletion, once the progress is saved", killed.lost, 1)
	})
}
