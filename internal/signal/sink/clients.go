package sink

import (
	"context"
	"crypto/tls"
	"slices"
	"sync"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/upstream"
)

// Client is a broker's or store's library, with one batch at a time. So an error is
// about that batch, and the library holds no signal that the queue does not count.
type Client interface {
	// Send connects if it must. Otherwise it is that of Sink, and ctx has the batch's deadline.
	Send(ctx context.Context, signals []Signal, outcomes []Outcome)
	// Close ends all that the library still tries. No Send follows.
	Close()
}

// Order is what a route promises of its signals.
type Order struct {
	Key intake.Pointer // or empty
	// Kept says that those of one key, or all if there is no Key, must arrive in order.
	Kept bool
}

// KeyOf returns a signal's key as plain text, or nil if it has none.
func (o *Order) KeyOf(s *Signal) []byte {
	if len(o.Key) == 0 {
		return nil
	}
	value := o.Key.Find(s.Inner)
	if string(value) == "null" {
		return nil
	}
	return intake.Unquote(value)
}

// Clients is a Sink that has a Client for each batch in flight. It does not use one
// again that has failed, so nothing of an outage outlasts it.
type Clients struct {
	framing   int
	newClient func() Client

	mu     sync.Mutex // guards the rest
	idle   []Client
	closed bool
}

// NewClients calls newClient no sooner than for the first batch.
func NewClients(framing int, newClient func() Client) *Clients {
	return &Clients{framing: framing, newClient: newClient}
}

// Framing implements Sink.
func (c *Clients) Framing() int { return c.framing }

// Send implements Sink.
func (c *Clients) Send(ctx context.Context, b *Batch, outcomes []Outcome) time.Duration {
	ctx, cancel := context.WithDeadline(ctx, b.Deadline)
	defer cancel()
	client := c.take()
	client.Send(ctx, b.Signals, outcomes)
	failed := slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Verdict == Retry })
	if failed || !c.keep(client) {
		client.Close()
	}
	return 0
}

func (c *Clients) take() Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := len(c.idle) - 1
	if last < 0 {
		return c.newClient()
	}
	client := c.idle[last]
	c.idle = slices.Delete(c.idle, last, last+1)
	return client
}

func (c *Clients) keep(client Client) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.idle = append(c.idle, client)
	}
	return !c.closed
}

// Close closes each client once it has no batch.
func (c *Clients) Close() {
	c.mu.Lock()
	idle := c.idle
	c.idle, c.closed = nil, true
	c.mu.Unlock()
	for _, client := range idle {
		client.Close()
	}
}

// LoadTLS returns nil for a sink with no `tls` block. Each client reads the files anew, so a renewed certificate needs no reload.
func LoadTLS(cfg *config.PoolTLS) (*tls.Config, error) {
	if cfg == nil {
		return nil, nil
	}
	return upstream.LoadTLS(cfg)
}
