package spool

import (
	"fmt"

	"github.com/rs/zerolog"
)

// Drain empties a spool that no gateway has. It serves one goroutine.
type Drain struct {
	spool  *Spool
	reader *Reader
	at     Position
	last   []Settled // the signals that Next gave
}

type noObserver struct{}

func (noObserver) Stored(int64)    {}
func (noObserver) Readable(*Chunk) {}

// OpenDrain fails if another process has the spool.
func OpenDrain(path string) (*Drain, error) {
	lock, err := diskFolder(path).TryLock()
	if err != nil {
		return nil, err
	}
	if lock == nil {
		return nil, fmt.Errorf("%s: a running gateway, or another replay, has this spool and sends its signals", path)
	}
	_ = lock.Close() // Open takes it again
	s, err := Open(path, zerolog.Nop())
	if err != nil {
		return nil, err
	}
	if s.End() == 0 {
		_ = s.Close() // nothing was read
		return nil, fmt.Errorf("%s: another process has just taken this spool, or its disk is full", path)
	}
	s.Start(noObserver{})
	return &Drain{spool: s, reader: s.NewReader()}, nil
}

// Next shows take the next pending signals, in order, for as long as it takes
// them. At the end it shows none. lost counts those that damage has made unreadable.
func (d *Drain) Next(take func(*Signal) bool) (lost int64, err error) {
	d.last = d.last[:0]
	for more := true; more && d.at.Number < d.spool.End(); {
		chunk, damaged, err := d.reader.Read(d.at)
		if err != nil {
			return lost, err
		}
		lost += damaged
		current := d.spool.Offer(chunk, func(sig *Signal) bool {
			more = more && take(sig)
			if more {
				d.last = append(d.last, Settled{sig.Number, len(sig.Data)})
			}
			return more
		})
		if more && current {
			d.at = chunk.To
		}
	}
	return lost, nil
}

// Settle ends each signal of the last Next whose entry is true.
func (d *Drain) Settle(done []bool) {
	for i := range done {
		if done[i] {
			d.spool.Settle(d.last[i : i+1])
		}
	}
}

// Close saves the progress, and deletes the segments that are settled.
func (d *Drain) Close() error { return d.spool.Close() }
