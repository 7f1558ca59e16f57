package replay

import (
	"path/filepath"

	"github.com/gw/gw/internal/signal/queue"
	"github.com/gw/gw/internal/signal/spool"
)

// spoolSource is a spool that no gateway has. Its folder has the name of its route.
type spoolSource struct {
	path    string
	drain   *spool.Drain
	summary *Summary
}

func (s *spoolSource) next() (letters []Letter, err error) {
	size := 0
	lost, err := s.drain.Next(func(stored *spool.Signal) bool {
		if len(letters) == listLetters || size >= listBytes {
			return false
		}
		envelope, signal := queue.Unwrap(stored)
		letters = append(letters, Letter{Route: filepath.Base(s.path), SenderID: string(stored.SenderID), Envelope: string(envelope), Signal: string(signal)})
		size += len(envelope) + len(signal)
		return true
	})
	s.summary.Damaged += int(lost)
	return letters, err
}

func (s *spoolSource) remove(index int) error {
	s.drain.Settle(index)
	return nil
}

func (s *spoolSource) place(int) string { return s.path }
