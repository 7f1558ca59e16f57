package spool

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// model knows which signals a spool must not lose. Their texts sort in the order of their making.
type model struct {
	mu        sync.Mutex
	owed      map[string]bool // acknowledged, and not settled
	known     map[string]bool
	powerLoss bool              // is the only fault, so nothing counts as lost
	ids       map[string]string // as each signal was first read
}

func (m *model) set(in map[string]bool, value bool, texts ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, text := range texts {
		in[text] = value
	}
}

// snapshot returns a check of a later start against what is owed now.
func (m *model) snapshot() func(t *testing.T, what string, dir *memoryFolder) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var owed []string
	for text, is := range m.owed {
		if is {
			owed = append(owed, text)
		}
	}
	return func(t *testing.T, what string, dir *memoryFolder) {
		f := start(t, dir)
		got := f.read()
		for _, text := range owed {
			if _, found := f.numbers[text]; !found {
				t.Fatalf("%s: %.6s is lost", what, text)
			}
		}
		if !slices.IsSorted(got) || len(f.numbers) != len(got) || slices.ContainsFunc(got, func(text string) bool { return !m.known[text] }) {
			t.Fatalf("%s: out of order, doubled or made up: %.6q", what, got)
		}
		for _, text := range got {
			if id, seen := m.ids[text]; seen {
				want(t, what+": id", f.ids[text], id)
			}
		}
		want(t, what+": counted", f.stored.Load(), int64(len(got))+f.lost)
		if m.powerLoss {
			want(t, what+": counted as lost", f.lost, 0)
		}
		f.SetLimits(Limits{Bytes: 1 << 30, Buffer: 64 << 10}) // what it has found may fill the usual limit
		f.add("after")
		want(t, what+": goes on", f.read(), []string{"after"})
		want(t, what+": close", f.Close(), nil)
	}
}

func newModel() *model {
	return &model{owed: map[string]bool{}, known: map[string]bool{}, ids: map[string]string{}}
}

// run appends, settles, parks and restarts at random, and returns how many requests failed.
func (m *model) run(t *testing.T, seed uint64, dir *memoryFolder) (failures int) {
	r := rand.New(rand.NewPCG(seed, 0))
	// Half of the seeds write directly. Half of those have segments of several blocks, with zeros ahead.
	dir.direct = seed%2 == 1
	restart := func() *fixture {
		f := start(t, dir)
		if seed%4 == 1 {
			f.SetLimits(Limits{Bytes: 2 << 20, Buffer: 64 << 10})
		}
		return f
	}
	f, held := restart(), []string(nil)
	for step := range 60 {
		switch r.IntN(12) {
		case 10:
			time.Sleep(quietUsually + time.Second) // for copies
		case 11:
			if len(held) > 0 {
				f.Return(f.numbers[held[0]], true)
				held = held[1:]
			}
		case 0:
			_ = f.Close() // it fails when the disk does
			f, held = restart(), nil
		case 1:
			time.Sleep(time.Duration(r.IntN(1500)) * time.Millisecond)
		case 2, 3:
			if r.IntN(3) == 0 {
				f.at = Position{} // a round of parked signals
			}
			held = append(held, f.read()...)
			maps.Copy(m.ids, f.ids)
			r.Shuffle(len(held), func(i, j int) { held[i], held[j] = held[j], held[i] })
			n := min(r.IntN(len(held)*3/2+1), len(held))
			m.set(m.owed, false, held[:n]...)
			f.settle(held[:n]...)
			held = held[n:]
		default:
			var texts []string
			for i := range 1 + r.IntN(3) {
				texts = append(texts, fmt.Sprintf("%03d-%d %s", step, i, strings.Repeat("x", r.IntN(900))))
			}
			m.set(m.known, true, texts...)
			err := f.begin(texts...).Wait()
			m.set(m.owed, err == nil, texts...)
			if err != nil {
				failures++
			}
		}
		synctest.Wait()
	}
	_ = f.Close()
	return failures
}

func TestPowerLossAtEveryStepLosesNoAcknowledgedSignal(t *testing.T) {
	copies := 0
	defer func() { want(t, "steps with a copy, at most", min(copies, 100), 100) }()
	for seed := range uint64(32) {
		synctest.Test(t, func(t *testing.T) {
			m, dir, r := newModel(), newMemoryFolder(), rand.New(rand.NewPCG(seed, 1))
			var checks []func()
			dir.before = func(step int) error {
				if dir.files[copyName] != nil {
					copies++
				}
				check, after := m.snapshot(), dir.afterPowerLoss(r)
				checks = append(checks, func() { check(t, fmt.Sprint("seed ", seed, " step ", step), after) })
				return nil
			}
			m.powerLoss = true
			want(t, "failed requests", m.run(t, seed, dir), 0)
			for _, check := range checks {
				check()
			}
		})
	}
}

