package h2

import (
	"iter"
	"slices"
)

// streamList holds the open streams of a connection, by rising id. One that
// closes leaves a gap, until most entries are gaps.
type streamList struct {
	entries []streamEntry
	count   int
}

// streamEntry keeps the id beside the stream, so that a search touches no stream.
type streamEntry struct {
	id     uint32
	stream *Stream
}

// add takes a stream whose id is above all others.
func (l *streamList) add(s *Stream) {
	l.entries = append(l.entries, streamEntry{s.ID, s})
	l.count++
}

func (l *streamList) find(id uint32) *Stream {
	if i := l.index(id); i < len(l.entries) && l.entries[i].id == id {
		return l.entries[i].stream
	}
	return nil
}

func (l *streamList) remove(id uint32) {
	l.entries[l.index(id)].stream = nil
	l.count--
	if l.count <= len(l.entries)/4 {
		l.entries = slices.DeleteFunc(l.entries, func(e streamEntry) bool { return e.stream == nil })
	}
}

// index returns where id is, or would be. Most frames are for the newest streams, among which there are no gaps in the ids.
func (l *streamList) index(id uint32) int {
	lo, hi := 0, len(l.entries)
	if hi > 0 && id <= l.entries[hi-1].id {
		if guess := hi - 1 - int(l.entries[hi-1].id-id)/2; guess >= 0 && l.entries[guess].id == id {
			return guess
		}
	}
	for lo < hi {
		if mid := (lo + hi) / 2; l.entries[mid].id < id {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

func (l *streamList) all() iter.Seq[*Stream] {
	return func(yield func(*Stream) bool) {
		for i := 0; i < len(l.entries); {
			e := l.entries[i]
			if e.stream != nil && !yield(e.stream) {
				return
			}
			i = l.index(e.id + 1)
		}
	}
}
