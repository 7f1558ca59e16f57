package queue

import (
	"io"
	"time"

	"github.com/gw/gw/internal/signal/deadletter"
	"github.com/gw/gw/internal/signal/spool"
)

// Export writes the pending signals of a route's spool as dead letters with
// the reason "pending", in order. It changes nothing.
func Export(w io.Writer, path, route string) (spool.Summary, error) {
	var (
		line     []byte
		writeErr error
	)
	sum, err := spool.Inspect(path, func(stored *spool.Signal) bool {
		letter := deadletter.Letter{Time: time.Unix(0, stored.Accepted), Route: route, Reason: "pending", SenderID: stored.SenderID}
		letter.Envelope, letter.Signal = Unwrap(stored)
		line = letter.Append(line[:0])
		_, writeErr = w.Write(line)
		return writeErr == nil
	})
	if err == nil {
		err = writeErr
	}
	return sum, err
}

// Unwrap returns a stored signal as it came, and the other members of its own envelope.
func Unwrap(stored *spool.Signal) (members, data []byte) {
	var sig signal
	sig.wrap(stored.Envelope, stored.SenderID, stored.Data, stored.Index)
	return sig.unwrap()
}
