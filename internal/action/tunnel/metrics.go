package tunnel

import (
	"errors"
	"sync/atomic"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/task"
)

// outcome is how a connection ended.
type outcome uint8

const (
	closed      outcome = iota // by both sides
	broken                     // by a reset or another failure of either
	forbidden                  // by an address list
	unreachable                // no endpoint took it
	idle
	revoked // by a reload
	drained // at the end of shutdown.timeout
	numOutcomes
)

var outcomeLabels = [numOutcomes]string{
	closed: "closed", broken: "broken", forbidden: "forbidden", unreachable: "unreachable", idle: "idle", revoked: "revoked", drained: "drained",
}

func outcomeOf(err error, connected bool) outcome {
	switch {
	case err == nil:
		return closed
	case errors.Is(err, errForbidden):
		return forbidden
	case errors.Is(err, task.Revoked):
		return revoked
	case errors.Is(err, task.Shutdown):
		return drained
	case !connected:
		return unreachable
	case errors.Is(err, netloop.ErrIdle):
		return idle
	}
	return broken
}

// labels have a listener or a route.
type labels struct{ listener, route, pool string }

// metrics counts the connections of one target to one pool. It outlives reloads.
type metrics struct {
	labels
	open           atomic.Int64
	outcomes       [numOutcomes]atomic.Uint64
	received, sent atomic.Uint64
}

func useMetrics(b *action.Builder, to **metrics, identity string, l labels) {
	lifecycle.Declare(b.Parts, lifecycle.Part[*metrics]{
		Name:   action.PartName(identity, l.listener, l.route, l.pool),
		Open:   func() (*metrics, error) { return &metrics{labels: l}, nil },
		Use:    func(m *metrics) { *to = m },
		Report: func(m *metrics, s *status.Snapshot) { s.Tunnels = append(s.Tunnels, m.status()) },
	})
}

func (m *metrics) status() status.Tunnel {
	s := status.Tunnel{
		Listener: m.listener, Route: m.route, Pool: m.pool,
		Open: m.open.Load(), Outcomes: map[string]uint64{}, Received: m.received.Load(), Sent: m.sent.Load(),
	}
	for end, label := range outcomeLabels {
		s.Outcomes[label] = m.outcomes[end].Load()
	}
	return s
}
