package spool_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/deadletter"
	"github.com/gw/gw/internal/signal/queue"
	"github.com/gw/gw/internal/signal/sink"
	"github.com/gw/gw/internal/signal/spool"
)

// rowSink fails each batch that has a bad row, or refuses it for an invalid one.
type rowSink struct {
	takesAll    bool
	mended      atomic.Bool // it takes bad rows
	unavailable atomic.Bool

	mu    sync.Mutex
	ids   map[string]uint64 // of the signals that it has seen
	taken map[string]bool
}

func newRowSink() *rowSink { return &rowSink{ids: map[string]uint64{}, taken: map[string]bool{}} }

func (*rowSink) Framing() int { return 1 }

func (s *rowSink) Send(_ context.Context, b *sink.Batch, outcomes []sink.Outcome) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	verdict := sink.Delivered
	for _, signal := range b.Signals {
		s.ids[string(signal.Data)] = signal.Serial
		verdict = max(verdict, s.verdictOf(signal.Data))
	}
	if verdict == sink.Delivered {
		for _, signal := range b.Signals {
			s.taken[string(signal.Data)] = true
		}
	}
	sink.Fill(outcomes, verdict, &sink.Cause{})
	return 0
}

func (s *rowSink) verdictOf(data []byte) sink.Verdict {
	switch {
	case s.takesAll:
	case s.unavailable.Load():
		return sink.Retry
	case bytes.Contains(data, []byte(`"invalid"`)):
		return sink.Split
	case bytes.Contains(data, []byte(`"bad"`)) && !s.mended.Load():
		return sink.Suspect
	}
	return sink.Delivered
}

// route is a queue with its spool.
type route struct {
	*queue.Queue
	spool *spool.Spool
}

func (r *route) stop(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	r.Close(ctx)
	if err := r.spool.Close(); err != nil {
		t.Fatal(err)
	}
}

// parkingModel drives a route, and knows which signals it must not lose.
type parkingModel struct {
	t       *testing.T
	signal  config.Signal
	letters string // the path of the dead-letter file
	sink    *rowSink
	route   atomic.Pointer[route]
	sent    int

	acknowledged map[string]bool // guarded by sink.mu
}

func newParkingModel(t *testing.T, seed uint64) *parkingModel {
	m := &parkingModel{t: t, letters: filepath.Join(t.TempDir(), "letters"), sink: newRowSink(), acknowledged: map[string]bool{}}
	m.signal = config.Signal{
		Ack:        "stored",
		SpoolBytes: 256 << 10, // for the smallest segments
		Key:        []string{"", "/user"}[seed%2],
		QueueBytes: []config.Size{32 << 10, 1 << 20}[seed/2%2],
		ParkFor:    []time.Duration{time.Hour, time.Hour, 20 * time.Second}[seed%3],
	}
	cfg := config.Config{Routes: []config.Route{{Signal: &m.signal}}}
	cfg.SetDefaults()
	m.signal.MaxBatchBytes = new(config.Sink).BatchBytes()
	return m
}

func (m *parkingModel) start(disk spool.MemoryDisk, to *rowSink) *route {
	opened, err := disk.Open()
	if err != nil {
		m.t.Fatal(err)
	}
	settings := queue.Settings{Signal: m.signal, Sink: to, Spool: opened, StoredLetters: deadletter.InState(m.letters, 1<<30)}
	return &route{queue.New("events", settings, zerolog.Nop(), nil), opened}
}

// run sends signals, restarts the route and changes the sink's state at random.
func (m *parkingModel) run(r *rand.Rand, disk spool.MemoryDisk) {
	m.route.Store(m.start(disk, m.sink))
	for range 60 {
		switch r.IntN(20) {
		case 0:
			m.route.Load().stop(m.t)
			m.route.Store(m.start(disk, m.sink))
		case 1, 2, 3:
			m.sink.mended.Store(r.IntN(5) == 0)
			m.sink.unavailable.Store(r.IntN(5) == 0)
		case 4, 5, 6:
			time.Sleep(12 * time.Second) // for copies
		case 7, 8, 9:
			time.Sleep(time.Duration(r.IntN(1500)) * time.Millisecond)
		default:
			m.submit(r)
		}
		synctest.Wait()
	}
	m.route.Load().stop(m.t)
}

