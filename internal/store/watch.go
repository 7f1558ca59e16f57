package store

import (
	"context"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/gw/gw/internal/task"
)

// endedChannel carries the name of each record that has got a reply, or whose command has
// ended while a repeat waited.
const endedChannel = "gw:ended"

// watch is this replica's requests for one record. Store.mu guards it.
type watch struct {
	users   int
	changed chan struct{}
}

func (s *Store) watch(name string) *watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.watches[name]
	if w == nil {
		w = &watch{changed: make(chan struct{})}
		s.watches[name] = w
	}
	w.users++
	return w
}

func (s *Store) unwatch(name string, w *watch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.users--
	if w.users == 0 {
		delete(s.watches, name)
	}
}

func (s *Store) nextChange(w *watch) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return w.changed
}

func (w *watch) notify() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// listen notifies the watches until ctx ends. If a message is missed, the repeat
// only waits longer: it looks again when the lease would end, or its own time does.
func (s *Store) listen(ctx context.Context, client valkey.Client) {
	ctx = valkey.WithOnSubscriptionHook(ctx, func(valkey.PubSubSubscription) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, w := range s.watches {
			w.notify() // its command may have ended while nobody listened
		}
	})
	for logged := false; ctx.Err() == nil; sleep(ctx, checkInterval) {
		err := client.Receive(ctx, client.B().Subscribe().Channel(endedChannel).Build(), func(m valkey.PubSubMessage) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if w := s.watches[m.Message]; w != nil {
				w.notify()
			}
		})
		if _, refused := valkey.IsValkeyErr(err); refused && !logged {
			logged = true
			s.log.Warn().Str("error", s.withoutPassword(err)).Msg("the store refuses SUBSCRIBE, so a client learns late of its response or reply")
		}
	}
}

// awaitChange waits for at most limit. It reports false if an abort or until, which may be zero, ended the wait.
func awaitChange(t *task.Task, changed <-chan struct{}, limit time.Duration, until time.Time) bool {
	err := t.Sleep(task.Earliest(until, time.Now().Add(limit)), changed)
	return err == nil && (until.IsZero() || time.Now().Before(until))
}
