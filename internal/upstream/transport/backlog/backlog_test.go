package backlog

import (
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

// model is two connections to an endpoint that takes 40 ms, which is 50 calls a
// second, and their line. Its clock moves by a millisecond a step.
type model struct {
	Monitor
	now          time.Time
	call         time.Duration
	line         []Ticket
	freeAt       [2]time.Time
	served, shed int
	longestWait  time.Duration // of a call that was served or shed
}

func newModel(call time.Duration) *model { return &model{now: time.Unix(1e9, 0), call: call} }

func (*model) Latency() time.Duration { return 40 * ms }

func (m *model) arrive(n int) {
	for range n {
		m.line = append(m.line, m.Join(Call{Deadline: m.now.Add(m.call), Latency: m}, m.now, len(m.line) == 0))
	}
}

// step returns how many calls were served in it.
func (m *model) step() (served int) {
	m.now = m.now.Add(ms)
	for len(m.line) > 0 && m.Sheds(&m.line[0], m.now) {
		m.take(0)
		m.shed++
	}
	for i := range m.freeAt {
		if len(m.line) == 0 || m.now.Before(m.freeAt[i]) {
			continue
		}
		if m.Standing(m.now) {
			m.take(len(m.line) - 1)
		} else {
			m.take(0)
		}
		m.Serve()
		m.freeAt[i] = m.now.Add(m.Latency())
		served++
	}
	m.served += served
	return served
}

func (m *model) take(i int) {
	m.longestWait = max(m.longestWait, m.line[i].Waited(m.now))
	m.line = slices.Delete(m.line, i, i+1)
}

func (m *model) offer(perSecond int, length time.Duration) {
	for i := range int(length / ms) {
		m.arrive((i+1)*perSecond/1000 - i*perSecond/1000)
		m.step()
	}
}

func TestStandingQueueKeepsItsGoodputAndRefusesEarly(t *testing.T) {
	for _, call := range []time.Duration{500 * ms, 2 * time.Minute} {
		for _, rate := range []int{75, 100, 500} {
			m := newModel(call)
			m.offer(rate, 2*time.Second)
			m.served, m.longestWait = 0, 0
			m.offer(rate, 10*time.Second)
			if m.served < 495 || m.longestWait > 110*ms {
				t.Errorf("call %v at %d/s: %d of 500 served, and a wait of %v", call, rate, m.served, m.longestWait)
			}
			m.offer(0, time.Second)
			if m.Standing(m.now) || len(m.line) > 0 {
				t.Errorf("call %v at %d/s: not normal a second after the load", call, rate)
			}
		}
	}
}

func TestBurstIsShedOnlyWhereItDoesNotFit(t *testing.T) {
	for _, c := range []struct {
		call        time.Duration
		burst, shed int
	}{{500 * ms, 22, 0}, {500 * ms, 40, 18}, {time.Minute, 1000, 0}} {
		m := newModel(c.call)
		m.arrive(c.burst)
		if c.shed == 0 && c.call > time.Second {
			m.offer(25, time.Minute) // ordinary traffic goes on behind it
		}
		m.offer(0, time.Second)
		if m.shed != c.shed {
			t.Errorf("call %v, burst of %d: %d shed, want %d", c.call, c.burst, m.shed, c.shed)
		}
	}
}

func TestCallersThatWaitTheirTurnAreNotShed(t *testing.T) {
	m := newModel(time.Minute)
	m.arrive(200)
	for range 60_000 {
		m.arrive(m.step())
	}
	if m.shed > 0 {
		t.Errorf("%d were shed", m.shed)
	}
}

func TestBatchWaitsUntilItsDeadline(t *testing.T) {
	m := newModel(time.Minute)
	m.offer(500, 2*time.Second)
	batch := m.Join(Call{Deadline: m.now.Add(time.Second), Latency: m, Batch: true}, m.now, false)
	m.offer(500, 999*ms)
	if !m.Standing(m.now) || m.Sheds(&batch, m.now) || !m.Sheds(&batch, m.now.Add(ms)) {
		t.Error("a batch in a standing queue should be refused at its deadline, and no sooner")
	}
}
