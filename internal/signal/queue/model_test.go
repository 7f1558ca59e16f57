package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/sink"
)

// model is a receiver with random faults that knows what should become of each signal.
type model struct {
	t       *testing.T
	ordered bool

	mu      sync.Mutex
	faults  *rand.Rand
	signals map[string]*tracked // by content
	last    map[string]int      // the latest delivered to each origin
}

type tracked struct {
	n                  int
	origin             string
	deadline           time.Time
	delivered, dropped int
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func TestModel(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			bubble(t, func(t *testing.T) { runModel(t, seed) })
		})
	}
}

func runModel(t *testing.T, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	m := &model{t: t, ordered: seed%2 == 0, faults: rand.New(rand.NewPCG(seed, 1)), signals: map[string]*tracked{}, last: map[string]int{}}
	settings := m.settings(r)
	q := New("model", settings, zerolog.Nop(), m.drop)
	var clients sync.WaitGroup
	for step := range 150 {
		switch r.IntN(20) {
		case 0:
			settings = m.settings(r)
			q.Apply(settings)
		case 1, 2, 3, 4, 5:
			time.Sleep(oneOf(r, 0, ms, 30*ms, 400*ms, 7*time.Second))
		default:
			m.submit(q, r, step*10, settings.Signal.TTL, &clients)
		}
		st := q.Status()
		want(t, "ledger", st.Accepted, st.Delivered+total(st.Dropped)+st.Pending)
	}
	closeTimeout := oneOf(r, 0, 100*ms, time.Hour)
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	q.Close(ctx)
	clients.Wait()

	var delivered, dropped uint64
	for _, s := range m.signals {
		want(t, fmt.Sprint("ends of signal ", s.n), s.delivered+s.dropped, 1)
		delivered, dropped = delivered+uint64(s.delivered), dropped+uint64(s.dropped)
	}
	st := q.Status()
	want(t, "delivered, dropped, pending, retrying", [4]uint64{st.Delivered, total(st.Dropped), st.Pending, st.Retrying}, [4]uint64{delivered, dropped})
	want(t, "parked", st.Parked, 0)
	if closeTimeout == time.Hour {
		want(t, "cut off by a Close with time enough", st.Dropped["closed"], 0)
	}
	// The store panics at a second return, so no bytes held means each came back once.
	want(t, "bytes held", st.Bytes, 0)
}

func total(counts map[string]uint64) (sum uint64) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

func (m *model) settings(r *rand.Rand) Settings {
	cfg := config.Signal{
		Ack: "queued", RetryOn: []int{429, 503}, Origins: []string{"pool"}, MaxOrigins: oneOf(r, 1, 9), IdleTimeout: oneOf(r, ms, time.Minute),
		TTL: oneOf(r, time.Second, time.Minute), Linger: oneOf(r, 0, 0, 20*ms), MaxAttempts: oneOf(r, 0, 1, 3),
		QueueCapacity: oneOf(r, 6, 1000), QueueBytes: oneOf[config.Size](r, 8<<10, 1<<20),
		MaxBatch: oneOf(r, 1, 5, 64), MaxBatchBytes: oneOf[config.Size](r, 400, 1<<20), Concurrency: oneOf(r, 2, 16),
	}
	if m.ordered {
		cfg.Concurrency = 1
	} else {
		cfg.RetryOn, cfg.ParkFor = []int{429, 500, 503}, oneOf(r, time.Second, time.Hour)
	}
	setDefaults(&cfg)
	return Settings{Signal: cfg, Sink: testSink{&cfg, func(_ context.Context, b *sink.Batch) response { return m.receive(&cfg, b) }}}
}

func (m *model) submit(q *Queue, r *rand.Rand, n int, ttl time.Duration, clients *sync.WaitGroup) {
	s := Submission{Origin: []byte(oneOf(r, "", "a:1", "b:1")), Now: time.Now(), TTL: oneOf(r, 0, 0, 40*ms)}
	if s.TTL > 0 {
		ttl = s.TTL
	}
	if r.IntN(3) == 0 {
		s.Receipt = NewReceipt()
	}
	for i := range 1 + r.IntN(9) {
		s.Signals = append(s.Signals, fmt.Appendf(nil, "{\"n\": %d,\n\"p\":%q}", n+i, strings.Repeat("x", r.IntN(300))))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if q.Submit(&s) != nil {
		s.Receipt.Discard()
		return
	}
	var mine []*tracked
	for i, b := range s.Signals {
		mine = append(mine, &tracked{n: n + i, origin: string(s.Origin), deadline: s.Now.Add(ttl)})
		m.signals[string(b)] = mine[i]
		clear(b) // the queue must have its own copy
	}
	if s.Receipt == nil {
		return
	}
	leaves := r.IntN(2) == 0
	clients.Go(func() {
		fate := s.Receipt.Wait(closedIf(leaves))
		m.mu.Lock()
		defer m.mu.Unlock()
		delivered := 0
		for _, s := range mine {
			delivered += s.delivered
		}
		if all := delivered == len(mine); fate == Delivered && !all || fate == Dropped && all {
			m.t.Errorf("fate %d with %d of %d delivered", fate, delivered, len(mine))
		}
	})
}

func (m *model) receive(cfg *config.Signal, b *sink.Batch) response {
	began, body := time.Now(), bodyOf(b)
	m.mu.Lock()
	delay := oneOf(m.faults, 0, 0, ms, 200*ms)
	resp := response{Status: oneOf(m.faults, 204, 204, 204, 204, 200, 200, 0, 503, 429, 400, 413, 422, 500), RetryAfter: oneOf(m.faults, 0, 0, time.Second)}
	if !m.ordered && strings.Contains(string(body), "3,\n") { // one signal in ten is bad
		resp = response{Status: 500}
	}
	m.mu.Unlock()
	time.Sleep(delay)

	want(m.t, "body unchanged during the attempt", string(bodyOf(b)), string(body))
	parts := []json.RawMessage{body}
	if body[0] == '[' {
		parts = nil
		want(m.t, "array", json.Unmarshal(body, &parts), nil)
	}
	atMost(m.t, "signals", len(parts), cfg.MaxBatch)
	atMost(m.t, "bytes", len(body), int(cfg.MaxBatchBytes))
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, part := range parts {
		s := m.signals[string(part)]
		if s == nil || s.origin != b.Origin || !began.Before(s.deadline) || b.Deadline.Before(s.deadline) || s.delivered+s.dropped > 0 {
			m.t.Errorf("sent %q to %q at %v: %+v", part, b.Origin, began, s)
		} else if resp.Status/100 == 2 {
			if m.ordered {
				atLeast(m.t, "next signal", s.n, m.last[s.origin])
			}
			s.delivered, m.last[s.origin] = s.delivered+1, s.n
		}
	}
	return resp
}

func (m *model) drop(d Drop) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.signals[string(d.Signal)]
	if s == nil || s.origin != d.Origin || d.Reason == "expired" && time.Now().Before(s.deadline) {
		m.t.Errorf("dropped %q as %s: %+v", d.Signal, d.Reason, s)
		return
	}
	s.dropped++
}
