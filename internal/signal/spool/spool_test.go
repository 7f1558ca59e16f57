package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func want[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// fixture is a started spool of signals that are short texts.
type fixture struct {
	*Spool
	t       *testing.T
	stored  atomic.Int64
	lost    int64
	at      Position
	numbers map[string]int64  // of the signals that have been read
	ids     map[string]string // their ID and Index
}

func (f *fixture) Stored(n int64)  { f.stored.Add(n) }
func (f *fixture) Readable(*Chunk) {}

func start(t *testing.T, dir folder) *fixture {
	t.Helper()
	s, err := open(dir, zerolog.Nop())
	if errors.Is(err, syscall.EIO) { // a fault that the test has set fails one start
		s, err = open(dir, zerolog.Nop())
	}
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{Spool: s, t: t, numbers: map[string]int64{}, ids: map[string]string{}}
	s.SetLimits(Limits{Bytes: 256 << 10, Buffer: 64 << 10})
	s.Start(f)
	t.Cleanup(func() { _ = s.Close() })
	return f
}

func (f *fixture) begin(texts ...string) Write {
	r := Request{Accepted: time.Now()}
	for _, text := range texts {
		r.Signals = append(r.Signals, []byte(text))
	}
	if err := f.Reserve(r.Size()); err != nil {
		return Write{err: err}
	}
	return f.Append(&r, r.Size())
}

func (f *fixture) add(texts ...string) {
	f.t.Helper()
	want(f.t, "append", f.begin(texts...).Wait(), nil)
}

// read takes the signals that it has not yet seen.
func (f *fixture) read() (texts []string) {
	for reader := f.NewReader(); f.at.Number < f.End(); {
		chunk, lost, err := reader.Read(f.at)
		if err != nil {
			f.t.Fatal(err)
		}
		f.Offer(chunk, func(s *Signal) bool {
			texts = append(texts, string(s.Data))
			f.numbers[string(s.Data)] = s.Number
			f.ids[string(s.Data)] = fmt.Sprint(s.ID, s.Index)
			return true
		})
		f.at, f.lost = chunk.To, f.lost+lost
	}
	return texts
}

func (f *fixture) settle(texts ...string) {
	for _, text := range texts {
		f.Settle([]Settled{{f.numbers[text], len(text)}})
	}
}

func TestCleanStopRepeatsNothingAndAKillLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		f := start(t, dir)
		f.add("a", "b", "c")
		f.add("d", "e")
		f.read()
		f.settle("d", "b")
		time.Sleep(100 * time.Millisecond)
		f.settle("a")
		want(t, "after a kill", start(t, dir.afterKill()).read(), []string{"a", "c", "e"})
		want(t, "close", f.Close(), nil)
		next := start(t, dir)
		want(t, "counted", next.stored.Load(), 2)
		want(t, "after a stop", next.read(), []string{"c", "e"})
	})
}

func TestFullSpoolRefusesUntilSegmentsAreSettledAndDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		f := start(t, dir)
		n := 0
		for f.begin(fmt.Sprintf("%1000d", n)).Wait() == nil {
			n++
		}
		want(t, "error", f.begin(strings.Repeat("x", 1000)).Wait(), ErrFull)
		want(t, "signals that fit", n, int(Room(256<<10))/1049)
		time.Sleep(time.Second)

		restarted := dir.afterKill()
		want(t, "found", start(t, restarted).stored.Load(), int64(n))
		atMost(t, "bytes that a start reads", restarted.reads, 4096)

		f.settle(f.read()...)
		want(t, "bytes", f.Bytes(), 0)
		time.Sleep(2 * idleAfter)
		want(t, "segments", dir.segments(), nil)
		f.add("more")
		want(t, "read", f.read(), []string{"more"})
	})
}

func TestWaitersShareASyncAndALoneOneWaitsForNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		f := start(t, dir)
		began, steps := time.Now(), dir.steps
		f.add("lone")
		want(t, "wait", time.Since(began), 0)
		want(t, "a write and a sync", dir.steps-steps, 2)

		release := dir.hang()
		writes := []Write{f.begin("first")}
		synctest.Wait()
		for range 50 {
			writes = append(writes, f.begin("later"))
		}
		release()
		for _, w := range writes {
			want(t, "error", w.Wait(), nil)
		}
		want(t, "steps", dir.steps-steps, 6)
	})
}

func TestFullDiskRefusesRequestsButNotAStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		f := start(t, dir)
		f.add("a")
		dir.setFault(func(int) error { return syscall.ENOSPC })
		want(t, "error", f.begin("b").Wait(), error(syscall.ENOSPC))
		want(t, "reported", f.Err(), error(syscall.ENOSPC))
		if err := f.Close(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("close: got %v, want ENOSPC", err)
		}

		f = start(t, dir)
		want(t, "backlog", f.read(), []string{"a"})
		dir.setFault(nil)
		f.add("c")
		want(t, "recovered", f.read(), []string{"c"})
		want(t, "error afterwards", f.Err(), nil)
	})
}

// Time passes during the hang, so the goroutine that saves the progress meets it too.
func TestHungDiskFailsItsWaitersAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		f, began := start(t, dir), time.Now()
		release := dir.hang()
		first := f.begin("a")
		synctest.Wait()
		want(t, "second", f.begin("b").Wait(), errStalled)
		want(t, "first", first.Wait(), errStalled)
		want(t, "third", f.begin("c").Wait(), errStalled)
		want(t, "time", time.Since(began), stallTimeout)
		release()
		synctest.Wait()
		f.add("d")
		want(t, "reserved", f.intake.reserved.Load(), 0)
	})
}

func TestNewerFormatIsRefusedByNameAndUntouched(t *testing.T) {
	dir := t.TempDir()
	want(t, "write", os.WriteFile(filepath.Join(dir, "next.v3"), []byte("x"), 0o600), nil)
	_, opened := Open(dir, zerolog.Nop())
	_, inspected := Inspect(dir, nil)
	for _, err := range []error{opened, inspected, Check(dir)} {
		want(t, "error", fmt.Sprint(err), dir+": next.v3 has spool format 3, and this gw reads format 2; run a newer gw")
	}
	files, _ := diskFolder(dir).List()
	want(t, "files", files, []fileInfo{{"next.v3", 1}})
}

// The sample was written by the first gw with a spool. Never write it anew.
func TestSampleOfFormat1StillOpens(t *testing.T) {
	dir := t.TempDir()
	want(t, "copy", os.CopyFS(dir, os.DirFS("testdata/format1")), nil)
	var got []string
	sum, err := Inspect(dir, func(s *Signal) bool {
		got = append(got, fmt.Sprintf("%s%s %d %d %v %d", s.Envelope, s.Data, s.Index, s.Lane, s.TTL, s.Accepted))
		return true
	})
	want(t, "error", err, nil)
	want(t, "summary", sum, Summary{Signals: 3, Bytes: 138, Segments: 2})
	want(t, "signals", got, []string{
		`{"n":1} 0 0 0s 1767323045000000000`,
		`{"n":3} 2 0 0s 1767323045000000000`,
		`{"client":"","signal":{"user":"é"} 0 7 1h0m0s 1767323045000000000`,
	})
	f := start(t, diskFolder(dir))
	pending := f.read()
	want(t, "opened", len(pending), 3)
	f.settle(pending[0])
	f.add("new")
	want(t, "close", f.Close(), nil)
	want(t, "with files of both formats", start(t, diskFolder(dir)).read(), append(pending[1:], "new"))
}

func TestConcurrentWritersOnARealDisk(t *testing.T) {
	dir := diskFolder(t.TempDir())
	f := start(t, dir)
	f.SetLimits(Limits{Bytes: 4 << 20, Buffer: 100})
	f.add(strings.Repeat("x", 2*readSize))
	var writers sync.WaitGroup
	for w := range 16 {
		writers.Go(func() {
			for n := range 5 {
				f.add(fmt.Sprint(w, "-", n))
			}
		})
	}
	writers.Wait()
	want(t, "close", f.Close(), nil)
	want(t, "read", len(start(t, dir).read()), 81)
}

// After a pause of the whole process, the watchdog may run when the writer is already back.
func TestLateWatchdogDoesNotStopTheSpool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, newMemoryFolder())
		f.add("a")
		synctest.Wait()
		f.failStalled()
		synctest.Wait()
		f.add("b")
	})
}
