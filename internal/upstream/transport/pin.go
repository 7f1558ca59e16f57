package transport

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// Why a request that belongs on a pinned connection was not sent.
var (
	ErrNTLMOverHTTP2 = errors.New("NTLM logs in a connection, and so needs HTTP/1.1 from the client to the endpoint")
	ErrPinEnded      = errors.New("the pinned connection has closed")
)

// PinTerm says how long a pinned connection stays open.
type PinTerm uint8

// The terms of a pin.
const (
	OneUse          PinTerm = iota
	WhileChallenged         // until the first response that does not ask for the login's next step
	UntilClosed
)

// Pin is a connection that carries a client's login, and so serves nobody
// else. It never goes back to the pool. One exchange runs on it at a time;
// Close may come from any goroutine.
type Pin struct {
	Term PinTerm
	// OnEnd, if set, hears that the connection serves no further request. It
	// may be called more than once, from any goroutine.
	OnEnd func()

	watcher task.Task // of the idle connection

	mu    sync.Mutex
	idle  *http1Conn
	ended bool
}

// LogIn is Send for a request with a login. Its connection goes to pin or, over HTTP/2, carries no other.
func (e *Endpoint) LogIn(call *Call, now time.Time, login wire.Login, pin *Pin) error {
	call.Sent = false
	if e.opts.H2C && login == wire.NTLM {
		return ErrNTLMOverHTTP2
	}
	alone := e.opts.H2C || e.multiplexed.Load() && pin.Term == OneUse
	if !e.addPin(pin) {
		return wire.ErrPinsBusy
	}
	call.attempt = attempt{endpoint: e, pin: pin, needsHTTP1: !alone}
	if alone {
		call.alone = New(e.opts)
		call.alone.multiplexed.Store(true)
		call.alone.Close() // its connection closes with its one stream
	}
	return call.begin(now)
}

// Send is Endpoint.Send on the pinned connection.
func (p *Pin) Send(call *Call, now time.Time) error {
	call.Sent = false
	c := p.take()
	if c == nil {
		return ErrPinEnded
	}
	aboutToClose := c.idleLimit < c.endpoint.opts.Idle && now.Sub(c.idleSince) >= c.idleLimit
	if aboutToClose || !c.socket.Quiet(true) {
		c.discard()
		return ErrPinEnded
	}
	call.attempt = attempt{endpoint: c.endpoint}
	c.send(call)
	return call.Receive(now)
}

// Idle reports whether the connection is open and waits for a request.
func (p *Pin) Idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.idle != nil && !p.ended
}

// Close closes the connection now or, if it is busy, after its exchange.
func (p *Pin) Close() {
	p.end()
	if c := p.take(); c != nil {
		c.discard()
	}
}

func (p *Pin) end() {
	p.mu.Lock()
	p.ended = true
	p.mu.Unlock()
	if p.OnEnd != nil {
		p.OnEnd()
	}
}

// onResponse ends the pin before the response is passed on, so that its head can
// tell the client of the close. A 401 alone is no challenge: a user who has
// logged in gets one for what they may not see.
func (p *Pin) onResponse(resp *wire.Response, reusable bool) {
	refused := resp.Status == http.StatusUnauthorized || resp.Status == http.StatusProxyAuthRequired
	challenged := refused && wire.ContinuesLogin(resp.Fields)
	if !reusable || p.Term == OneUse || p.Term == WhileChallenged && !challenged {
		p.end()
	}
}

// holdIdle holds c until the next request, and reports false if the pin has ended.
func (p *Pin) holdIdle(c *http1Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return false
	}
	if p.watcher.Home() == nil {
		p.watcher.Start(c.socket.Loop(), p)
	}
	p.idle = c
	p.watcher.Wake()
	return true
}

// Run implements task.Runner. It ends the pin when the endpoint closes its idle connection.
func (p *Pin) Run() {
	if c := p.takeIfClosed(); c != nil {
		c.discard()
	}
}

func (p *Pin) takeIfClosed() *http1Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.idle
	if c == nil || c.socket.Quiet(false) && !c.socket.WatchInput(&p.watcher) {
		return nil
	}
	p.idle = nil
	return c
}

func (p *Pin) take() *http1Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.idle
	p.idle = nil
	return c
}

// addPin keeps half of the places for requests without a login.
func (e *Endpoint) addPin(pin *Pin) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.pins) >= e.opts.Size/2 {
		return false
	}
	if e.pins == nil {
		e.pins = map[*Pin]struct{}{}
	}
	e.pins[pin] = struct{}{}
	if e.closed {
		pin.Term = OneUse
	}
	return true
}

func (e *Endpoint) removePin(pin *Pin) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.pins, pin)
}

// releasePin ends a login that has no HTTP/1.1 connection.
func (c *Call) releasePin() {
	if c.pin != nil {
		c.endpoint.removePin(c.pin)
		c.pin = nil
	}
}
