package upstream

import (
	"bytes"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/pool"
)

const (
	// A time limit that gw sees this late ran out while gw itself was not running.
	pausedAfter = 100 * time.Millisecond

	// A path is suspect for suspectFor after two endpoints have failed it.
	suspectFor  = 10 * time.Second
	maxSuspects = 256
)

// blame holds an attempt that got no response against its endpoint, as far as that
// is just. fair says that the attempt's deadline gave the endpoint its time.
func (t *Transaction) blame(p *Pool, start, now time.Time, err error, fair bool) {
	timedOut := errors.Is(err, wire.ErrTimeout)
	switch {
	case t.current == nil:
	case errors.Is(err, wire.ErrBusy):
		t.current.shed.Add(1)
	case t.Task.AbortedBy(task.Overtaken) != nil:
		t.pick.Overtaken(now.Add(-t.Queued))
	case !endpointsFault(err) || t.streamIsOver():
	case timedOut && (!fair || t.Queued > t.Deadline.Sub(start)/10):
	case timedOut && now.Sub(t.Deadline)-t.UploadTime(now) > pausedAfter:
	case !t.Sent && isTimeout(err) && now.Sub(start)-t.Queued > p.Config().Transport.Connect+pausedAfter:
	case !t.Sent:
		t.report(now, pool.Failed, err)
	case p.suspects.explain(t.current, t.Request.Target, now):
		t.failLate(err)
	case timedOut:
		t.report(now, pool.Failed, err)
	default:
		t.report(now, pool.Dropped, err)
	}
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// suspects are the paths that endpoints took and then gave no response to.
type suspects struct {
	mu    sync.Mutex
	paths map[uint64]suspect
}

type suspect struct {
	endpoint string    // that failed it last
	failedAt time.Time // by that endpoint
	sharedAt time.Time // when a second endpoint last did
}

// explain notes that e failed a request, and reports whether the request is the
// likelier cause: another endpoint fails that path too, and e responds to others.
func (s *suspects) explain(e *endpoint, target []byte, now time.Time) bool {
	path, _, _ := bytes.Cut(target, []byte("?"))
	key := xxhash.Sum64(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	known, ok := s.paths[key]
	if s.paths == nil || !ok && len(s.paths) >= maxSuspects {
		s.paths = map[uint64]suspect{}
	}
	if known.endpoint != e.id && now.Sub(known.failedAt) < suspectFor {
		known.sharedAt = now
	}
	known.endpoint, known.failedAt = e.id, now
	s.paths[key] = known
	works := e.worksAt(now)
	return works && now.Sub(known.sharedAt) < suspectFor
}
