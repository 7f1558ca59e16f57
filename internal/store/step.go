package store

import (
	"context"
	"errors"
	"time"

	"github.com/valkey-io/valkey-go"
)

const (
	// A step that moves more than largeBytes has a connection to itself. A server
	// closes a connection on a request that is too large for it, and with the
	// shared one it would take the steps of other keys.
	largeBytes = 64 << 10
	// maxTransfers bounds those connections, and so the copies that the server holds for them.
	maxTransfers = 4
	// leastPace, in bytes a second, adds to the time that a large step may take.
	leastPace = 8 << 20
)

var (
	// ErrAway means that the store was known to be away, so nothing was sent to it.
	ErrAway = errors.New("the store is away")

	errUnexpected = errors.New("the store gave an unexpected reply")
)

// step is one script on one record. Each script returns a list of strings, with a word first.
type step struct {
	script, name string
	args         []string
	bytes        int // that it sends or fetches, if that may be many
}

// run makes one round trip for a request. Its error is not fit to print.
func (s *Store) run(st step) ([]string, error) {
	<-s.tried
	if st.bytes > largeBytes {
		s.transfers <- struct{}{}
		defer func() { <-s.transfers }()
	}
	client := s.link.Load().client
	if client == nil {
		s.failures.Add(1)
		return nil, ErrAway
	}
	s.roundTrips.Add(1)
	reply, err := st.send(context.Background(), client)
	if err != nil {
		s.failures.Add(1)
		select {
		case s.suspect <- struct{}{}:
		default:
		}
	}
	return reply, err
}

// send may go on reading the arguments after it has failed, so they must not be pooled memory.
func (st step) send(ctx context.Context, client valkey.Client) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout+time.Duration(st.bytes)*time.Second/leastPace)
	defer cancel()
	reply, err := client.Do(ctx, st.command(client)).AsStrSlice()
	if err == nil && len(reply) == 0 {
		return nil, errUnexpected
	}
	return reply, err
}

// sendAll sends small steps together, each to the node that has its record.
func sendAll(ctx context.Context, client valkey.Client, steps []step) []valkey.ValkeyResult {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	commands := make([]valkey.Completed, len(steps))
	for i, st := range steps {
		commands[i] = st.command(client)
	}
	return client.DoMulti(ctx, commands...)
}

// command has the script's text. By its hash, a server that has forgotten the
// script would cost a second round trip.
func (st step) command(client valkey.Client) valkey.Completed {
	command := client.B().Arbitrary("EVAL").Args(st.script, "1").Keys(st.name).Args(st.args...)
	if st.bytes > largeBytes {
		return command.Blocking() // which the library sends on a connection of its own
	}
	return command.Build()
}
