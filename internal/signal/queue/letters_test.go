package queue

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/deadletter"
)

func startWithLetters(t *testing.T, cfg config.Signal, respond func(request) response, limit int64) (*fixture, string) {
	path := filepath.Join(t.TempDir(), "dropped.ndjson")
	f := start(t, cfg, respond)
	s := f.settingsFor(cfg, respond)
	var err error
	s.DeadLetter, err = deadletter.Open(path, limit)
	if err != nil {
		t.Fatal(err)
	}
	f.Apply(s)
	return f, path
}

func TestCloseWritesAWholeQueueToTheFile(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f, path := startWithLetters(t, config.Signal{Envelope: &config.Envelope{}}, request.hang, 1<<30)
		f.send(to("a:1"), numbers(0, 20000)...)
		f.closeWithin(0)
		file, _ := os.ReadFile(path)
		want(t, "lines", bytes.Count(file, []byte("\n")), 20000)
		want(t, "counted", f.Status().DeadLettered, 20000)
		const end = `"route":"events","origin":"a:1","reason":"closed","status":0,` +
			`"envelope":{"received":"2000-01-01T00:00:00.000Z","client":"","headers":{}},"signal":"{\"n\":7}"}`
		want(t, "letters of signal 7", bytes.Count(file, []byte(end)), 1)
	})
}

func TestCloseKeepsTheOrderOfLetters(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f, path := startWithLetters(t, config.Signal{Concurrency: 1}, request.hang, 1<<30)
		for n := range 2 {
			f.send(Submission{}, n)
			f.after(ms)
		}
		f.closeWithin(0)
		file, _ := os.ReadFile(path)
		first, second, _ := strings.Cut(string(file), "\n")
		wantPart(t, "first letter", first, `:0}"`)
		wantPart(t, "second letter", second, `:1}"`)
	})
}

func TestStuckSenderKeepsNoOtherLetterFromTheFile(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f, _ := startWithLetters(t, config.Signal{Concurrency: 1, MaxBatch: 1}, slow(20*time.Second), 1<<30)
		f.send(Submission{}, 0, 1)
		f.after(ms)
		var closing sync.WaitGroup
		defer closing.Wait()
		closing.Go(func() { f.closeWithin(0) })
		f.after(time.Second)
		want(t, "letters", f.Status().DeadLettered, 1)
	})
}

func TestFullFileIsCountedAndRecovers(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f, path := startWithLetters(t, config.Signal{}, always(500), 300)
		f.send(Submission{}, numbers(0, 5)...)
		f.after(ms)
		st := f.Status()
		want(t, "stored and lost", [2]uint64{st.DeadLettered, st.DeadLetterErrors}, [2]uint64{2, 3})
		wantPart(t, "error", st.DeadLetterError, "dead_letter_bytes")
		want(t, "remove", os.Remove(path), nil)
		f.send(Submission{}, 5)
		f.after(ms)
		want(t, "error afterwards", f.Status().DeadLetterError, "")
	})
}

func TestLostLetterIsCountedOnceWhileTheLogIsSlow(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f, _ := startWithLetters(t, config.Signal{}, always(500), 1)
		f.letterLog = zerolog.New(io.Discard).Level(zerolog.ErrorLevel).
			Hook(zerolog.HookFunc(func(*zerolog.Event, zerolog.Level, string) { time.Sleep(2 * slowDiskAfter) }))
		f.send(Submission{}, 0)
		f.after(ms)
		f.closeWithin(0)
		f.after(time.Minute)
		want(t, "lost", f.Status().DeadLetterErrors, 1)
	})
}

// A goroutine in a system call stops the fake clock, so this test runs on the real one.
func TestHungDiskBlocksNothing(t *testing.T) {
	f, path := startWithLetters(t, config.Signal{QueueBytes: 1 << 20}, refuseIf(500, func(r request) bool { return r.origin == "" }), 1<<30)
	holder, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	want(t, "lock", unix.Flock(int(holder.Fd()), unix.LOCK_EX), nil)
	wait := func(s Submission) Fate {
		s.Receipt, s.Signals = NewReceipt(), slices.Repeat([][]byte{make([]byte, 1000)}, 600)
		f.send(s)
		return s.Receipt.Wait(nil)
	}
	want(t, "first fate", wait(Submission{}), Dropped)
	for deadline := time.Now().Add(time.Minute); f.Status().Bytes > 1<<20/3 && time.Now().Before(deadline); {
		time.Sleep(10 * ms)
	}
	want(t, "second fate", wait(to("a:1")), Delivered)
	f.closeWithin(0)
	want(t, "lost", f.Status().DeadLetterErrors, 600)

	f.mu.Lock()
	done := f.letters.done
	f.mu.Unlock()
	holder.Close()
	<-done
}

func TestHungLetterWriterKeepsMemoryWithinQueueBytes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const queueBytes, signals = 16 << 10, 400
		f := startStored(t, t.TempDir(), config.Signal{QueueBytes: queueBytes}, always(409))
		release := make(chan struct{})
		f.onDrop = func(Drop) { <-release } // holds the writer, as a pipe that is not read does
		f.send(Submission{}, numbers(0, signals)...)
		f.after(time.Minute)
		if held := f.Status().Bytes; held > queueBytes {
			t.Errorf("%d bytes are held", held)
		}
		close(release)
		f.after(time.Minute)
		f.wantLedger(0, signals, 0)
	})
}
