package upstream

import (
	"errors"
	"slices"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/upstream/transport"
)

// Logins are the endpoint connections that one HTTP/1 client connection has
// logged in, one for each pool. That connection's goroutine alone uses them.
type Logins struct {
	// Shared says that the client is a proxy, whose connection carries many users.
	Shared bool
	// CloseClient is called, from any goroutine, when a login's connection ends.
	CloseClient func()

	held []*heldLogin
}

type heldLogin struct {
	pool     *Pool
	endpoint *endpoint
	client   *endpointClient
	pin      transport.Pin
	form     string // of the credentials, if the client is shared
}

// Close closes the connections, for a client that has left.
func (l *Logins) Close() error {
	for _, held := range l.held {
		held.pin.Close()
	}
	return nil
}

func (l *Logins) find(p *Pool) *heldLogin {
	for _, held := range l.held {
		if held.pool == p && held.pin.Idle() {
			return held
		}
	}
	return nil
}

// forwardPinned sends a command on the connection that its client logged in,
// once, since no other would serve it as that user. It reports false if there
// is no such connection.
func (c *command) forwardPinned() (pinned bool, err error) {
	held := c.Logins.find(c.pool)
	if held == nil {
		return false, nil
	}
	if c.Logins.Shared && wire.LoginForm(c.Request.Fields) != held.form {
		return false, nil // another user's request
	}
	c.useMember(held.endpoint)
	c.pinned = &held.pin
	c.now, err = c.attempt(held.client, c.now, c.setDeadline())
	c.pinned = nil
	return !errors.Is(err, transport.ErrPinEnded), err
}

// send gives a request with a login a connection that serves nobody else.
func (t *Transaction) send(l *endpointClient, now time.Time) error {
	switch {
	case t.tunnel != nil:
		return l.conns.OpenTunnel(&t.Call, t.tunnel, now)
	case t.pinned != nil:
		return t.pinned.Send(&t.Call, now)
	case t.Login == wire.NoLogin:
		return l.conns.Send(&t.Call, now)
	case t.Logins == nil:
		return l.conns.LogIn(&t.Call, now, t.Login, &transport.Pin{Term: transport.OneUse})
	}
	held := &heldLogin{pool: l.pool, endpoint: t.current, client: l}
	if t.Logins.Shared {
		held.pin.Term, held.form = transport.WhileChallenged, wire.LoginForm(t.Request.Fields)
	} else {
		held.pin.Term, held.pin.OnEnd = transport.UntilClosed, t.Logins.CloseClient
	}
	if earlier := t.Logins.find(l.pool); earlier != nil { // of an attempt that is being repeated
		earlier.pin.Close()
	}
	t.Logins.held = slices.DeleteFunc(t.Logins.held, func(h *heldLogin) bool { return !h.pin.Idle() })
	t.Logins.held = append(t.Logins.held, held)
	return l.conns.LogIn(&t.Call, now, t.Login, &held.pin)
}
