package spool

import (
	"fmt"
	"math"

	"github.com/rs/zerolog"
)

// Drain empties a spool that no gateway has. It serves one goroutine.
type Drain struct {
	spool  *Spool
	reader *Reader
	at     Position
	last   []Settled // the signals that Next gave
}

// OpenDrain fails if another process has the spool.
func OpenDrain(path string) (*Drain, error) {
	s := newSpool(diskFolder(path), zerolog.Nop())
	s.start = math.MaxInt64 // it writes no segment, and takes all
	if err := s.tryAdopt(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s.Start(noObserver{})
	return &Drain{spool: s, reader: s.NewReader()}, nil
}

// Next shows take the next pending signals, in order, for as long as it takes
// them. At the end it shows none. lost counts those that damage has made unreadable.
func (d *Drain) Next(take func(*Signal) bool) (lost int64, err error) {
	d.last = d.last[:0]
	return d.each(func(sig *Signal) bool {
		taken := take(sig)
		if taken {
			d.last = append(d.last, Settled{sig.Number, len(sig.Data) + len(sig.SenderID)})
		}
		return taken
	})
}

func (d *Drain) each(take func(*Signal) bool) (lost int64, err error) {
	for more := true; more && d.at.Number < d.spool.End(); {
		chunk, damaged, err := d.reader.Read(d.at)
		if err != nil {
			return lost, err
		}
		lost += damaged
		current := d.spool.Offer(chunk, func(sig *Signal) bool {
			more = more && take(sig)
			return more
		})
		if more && current {
			d.at = chunk.To
		}
	}
	return lost, nil
}

// Settle ends one of the signals that the last Next gave.
func (d *Drain) Settle(index int) { d.spool.Settle(d.last[index : index+1]) }

// Close saves the progress, and deletes the segments that are settled.
func (d *Drain) Close() error { return d.spool.Close() }
