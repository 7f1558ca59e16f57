package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/signal/deadletter"
	"github.com/gw/gw/internal/signal/sink"
	"github.com/gw/gw/internal/signal/spool"
)

// startStored starts a queue with its spool and its dead letters in dir.
func startStored(t *testing.T, dir string, cfg config.Signal, respond func(request) response) *fixture {
	return startWithBudget(t, dir, cfg, respond, nil)
}

func startWithBudget(t *testing.T, dir string, cfg config.Signal, respond func(request) response, shared *budget.Budget) *fixture {
	sp, err := spool.Open(filepath.Join(dir, "spool"), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	if cfg.Ack == "" {
		cfg.Ack = "stored"
	}
	f := &fixture{t: t}
	s := f.settingsFor(cfg, respond)
	s.Spool, s.StoredLetters = sp, deadletter.InState(filepath.Join(dir, "letters"), int64(s.Signal.DeadLetterBytes))
	f.Queue = New("events", Settings{Signal: s.Signal, Sink: s.Sink, Budget: shared}, zerolog.Nop(), f.noteDrop)
	f.Apply(s)
	t.Cleanup(f.stopStored)
	return f
}

func (f *fixture) noteDrop(d Drop) {
	f.seenMu.Lock()
	defer f.seenMu.Unlock()
	f.told = append(f.told, d.Reason)
}

func (f *fixture) stopStored() {
	f.closeWithin(0)
	want(f.t, "closing the spool", f.backlog.spool.Close(), nil)
}

func (f *fixture) wantLedger(delivered, dropped, pending uint64) {
	f.t.Helper()
	st := f.Status()
	want(f.t, "accepted, delivered, dropped, pending",
		[4]uint64{st.Accepted, st.Delivered, total(st.Dropped), st.Pending}, [4]uint64{delivered + dropped + pending, delivered, dropped, pending})
}

func readLetters(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "letters"))
	return string(text)
}

func TestBacklogFarLargerThanMemoryKeepsItsOrderThroughARestart(t *testing.T) {
	bubble(t, func(t *testing.T) {
		dir, cfg := t.TempDir(), config.Signal{Concurrency: 1, QueueBytes: 32 << 10, SpoolBytes: 1 << 20}
		f := startStored(t, dir, cfg, refuseIf(503, func(r request) bool { return r.numbers[0] >= 300 }))
		for n := 0; n < 10000; n += 500 {
			f.send(Submission{TTL: 1}, numbers(n, n+500)...)
		}
		f.after(time.Minute)
		st := f.Status()
		atMost(t, "bytes", st.Bytes, 32<<10)
		want(t, "oldest", st.OldestAge, 60)
		want(t, "dropped by Close", f.closeWithin(time.Second), 0)
		f.stopStored()

		cfg.Ack = "queued"
		next := startStored(t, dir, cfg, always(204))
		next.after(time.Second)
		next.wantTook(numbers(len(f.took), 10000)...)
		next.wantLedger(st.Pending, 0, 0)
		want(t, "spool bytes", next.Status().SpoolBytes, 0)
	})
}

func TestIdempotencyKeyAndEnvelopeIDOutliveARestart(t *testing.T) {
	bubble(t, func(t *testing.T) {
		dir, cfg := t.TempDir(), config.Signal{Envelope: &config.Envelope{ID: true}}
		f := startStored(t, dir, cfg, always(503))
		f.send(Submission{}, 1, 1)
		before := f.after(time.Second)[0]
		f.stopStored()
		var printed bytes.Buffer
		_, err := Export(&printed, filepath.Join(dir, "spool"), "events")
		want(t, "export", err, nil)

		f = startStored(t, dir, cfg, always(204))
		after := f.after(time.Second)[0]
		want(t, "key and body", after.key+after.body, before.key+before.body)
		f.send(Submission{}, 1, 1)
		other := f.after(time.Second)[0]
		if other.key == after.key {
			t.Errorf("other signals with equal bytes have the same key, %s", other.key)
		}

		ids := map[string]bool{}
		for _, rest := range strings.Split(after.body+other.body, idMember)[1:] {
			ids[rest[:36]] = strings.Contains(printed.String(), rest[:36])
		}
		want(t, "ids", len(ids), 4)
		want(t, "printed ids", strings.Count(fmt.Sprint(ids), "true"), 2)
	})
}