func TestFailureOfEveryWriteAndSyncLosesNoAcknowledgedSignal(t *testing.T) {
	for seed := range uint64(2) {
		for length, fault := range map[int]error{1: syscall.EIO, 2: syscall.ENOSPC, 3: syscall.ENOSPC} {
			for first, reached := 1, true; reached; first++ {
				synctest.Test(t, func(t *testing.T) {
					m, dir := newModel(), newMemoryFolder()
					dir.before = func(step int) error {
						if first <= step && step < first+length {
							return fault
						}
						return nil
					}
					what := fmt.Sprint("seed ", seed, " step ", first)
					atMost(t, what+": failed requests", m.run(t, seed, dir), length)
					m.snapshot()(t, what, dir.afterPowerLoss(rand.New(rand.NewPCG(seed, uint64(first)))))
					reached = dir.steps >= first
				})
			}
		}
	}
}

// sampleLog returns a spool of one segment, its requests, and where each ends.
func sampleLog(t *testing.T) (dir *memoryFolder, requests [][]string, ends []int) {
	dir, requests = newMemoryFolder(), [][]string{{"a"}, {"b", "cc", "ddd"}, {strings.Repeat("e", 200)}, {"f", "g"}}
	f := start(t, dir)
	for _, texts := range requests {
		f.add(texts...)
		ends = append(ends, int(f.Bytes()))
	}
	want(t, "close", f.Close(), nil)
	return dir, requests, ends
}

func TestCutAtEveryByteKeepsTheWholeRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		whole, requests, ends := sampleLog(t)
		name := whole.segments()[0]
		for size := range ends[len(ends)-1] + 1 {
			kept, _ := slices.BinarySearch(ends, size+1)
			texts := slices.Concat(requests[:kept]...)

			torn := newMemoryFolder()
			torn.put(name, whole.files[name].data[:size])
			f := start(t, torn)
			want(t, fmt.Sprint("torn at ", size), f.read(), texts)
			want(t, "a torn tail is no damage", f.lost, 0)
			want(t, "size after the cut", len(torn.files[name].data), append([]int{0}, ends...)[kept])

			shortened := whole.afterKill() // its progress says how much there was
			shortened.put(name, whole.files[name].data[:size])
			f = start(t, shortened)
			want(t, fmt.Sprint("shortened to ", size), f.read(), texts)
			want(t, "lost", f.lost, int64(7-len(texts)))
		}
	})
}

func TestDamageAtEveryByteCostsOnlyItsRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		whole, requests, ends := sampleLog(t)
		for name, file := range whole.files {
			for at := range file.data {
				dir := whole.afterKill()
				dir.files[name].data[at] ^= 1 << (at % 8)
				left := requests
				if !strings.HasPrefix(name, "progress") {
					hit, _ := slices.BinarySearch(ends, at+1)
					left = slices.Delete(slices.Clone(requests), hit, hit+1)
				}
				f := start(t, dir)
				want(t, fmt.Sprint(name, " at ", at), f.read(), slices.Concat(left...))
				want(t, "lost", f.lost, int64(7-len(f.numbers)))
			}
		}
	})
}

func TestRecordIsFoundAfterDamageOfAnyLength(t *testing.T) {
	sound := appendRecord(nil, &Request{Signals: [][]byte{[]byte("a")}})
	stamp(sound, 0x0102030405060708, 0, false)
	for length := readSize - 50; length < readSize+5; length++ {
		data := append(make([]byte, length), sound...)
		found, _ := new(scanner).next(bytes.NewReader(data), &segment{salt: 0x0102030405060708, version: Version}, 0, int64(len(data)))
		want(t, "found", found, run{sound, int64(length), 1})
	}
}

func FuzzSegmentAndProgress(f *testing.F) {
	const salt uint64 = 0x0102030405060708
	records := appendRecord(nil, &Request{Envelope: []byte("{"), Signals: [][]byte{[]byte("{}"), []byte("[]")}})
	records = appendRecord(records, &Request{Signals: [][]byte{[]byte("{ }")}})
	stamp(records, salt, 0, false)
	progress := appendFrame(nil, 1, []*segment{{salt: salt, size: int64(len(records)), count: 3, settled: bitmap{2}}}, true)
	f.Add(records, progress, false)
	f.Add(records, []byte(nil), true)
	f.Fuzz(func(t *testing.T, records, progress []byte, mend bool) {
		records = bytes.Clone(records)
		// Right checksums let the fuzzer reach what lies behind them.
		for r := record(records); mend && len(r) >= headerSize && r.length() >= headerSize && r.length() <= int64(len(r)); r = r[r.length():] {
			stamp(r[:r.length()], salt, r.first(), true)
		}
		dir := newMemoryFolder()
		dir.put(fmt.Sprintf("%s-%016x.v2", placeOf(1, 1), salt), records)
		dir.put(progressNames[0], progress)
		var seen, last int64
		sum, err := inspect(dir, func(s *Signal) bool {
			if s.Number <= last || !bytes.Contains(records, s.Data) {
				t.Fatalf("signal %d after %d: %q", s.Number, last, s.Data)
			}
			seen, last = seen+1, s.Number
			return true
		})
		if err != nil || seen+sum.Damaged != sum.Signals {
			t.Fatalf("saw %d of %+v: %v", seen, sum, err)
		}
	})
}
