// Package handler is the action that calls an embedding program.
package handler

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/server"
)

// handlerAction has an embedding program's fasthttp.RequestHandler respond.
type handlerAction struct {
	name    string
	handler fasthttp.RequestHandler
	rewrite *rewrite.Rules
}

// New returns the action of a route with `handler`.
func New(b *action.Builder, r *action.Route) action.Action {
	name := r.Config.Handler
	a := &handlerAction{name: name, handler: b.Runtime.Handlers[name], rewrite: r.Rewrite}
	if a.handler == nil {
		b.Faults.Add(r.Key+".handler", fmt.Errorf("this program has no handler named %q; a Go program that embeds gw gives them in gateway.Options", name))
	}
	return a
}

// handlerCall is one call of a handler, and the wire.Download of its response.
type handlerCall struct {
	ctx  fasthttp.RequestCtx
	conn handlerConn

	response *fasthttp.Response // ctx's, unless the handler timed out
	whole    []byte             // what is left of a body that is no stream
	streams  bool
	left     int64 // of a stream, or wire.Unknown
	piece    *buffer.Buffer
	trailers wire.Fields
	// abandoned is set if the handler's own goroutine may still use ctx.
	abandoned bool
}

var handlerCalls = sync.Pool{New: func() any { return new(handlerCall) }}

func (a *handlerAction) Traits() action.Traits {
	return action.Traits{TakesBody: true, TakesCommands: true}
}

func (a *handlerAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if end := x.Gather(); end != exchange.Undecided {
		return nil, end
	}
	if len(x.Req.Body) > buffer.ReadSize { // the handler gets a copy
		if err := x.Req.Memory.Take(budget.Bodies, len(x.Req.Body)); err != nil {
			return nil, x.RefuseFault(err)
		}
	}
	a.rewrite.Request(x)
	x.Task.Leave()
	x.Req.Peer.Retain() // a handler that times out runs on
	call := handlerCalls.Get().(*handlerCall)
	call.begin(x)
	a.handler(&call.ctx)

	call.response = call.ctx.LastTimeoutErrorResponse()
	call.abandoned = call.response != nil
	if !call.abandoned {
		call.response = &call.ctx.Response
		call.abandoned = call.ctx.Hijacked() // which only fasthttp's own server can undo
	}
	status := call.response.StatusCode()
	if call.response == &call.ctx.Response && call.abandoned || status < http.StatusOK || status > 999 {
		call.Close()
		return nil, exchange.NotImplemented
	}
	resp := call.head(x, status)
	if size := cap(call.whole); size > buffer.ReadSize {
		x.Req.Memory.Overdraw(budget.Requests, size)
	}
	return resp, exchange.Relayed
}

func (a *handlerAction) Describe(*exchange.Exchange) string { return "runs the handler " + a.name }

func (c *handlerCall) begin(x *exchange.Exchange) {
	c.conn.begin(x)
	if x.Req.Peer.TLS {
		c.ctx.Init2(handlerTLSConn{&c.conn}, x.Log, true)
	} else {
		c.ctx.Init2(&c.conn, x.Log, true)
	}
	from, header := &x.Command.Request, &c.ctx.Request.Header
	header.SetMethodBytes(from.Method)
	header.SetHostBytes(from.Host)
	header.SetNoDefaultContentType(true)
	for i := range from.Fields {
		header.AddBytesKV(from.Fields[i].Name, from.Fields[i].Value)
	}
	c.ctx.Request.SetRequestURIBytes(from.Target)
	if len(from.Body) > 0 {
		header.SetContentLength(len(from.Body))
		c.ctx.Request.SetBody(from.Body) // a copy, since a handler that times out runs on
	}
}

// handlerConn is the connection as a handler sees it. The real one may carry
// other requests, so no byte passes through this.
type handlerConn struct {
	peer   *server.Peer
	remote net.TCPAddr
	ip     [16]byte
}

var errHandlerConn = errors.New("a handler in gw cannot use the connection")

func (c *handlerConn) begin(x *exchange.Exchange) {
	c.peer, c.ip = x.Req.Peer, x.Client.As16()
	c.remote.IP = c.ip[:]
}

func (c *handlerConn) RemoteAddr() net.Addr           { return &c.remote }
func (c *handlerConn) LocalAddr() net.Addr            { return c.peer.LocalAddr() }
func (*handlerConn) Read([]byte) (int, error)         { return 0, errHandlerConn }
func (*handlerConn) Write([]byte) (int, error)        { return 0, errHandlerConn }
func (*handlerConn) Close() error                     { return errHandlerConn }
func (*handlerConn) SetDeadline(time.Time) error      { return errHandlerConn }
func (*handlerConn) SetReadDeadline(time.Time) error  { return errHandlerConn }
func (*handlerConn) SetWriteDeadline(time.Time) error { return errHandlerConn }

// handlerTLSConn has the two methods by which fasthttp knows TLS.
type handlerTLSConn struct{ *handlerConn }

func (handlerTLSConn) Handshake() error                       { return nil }
func (c handlerTLSConn) ConnectionState() tls.ConnectionState { return c.peer.TLSState() }
