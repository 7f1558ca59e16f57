// Package transport keeps the connections to one endpoint and runs exchanges
// on them. Which endpoint, and whether to try again, is for its caller.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/proto/sock"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/upstream/transport/h2client"
)

// Options say how to reach an endpoint.
type Options struct {
	Network, Address string      // as for net.Dial
	TLS              *tls.Config // nil for plain text; ALPN chooses the HTTP version
	H2C              bool        // HTTP/2 by prior knowledge
	Connect          time.Duration
	TTL              time.Duration // 0: connections do not age
	Idle             time.Duration
	Size             int // most connections, upgrades and streams aside
	// WaitRoom counts down as calls wait for a connection; at 0 a call fails
	// with wire.ErrBusy. The endpoints of a pool share it. Nil is no bound.
	WaitRoom *atomic.Int64
}

// errSwitched says that ALPN chose the other HTTP version.
var errSwitched = errors.New("the endpoint keeps changing its HTTP version")

// Client is safe for concurrent use.
type Client struct {
	opts Options
	// offerBoth and offerHTTP1 are opts.TLS with an ALPN list.
	offerBoth, offerHTTP1 *tls.Config

	shared      *h2client.Client // nil where HTTP/2 cannot occur
	multiplexed atomic.Bool
	http1Conns  connPool
}

// New dials nothing until the first call.
func New(opts Options) *Client {
	c := &Client{opts: opts}
	c.http1Conns.opts = &c.opts
	if opts.TLS != nil {
		c.offerHTTP1 = opts.TLS.Clone()
		c.offerHTTP1.NextProtos = []string{"http/1.1"}
		c.offerHTTP1.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		c.offerBoth = c.offerHTTP1.Clone()
		c.offerBoth.NextProtos = []string{"h2", "http/1.1"}
	}
	if opts.TLS != nil || opts.H2C {
		c.shared = h2client.New(c.sharedOptions())
		c.multiplexed.Store(opts.H2C)
	}
	return c
}

func (c *Client) sharedOptions() h2client.Options {
	opts, scheme := &c.opts, "http"
	if opts.TLS != nil {
		scheme = "https"
	}
	return h2client.Options{
		Dial: c.dialShared, Scheme: scheme, Connect: opts.Connect,
		TTL: opts.TTL, Idle: opts.Idle, Size: opts.Size, WaitRoom: opts.WaitRoom,
	}
}

// RoundTrip makes one attempt, begun at now, and returns when the response
// head is in call.Response, whose Body the caller must close. After an error
// nothing is left to close, and call.Sent says whether the endpoint may have
// seen the request.
func (c *Client) RoundTrip(call *wire.Call, now time.Time) error {
	err := c.attempt(call, now)
	if err != nil && errors.Is(err, errSwitched) && call.Repeatable() {
		err = c.attempt(call, time.Now())
	}
	if err != nil && errors.Is(err, h2client.ErrHTTP1Required) {
		// Only this request: the endpoint may ask it for one path, and serve gRPC on another.
		cn, now, err := c.leaseHTTP1(call, time.Now())
		if err != nil {
			return err
		}
		return cn.roundTrip(call, now)
	}
	return err
}

func (c *Client) attempt(call *wire.Call, now time.Time) (err error) {
	call.Sent = false
	var cn *conn
	switch {
	case len(call.Request.Upgrade) > 0:
		// HTTP/2 has no Upgrade, and the connection will not come back.
		cn, err = c.dialConn(call, now, c.offerHTTP1)
	case c.multiplexed.Load():
		return c.shared.RoundTrip(call, now)
	default:
		cn, err = c.lease(call, now)
	}
	if err != nil {
		return err
	}
	return cn.roundTrip(call, now)
}

func (c *Client) lease(call *wire.Call, now time.Time) (*conn, error) {
	cn, waited, err := c.http1Conns.take(call, now)
	if cn != nil || err != nil {
		return cn, err
	}
	if waited {
		now = time.Now()
	}
	if c.multiplexed.Load() {
		c.http1Conns.freeSlot()
		return nil, errSwitched
	}
	return c.dialPooled(call, now, c.offerBoth)
}