func (m *parkingModel) submit(r *rand.Rand) {
	s := queue.Submission{Now: time.Now()}
	for range 1 + r.IntN(6) {
		kind := "good"
		switch n := r.IntN(40); {
		case n == 0:
			kind = "invalid"
		case n < 8:
			kind = "bad"
		}
		m.sent++
		s.Signals = append(s.Signals, fmt.Appendf(nil, `{"n":%d,"kind":%q,"user":%d,"p":%q}`, m.sent, kind, r.IntN(3), strings.Repeat("x", r.IntN(900))))
	}
	reservation, err := m.route.Load().Reserve(&s)
	if err == nil {
		err = reservation.Commit(&s).Wait()
	}
	if err != nil {
		m.t.Fatal(err)
	}
	m.sink.mu.Lock()
	defer m.sink.mu.Unlock()
	for _, signal := range s.Signals {
		m.acknowledged[string(signal)] = true
	}
}

// owed returns the acknowledged signals that are neither at the sink nor in a dead letter.
func (m *parkingModel) owed() map[string]bool {
	m.sink.mu.Lock()
	defer m.sink.mu.Unlock()
	owed := maps.Clone(m.acknowledged)
	maps.DeleteFunc(owed, func(signal string, _ bool) bool { return m.sink.taken[signal] })
	file, _ := os.ReadFile(m.letters) // the first letter makes it
	for line := range bytes.Lines(file) {
		var letter struct{ Signal string }
		_ = json.Unmarshal(line, &letter) // a line that is being written has no signal yet
		if strings.Contains(letter.Signal, `"good"`) {
			m.t.Errorf("%.30s is a dead letter", letter.Signal)
		}
		delete(owed, letter.Signal)
	}
	return owed
}

// check starts a route on what a power loss has left, with a sink that takes all.
func (m *parkingModel) check(step int, disk spool.MemoryDisk, owed map[string]bool) {
	to := newRowSink()
	to.takesAll = true
	restarted := m.start(disk, to)
	time.Sleep(time.Second)
	status := restarted.Status()
	restarted.stop(m.t)
	for signal := range owed {
		if !to.taken[signal] {
			m.t.Fatalf("step %d: %.30s is lost", step, signal)
		}
	}
	for signal, id := range to.ids {
		if first, seen := m.sink.ids[signal]; seen && id != first {
			m.t.Fatalf("step %d: %.30s has the id %d, and had %d", step, signal, id, first)
		}
	}
	if n := uint64(len(to.taken)); status.Accepted != n || status.Delivered != n {
		m.t.Fatalf("step %d: the sink has %d signals, and the route accepted %d, delivered %d and dropped %v",
			step, n, status.Accepted, status.Delivered, status.Dropped)
	}
}

func TestPowerLossAtEveryStepLosesNoParkedSignal(t *testing.T) {
	var steps, withParked, withParkedAndCopy int
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, disk := newParkingModel(t, seed), spool.NewMemoryDisk()
				var checks []func(step int)
				disk.BeforeEachStep(rand.New(rand.NewPCG(seed, 1)), func(left spool.MemoryDisk, copying bool) {
					owed := m.owed()
					checks = append(checks, func(step int) { m.check(step, left, owed) })
					if running := m.route.Load(); running != nil && running.spool.Parked() > 0 {
						withParked++
						if copying {
							withParkedAndCopy++
						}
					}
				})
				m.run(rand.New(rand.NewPCG(seed, 0)), disk)
				steps += len(checks)
				for step, check := range checks {
					check(step)
				}
			})
		})
	}
	t.Logf("%d power losses: %d with parked signals, and %d of those during a copy", steps, withParked, withParkedAndCopy)
	if withParkedAndCopy < 100 {
		t.Error("want at least 100 during a copy")
	}
}
