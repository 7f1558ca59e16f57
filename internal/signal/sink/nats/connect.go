package natssink

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/textfile"
	"github.com/gw/gw/internal/signal/sink"
)

const (
	dialTimeout       = 5 * time.Second
	maxCredentialsMiB = 1
)

// connection never reconnects: the library would buffer signals meanwhile, and send them behind the queue's back.
type connection struct {
	*nats.Conn
	dialer  dialer
	inbox   string
	replies chan *nats.Msg
	// failed has why no more replies will come.
	failed chan error
}

// dialer keeps the socket, since only closing that ends a write or a handshake that hangs.
type dialer struct {
	ctx    context.Context
	socket net.Conn
	err    error // of the last dial, which the library hides
	stop   func() bool
}

// Dial implements nats.CustomDialer.
func (d *dialer) Dial(network, address string) (net.Conn, error) {
	d.unwatch()
	d.socket, d.err = (&net.Dialer{Timeout: dialTimeout}).DialContext(d.ctx, network, address)
	if d.err == nil {
		d.watch(d.ctx)
	}
	return d.socket, d.err
}

// watch closes the socket if ctx ends before unwatch.
func (d *dialer) watch(ctx context.Context) {
	socket := d.socket
	d.stop = context.AfterFunc(ctx, func() { _ = socket.Close() })
}

func (d *dialer) unwatch() {
	if d.stop != nil {
		d.stop()
	}
}

func connect(ctx context.Context, cfg *config.NATS) (*connection, error) {
	c := &connection{dialer: dialer{ctx: ctx}, inbox: nats.NewInbox() + ".", replies: make(chan *nats.Msg, 2*window), failed: make(chan error, 1)}
	defer c.dialer.unwatch()
	opts, err := signIn(cfg)
	if err != nil {
		return nil, err
	}
	c.Conn, err = nats.Connect(cfg.URL, append(opts,
		nats.Name("gw"), nats.NoReconnect(), nats.SetCustomDialer(&c.dialer), nats.SkipHostLookup(), nats.Timeout(dialTimeout),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { c.fail(err) }),
		nats.ClosedHandler(func(closed *nats.Conn) { c.fail(closed.LastError()) }),
	)...)
	if errors.Is(err, nats.ErrNoServers) && c.dialer.err != nil {
		err = c.dialer.err
	}
	if err != nil {
		return nil, err
	}
	if _, err := c.ChanSubscribe(c.inbox+"*", c.replies); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// signIn reads the files that cfg names.
func signIn(cfg *config.NATS) (opts []nats.Option, err error) {
	secure, err := sink.LoadTLS(cfg.TLS)
	if secure != nil {
		opts = append(opts, nats.Secure(secure))
	}
	if err != nil || cfg.Credentials == "" {
		return opts, err
	}
	text, err := textfile.Read(cfg.Credentials, maxCredentialsMiB)
	if err == nil {
		_, err = nkeys.ParseDecoratedUserNKey([]byte(text))
	}
	if err != nil {
		return nil, config.Errors{{Key: "credentials", Cause: "needs a file with a user's JWT and seed: " + err.Error()}}
	}
	return append(opts, nats.UserCredentialBytes([]byte(text))), nil
}

func (c *connection) fail(err error) {
	if err == nil {
		err = nats.ErrConnectionClosed
	}
	select {
	case c.failed <- err:
	default:
	}
}

func (c *connection) close() {
	_ = c.dialer.socket.Close() // first, so that the library flushes nothing
	c.Close()
}
