// Package h2client is the HTTP/2 client for one endpoint (RFC 9113). It puts the
// requests of many callers into one write and allocates nothing per exchange.
// Dialing, TLS and the choice of endpoint are for its caller.
package h2client

import (
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/upstream/transport/backlog"
)

const defaultConnect = 10 * time.Second

// Options say how to reach an endpoint.
type Options struct {
	// Dial returns a connection that is ready for the HTTP/2 preface. Its
	// error goes, as it is, to every call that waits for a connection.
	Dial   func(deadline time.Time) (net.Conn, error)
	Scheme string // http or https
	// Connect bounds a dial and the wait for the endpoint's SETTINGS.
	Connect time.Duration
	TTL     time.Duration // less up to 20% jitter; 0: connections do not age
	Idle    time.Duration // 0: idle connections stay
	// Size is the most connections, with those that only finish their streams; 0 is no bound.
	Size int
	// WaitRoom counts down as calls wait with no dial under way; at 0 a call
	// fails with wire.ErrBusy. Nil is no bound.
	WaitRoom *atomic.Int64
}

// Client is safe for concurrent use.
type Client struct {
	opts    Options
	epoch   time.Time // moments are kept as durations since it
	streams sync.Pool

	// mu guards the rest, and every conn and stream of the client. It is never
	// held during I/O or a call of the caller's code.
	mu       sync.Mutex
	conns    []*conn // oldest first
	commands queue   // waiting for a connection
	signals  queue
	seated   int // of those, how many are in the waiting room
	backlog  backlog.Monitor
	share    int  // the largest Call.Share seen
	dialing  bool // from the dial until the endpoint's SETTINGS
	closed   bool
	timer    *time.Timer // runs sweep
	sweepAt  time.Duration
}

// New dials nothing until the first call.
func New(opts Options) *Client {
	if opts.Connect <= 0 {
		opts.Connect = defaultConnect
	}
	if opts.Size <= 0 {
		opts.Size = math.MaxInt
	}
	if opts.Scheme == "" {
		opts.Scheme = "http"
	}
	c := &Client{opts: opts, epoch: time.Now(), sweepAt: never}
	c.streams.New = func() any { return newStream(c) }
	return c
}

// RoundTrip makes one attempt, begun at now, and returns when the response
// head is in call.Response, whose Body the caller must close. After an error
// nothing is left to close, and call.Sent says whether the endpoint may have
// processed the request.
func (c *Client) RoundTrip(call *wire.Call, now time.Time) error {
	call.Sent = false
	if len(call.Request.Upgrade) > 0 {
		return ErrUpgrade
	}
	s := c.streams.Get().(*stream)
	s.begin(call)
	if err := call.Cancel.Watch(s); err != nil {
		s.Close()
		return err
	}

	c.mu.Lock()
	c.share = max(c.share, call.Share)
	if cn := c.pick(s); cn != nil {
		cn.open(s)
	} else {
		c.queueOf(s).pushBack(s)
		c.dispatch()
	}
	err := s.awaitHead(now)
	if err != nil && s.asksForHTTP1() {
		err = s.rewind()
	}
	call.Sent, call.BodySent = s.sent, len(s.pending) == 0
	call.Queued += s.queued
	c.mu.Unlock()
	if cancelled := call.Cancel.Watch(nil); cancelled != nil {
		err = cancelled
	}

	if err != nil {
		s.Close()
		return err
	}
	call.Response = wire.Response{
		Status: s.status,
		Fields: append(call.Response.Fields[:0], s.head.Fields...),
		Length: s.length,
		Body:   s,
	}
	if s.empty && len(s.trailers.Fields) > 0 {
		// Over HTTP/1.1 a length leaves no place for trailers.
		call.Response.Fields = call.Response.Fields.Without(wire.ContentLength)
		call.Response.Length = wire.Unknown
	}
	return nil
}

// Adopt takes a connection on which ALPN has just chosen h2, and closes it if
// it is not needed.
func (c *Client) Adopt(nc net.Conn) {
	c.mu.Lock()
	needed := !c.closed && !c.dialing && c.live() == 0 && len(c.conns) < c.opts.Size
	if needed {
		c.dialing = true
		c.start(nc, time.Now().Add(c.opts.Connect))
	}
	c.mu.Unlock()
	if !needed {
		_ = nc.Close()
	}
}

// Conns counts the open connections.
func (c *Client) Conns() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.conns)
}

// Close closes idle connections now and busy ones as their streams end. Later
// calls still work, and keep no connection.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.dispatch()
}