func TestStoredSignalExpiresByTheWallClock(t *testing.T) {
	bubble(t, func(t *testing.T) {
		dir := t.TempDir()
		f := startStored(t, dir, config.Signal{TTL: time.Minute}, always(503))
		f.send(Submission{}, 1)
		f.stopStored()
		time.Sleep(time.Minute)
		f = startStored(t, dir, config.Signal{}, always(204))
		want(t, "requests", len(f.after(time.Second)), 0)
		want(t, "letters", strings.Count(readLetters(dir), `"reason":"expired"`), 1)
	})
}

func TestRefusedSignalsStayInTheSpoolWhileTheLetterFileIsFull(t *testing.T) {
	bubble(t, func(t *testing.T) {
		dir, cfg := t.TempDir(), config.Signal{QueueBytes: 16 << 10, MaxBatch: 1, DeadLetterBytes: 1}
		f := startStored(t, dir, cfg, func(r request) response {
			return response{Status: 204 + r.numbers[0]%2*205, Body: []byte("no \"odd\" ones")}
		})
		f.send(Submission{}, numbers(0, 400)...)
		f.after(time.Minute)
		f.wantLedger(200, 0, 200)
		wantPart(t, "error", f.Status().DeadLetterError, "dead_letter_bytes")
		f.settings.Load().StoredLetters.SetLimit(1 << 20)
		f.after(time.Minute)
		f.wantLedger(200, 200, 0)
		want(t, "letters", strings.Count(readLetters(dir), `"status":409,"answer":"no \"odd\" ones"`), 200)
	})
}

func TestDamagedRecordIsCountedAndTheRestDelivered(t *testing.T) {
	bubble(t, func(t *testing.T) {
		dir := t.TempDir()
		f := startStored(t, dir, config.Signal{}, always(503))
		f.send(Submission{}, 0)
		f.send(Submission{}, 1, 2)
		f.send(Submission{}, 3)
		f.stopStored()
		segments, _ := filepath.Glob(filepath.Join(dir, "spool", "*-*-*"))
		data, _ := os.ReadFile(segments[0])
		want(t, "write", os.WriteFile(segments[0], bytes.Replace(data, []byte(`:2}`), []byte(`:9}`), 1), 0o600), nil)
		f = startStored(t, dir, config.Signal{Concurrency: 1}, always(204))
		f.after(time.Second)
		f.wantTook(0, 3)
		want(t, "told", strings.Join(f.told, " "), "damaged damaged")
		want(t, "damaged", f.Status().Dropped["damaged"], 2)
		f.wantLedger(2, 2, 0)
	})
}

func TestKeptSignalsAreSentAgainWhenTheRouteComesBack(t *testing.T) {
	bubble(t, func(t *testing.T) {
		cfg := config.Signal{Ack: "stored", Concurrency: 1}
		f := startStored(t, t.TempDir(), cfg, request.hang)
		f.send(Submission{}, numbers(0, 200)...)
		f.after(ms)
		leaving := *f.settings.Load()
		leaving.KeepStoredFrom = time.Now()
		f.Apply(leaving)
		f.send(Submission{}, 200)
		want(t, "idle during an attempt", f.Idle(), false)
		f.after(lastAttemptGrace + time.Second)
		want(t, "idle", f.Idle(), true)
		f.Apply(f.settingsFor(cfg, always(204)))
		f.after(time.Second)
		f.wantTook(numbers(0, 201)...)
	})
}

func TestStuckKeyHoldsUpNoOtherAndKeepsItsOrder(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var fixed atomic.Bool
		cfg := config.Signal{Key: "/user", Concurrency: 1, QueueBytes: 64 << 10}
		f := startStored(t, t.TempDir(), cfg, refuseIf(503, func(r request) bool { return r.numbers[0]%2 == 1 && !fixed.Load() }))
		var byKey [2][]int
		for n := 0; n < 4000; {
			var s Submission
			for range 200 {
				s.Signals = append(s.Signals, fmt.Appendf(nil, `{"n":%d,"user":%s}`, n, [...]string{`"a"`, `"c"`, `"\u0061"`, `"c"`}[n%4]))
				byKey[n%2] = append(byKey[n%2], n)
				n++
			}
			f.send(s)
		}
		f.after(time.Second)
		f.wantTook(byKey[0]...)
		fixed.Store(true)
		f.after(time.Second)
		f.wantTook(slices.Concat(byKey[:]...)...)
	})
}

