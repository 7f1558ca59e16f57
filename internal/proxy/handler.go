package proxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/server"
)

// handlerAction has an embedding program's fasthttp.RequestHandler answer.
type handlerAction struct{ handler fasthttp.RequestHandler }

func newHandlerAction(b *builder, r *route) action {
	name := r.cfg.Handler
	if name == "" {
		return nil
	}
	r.takesBody, r.takesCommands = true, true
	a := &handlerAction{handler: b.runtime.Handlers[name]}
	if a.handler == nil {
		b.faults.Add(r.key+".handler", fmt.Errorf("this program has no handler named %q; a Go program that embeds gw gives them in gateway.Options", name))
	}
	return a
}

// handlerCall is one call of a handler, and the wire.Download of its response.
type handlerCall struct {
	ctx  fasthttp.RequestCtx
	conn handlerConn
	file []byte // the name of the file to serve; empty for a program's handler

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

func (a *handlerAction) act(x *exchange) (*wire.Response, outcome) {
	if end := x.gather(); end != undecided {
		return nil, end
	}
	if len(x.req.Body) > buffer.ReadSize { // the handler gets a copy
		if err := x.req.Memory.Take(budget.Bodies, len(x.req.Body)); err != nil {
			return nil, x.refuseFault(err)
		}
	}
	rewrite(x)
	x.task.Leave()
	x.req.Peer.Retain() // a handler that times out runs on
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
		return nil, notImplemented
	}
	resp := call.head(x, status)
	if size := cap(call.whole); size > buffer.ReadSize {
		x.req.Memory.Overdraw(budget.Requests, size)
	}
	return resp, answered
}

func (*handlerAction) describe(x *exchange) string { return "runs the handler " + x.route.cfg.Handler }

func (c *handlerCall) begin(x *exchange) {
	c.conn.begin(x)
	c.file = c.file[:0]
	if x.req.Peer.TLS {
		c.ctx.Init2(handlerTLSConn{&c.conn}, &x.runtime.Log, true)
	} else {
		c.ctx.Init2(&c.conn, &x.runtime.Log, true)
	}
	from, header := &x.command.request, &c.ctx.Request.Header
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

func (c *handlerConn) begin(x *exchange) {
	c.peer, c.ip = x.req.Peer, x.client.As16()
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
