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
	s.put(s.watches.begin(1), e, nil)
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
			s.put(s.watches.begin(1), sizedEntry(key, size), nil)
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

func TestOnlyAWriteToItsOwnURLOvertakesAFetch(t *testing.T) {
	s := newStore(1 << 20)
	before := s.watches.begin(0)
	for other := range uint64(100_000) {
		s.invalidate(1 + other)
	}
	if !s.put(before, sizedEntry(0, 1), nil) {
		t.Error("writes to other URLs have kept a response out")
	}
	s.invalidate(0)
	after := s.watches.begin(0)
	if s.put(before, sizedEntry(0, 1), nil) || !s.put(after, sizedEntry(0, 1), nil) {
		t.Error("want only the fetch that began after the write to be stored")
	}
	s.watches.end(before)
	s.invalidate(0)
	if s.put(after, sizedEntry(0, 1), nil) {
		t.Error("the end of an earlier fetch has ended a later one's watch")
	}
	s.watches.end(after)
	s.watches.end(s.watches.begin(0))
	if n := len(s.watches.byURL); n != 0 {
		t.Errorf("%d watches are left", n)
	}
}