func TestReservedRoomIsKeptUntilCommitOrCancel(t *testing.T) {
	for _, cfg := range []config.Signal{{Ack: "stored", SpoolBytes: 60}, {Ack: "queued", QueueCapacity: 1}} {
		bubble(t, func(t *testing.T) {
			f := startStored(t, t.TempDir(), cfg, always(204))
			s := Submission{Signals: [][]byte{[]byte(`{"n":1}`)}, Now: time.Now()}
			r, err := f.Reserve(&s)
			want(t, "first", err, nil)
			want(t, "full meanwhile", errors.Unwrap(f.try(Submission{}, 2)), ErrFull)
			r.Cancel()
			r, err = f.Reserve(&s)
			want(t, "after Cancel", err, nil)
			want(t, "commit", r.Commit(&s).Wait(), nil)
			f.after(ms)
			f.wantTook(1)
			f.wantLedger(1, 0, 0)
		})
	}
}

func bytesRead(t *testing.T) (n int64) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skip("this system does not count what a process reads")
	}
	if _, err := fmt.Sscanf(string(text), "rchar: %d", &n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestKeyedBacklogIsReadAboutOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		keyOf func(r *rand.Rand) int
		stuck bool
		most  int64 // in tenths of the backlog
	}{
		"even keys":   {func(r *rand.Rand) int { return r.IntN(500) }, false, 15},
		"a stuck key": {func(r *rand.Rand) int { return r.IntN(500) }, true, 25},
		"hot keys":    {func(r *rand.Rand) int { return int(math.Pow(500, r.Float64())) }, false, 40},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				const signals = 30_000
				dir, cfg, r := t.TempDir(), config.Signal{Key: "/user", QueueBytes: 4 << 20, MaxBatch: 8}, rand.New(rand.NewPCG(1, 1))
				f := startStored(t, dir, cfg, always(503))
				for n := 0; n < signals; n += 100 {
					var s Submission
					for range 100 {
						s.Signals = append(s.Signals, fmt.Appendf(nil, `{"user":%d,"p":"%0500d"}`, tc.keyOf(r), 0))
					}
					f.send(s)
				}
				backlog := f.Status().SpoolBytes
				f.stopStored()

				var fixed atomic.Bool
				before := bytesRead(t)
				f = startStored(t, dir, cfg, always(503))
				next := *f.settings.Load()
				next.Receiver, next.Sink = "fixed", testSink{&next.Signal, func(_ context.Context, b *sink.Batch) response {
					if tc.stuck && b.Lane == 7 && !fixed.Load() {
						return response{Status: 503}
					}
					time.Sleep(ms + time.Duration(b.Signals[0].Serial%1000)*time.Microsecond)
					return response{Status: 204}
				}}
				f.Apply(next)
				f.after(5 * time.Second)
				atMost(t, "signals left beside a stuck key", int(f.Status().Pending), signals/20)
				fixed.Store(true)
				f.after(5 * time.Second)
				f.wantLedger(signals, 0, 0)
				tenths := (bytesRead(t) - before) * 10 / backlog
				t.Logf("read %d tenths of the backlog", tenths)
				atMost(t, "tenths of the backlog read", tenths, tc.most)
			})
		})
	}
}

func TestFullLetterFileDoesNotFillTheSpoolWithDeliveredSignals(t *testing.T) {
	bubble(t, func(t *testing.T) {
		cfg := config.Signal{SpoolBytes: 256 << 10, DeadLetterBytes: 1}
		f := startStored(t, t.TempDir(), cfg, refuseIf(400, func(r request) bool {
			return slices.ContainsFunc(r.numbers, func(n int) bool { return n%200 == 0 })
		}))
		for n := 0; n < 50_000; n += 500 { // three times the spool
			f.send(Submission{}, numbers(n, n+500)...)
			f.after(100 * ms)
		}
		f.wantLedger(49_750, 0, 250)
		f.settings.Load().StoredLetters.SetLimit(1 << 20)
		f.after(5 * time.Second)
		f.wantLedger(49_750, 250, 0)
	})
}