// leaseHTTP1 is lease with no offer of HTTP/2. It also returns the time by then.
func (c *Client) leaseHTTP1(call *wire.Call, now time.Time) (*conn, time.Time, error) {
	cn, waited, err := c.http1Conns.take(call, now)
	if waited {
		now = time.Now()
	}
	if cn == nil && err == nil {
		cn, err = c.dialPooled(call, now, c.offerHTTP1)
	}
	return cn, now, err
}

// dialPooled fills a place that the caller has taken, or else frees it.
func (c *Client) dialPooled(call *wire.Call, now time.Time, offer *tls.Config) (*conn, error) {
	cn, err := c.dialConn(call, now, offer)
	if err != nil {
		c.http1Conns.freeSlot()
		return nil, err
	}
	c.http1Conns.add(cn, now)
	return cn, nil
}

func (c *Client) dialConn(call *wire.Call, now time.Time, offer *tls.Config) (*conn, error) {
	if call.Descriptors != nil && !call.Descriptors.HasDescriptor() {
		return nil, wire.ErrNoDescriptor
	}
	deadline, cutShort := now.Add(c.opts.Connect), false
	if call.Deadline.Before(deadline) {
		deadline, cutShort = call.Deadline, true
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	var (
		s           *sock.Conn
		stream      net.Conn
		multiplexed bool
		err         error
	)
	// A dial is rare, and on a goroutine of its own it does not grow the caller's stack.
	dial, dialled := sock.NewDial(), make(chan struct{})
	go func() {
		defer close(dialled)
		s, stream, multiplexed, err = c.dial(ctx, dial, offer)
	}()
	left := await(dialled, call, cancel)
	switch {
	case err != nil && left:
		return nil, wire.ErrGone
	case err != nil && cutShort && !time.Now().Before(deadline):
		return nil, wire.ErrTimeout
	case err != nil:
		return nil, err
	case multiplexed:
		c.shared.Adopt(stream)
		c.multiplexed.Store(true)
		return nil, errSwitched
	}
	return &conn{sock: s, stream: stream, secure: offer != nil, uploaded: make(chan error, 1)}, nil
}

// await waits for done, and hastens it by cancel if the caller leaves.
func await(done <-chan struct{}, call *wire.Call, cancel func()) (left bool) {
	tick := time.NewTicker(wire.Tick)
	defer tick.Stop()
	for {
		select {
		case <-done:
			return left
		case <-call.Cancel.Done():
			cancel()
			<-done
			return true
		case <-tick.C:
			if left = left || call.Caller != nil && call.Caller.Gone(); left {
				cancel()
			}
		}
	}
}

func (c *Client) dialShared(deadline time.Time) (net.Conn, error) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	s, stream, multiplexed, err := c.dial(ctx, sock.NewDial(), c.offerBoth)
	if err == nil && c.offerBoth != nil && !multiplexed {
		_ = s.Close()
		c.multiplexed.Store(false)
		return nil, errSwitched
	}
	return stream, err
}

// dial returns a socket and the stream on it, which is TLS if there is an offer.
func (c *Client) dial(ctx context.Context, dial sock.Dial, offer *tls.Config) (s *sock.Conn, stream net.Conn, multiplexed bool, err error) {
	s, err = dial.Connect(ctx, c.opts.Network, c.opts.Address)
	if err != nil {
		return nil, nil, false, err
	}
	if offer == nil {
		return s, s, false, nil
	}
	secure := tls.Client(s, offer)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = s.Close()
		return nil, nil, false, err
	}
	return s, secure, secure.ConnectionState().NegotiatedProtocol == "h2", nil
}

// Overloaded reports whether the calls that wait for a connection are a standing queue.
func (c *Client) Overloaded(now time.Time) bool {
	return c.http1Conns.overloaded(now) || c.shared != nil && c.shared.Overloaded(now)
}

// Conns counts the open connections, upgrades and streams aside.
func (c *Client) Conns() int {
	n := c.http1Conns.count()
	if c.shared != nil {
		n += c.shared.Conns()
	}
	return n
}

// Close closes idle connections now and busy ones as their exchanges end.
// Later calls still work, and keep no connection.
func (c *Client) Close() {
	c.http1Conns.close()
	if c.shared != nil {
		c.shared.Close()
	}
}
