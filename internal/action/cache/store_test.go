package cache

import (
	"testing"
	"time"
)

func sizedEntry(key byte, size int) *entry {
	e := &entry{key: []byte{key}, body: &body{data: make([]byte, size)}}
	e.measure()
	return e
}

func TestBodyCountsUntilItsLastReaderIsDone(t *testing.T) {
	s, e := newStore(1<<20), sizedEntry(0, 1000)
	s.put(1, 0, e, nil)
	s.hold(e.body)
	s.invalidate(1)
	if used := s.used.Load(); used != 1000 {
		t.Errorf("%d bytes while it is read", used)
	}
	if s.take(1 << 20) {
		t.Error("a fill has taken its room")
	}
	s.release(e.body)
	if used := s.used.Load(); used != 0 {
		t.Errorf("%d bytes at the end", used)
	}
}

func TestVariantsOfAURLAreBounded(t *testing.T) {
	for size, want := range map[int]int{1: maxVariants, 30 << 10: maxBodiesOfURL} {
		s := newStore(1 << 20)
		for key := range byte(200) {
			s.put(1, 0, sizedEntry(key, size), nil)
		}
		list, _ := s.entries.GetIfPresent(1)
		if len(list) != want || list[0].key[0] != 199 || s.used.Load() != int64(list.size()) {
			t.Errorf("bodies of %d bytes: %d entries of %d bytes, counted as %d", size, len(list), list.size(), s.used.Load())
		}
	}
}

func TestNobodyJoinsAFetchThatTakesTooLong(t *testing.T) {
	var all flights
	now := time.Now()
	slow, _ := all.join(flightKey{}, nil, now)
	next, leads := all.join(flightKey{}, nil, now.Add(maxWait))
	all.end(slow, failed, nil)
	if joined, _ := all.join(flightKey{}, nil, now.Add(maxWait)); !leads || joined != next {
		t.Error("a second fetch has not taken the place of the first")
	}
}
