package server

import (
	"container/list"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/task"
)

const (
	// parkAfter is how long a connection idles before a drain or a lack of descriptors
	// may close it. One that was just used may have a request on its way.
	parkAfter = 500 * time.Millisecond
	// A client that is still sending when gw closes would get a reset, which
	// can destroy the response (RFC 9112, section 9.6). So gw reads on for a while.
	lingerSilence, lingerTotal = time.Second, 10 * time.Second
	// hangUpGrace is how long a client that has closed its side may get nothing before
	// it counts as gone. Some close as soon as they have sent their request.
	hangUpGrace = 250 * time.Millisecond
)

// conn is one client connection. Over HTTP/1 its task is that of its request, too.
type conn struct {
	task   task.Task
	socket netloop.Socket
	memory budget.Account
	busy   atomic.Int32 // requests in the handler
	hungUp atomic.Bool
	// closing keeps a late look at a hang-up from reaching the next connection.
	closing sync.Mutex
	connState
}

// connState starts from zero with each connection.
type connState struct {
	server    *Server
	index     int // in server.conns
	peer      Peer
	peerText  [len("255.255.255.255")]byte
	idleSince time.Time
	idleEntry *list.Element // among the gate's idle connections

	dismissed atomic.Bool              // it takes no further request
	unwanted  atomic.Bool              // its descriptor is needed, so it does not linger
	admitted  atomic.Pointer[Settings] // the last that peer was found to meet; nil while it opens
	refused   atomic.Bool              // by later settings

	multiplexed bool
	http2       *http2Conn
	http3       *http3Conn // which has no socket
	in          http1.RequestReader
	used        bool          // it has had a request
	tunnelled   bool          // it counts in server.tunnels
	request     *http1Request // that is suspended
	tunnel      *Connection   // nil unless its bytes pass unread
}

var conns sync.Pool

func newConn() *conn {
	c, _ := conns.Get().(*conn)
	if c == nil {
		c = new(conn)
		c.socket.OnHangUp = c.onHangUp
	}
	c.hungUp.Store(false)
	return c
}

// Run implements task.Runner.
func (c *conn) Run() {
	defer c.survive()
	switch {
	case c.admitted.Load() == nil && !c.open():
	case c.tunnel != nil:
		c.serveTunnel()
	case c.multiplexed:
		c.serveHTTP2()
	default:
		c.serveHTTP1()
	}
}

// handled is how far a handler has come.
type handled uint8

const (
	finished handled = iota
	suspended
	panicked // whatever it left behind may still use the request
)

// handle runs the handler, or what it has left to be run. A panic costs this request alone.
func (c *conn) handle(req *Request) (state handled) {
	defer func() {
		if cause := recover(); cause != nil {
			c.logPanic(fmt.Sprint(cause))
			state = panicked
		}
		if state != suspended {
			c.busy.Add(-1)
		}
	}()
	if rest := req.Suspended; rest != nil {
		req.Suspended = nil
		rest.Run()
	} else {
		c.begin(req)
	}
	if req.Suspended != nil {
		return suspended
	}
	return finished
}

func (c *conn) begin(req *Request) {
	c.busy.Add(1)
	if c.hungUp.Load() {
		c.onHangUp()
	}
	if c.server.cutOff.Load() {
		req.Task.Abort(task.Shutdown)
	}
	c.server.Handler(req)
}

// survive, deferred, makes a panic outside the handler cost this connection alone.
func (c *conn) survive() {
	if cause := recover(); cause != nil {
		c.logPanic(fmt.Sprint(cause))
		c.peer.retained = true
		c.socket.Break(true)
		if h := c.http2; h != nil {
			h.mu.Lock()
			h.stop()
			h.mu.Unlock()
		}
		c.close()
	}
}

func (c *conn) logPanic(cause string) {
	c.server.Log.Error().Str("panic", cause).Bytes("stack", debug.Stack()).Msg("request failed")
}

func (c *conn) dismiss() {
	c.dismissed.Store(true)
	c.task.Wake()
}

func (c *conn) onHangUp() {
	c.hungUp.Store(true)
	if c.busy.Load() == 0 {
		return
	}
	written := c.socket.Written()
	time.AfterFunc(hangUpGrace, func() {
		c.closing.Lock()
		defer c.closing.Unlock()
		switch {
		case !c.socket.HungUp():
		case c.socket.Written() != written || c.socket.Full():
			c.onHangUp()
		default:
			c.task.Abort(task.ClientLeft)
		}
	})
}

// linger ends gw's side, and reads on until the client has ended its own.
func (c *conn) linger() {
	if c.socket.Finish(&c.task, c.server.Settings().BodyTimeout) != nil || c.unwanted.Load() {
		return
	}
	c.socket.CloseWrite()
	c.task.Reset()
	c.task.Ignore(task.ClientLeft)
	scratch := buffer.Get(buffer.ReadSize)
	defer scratch.Release()
	c.task.Leave()
	end := time.Now().Add(lingerTotal)
	for now := time.Now(); now.Before(end); now = time.Now() {
		// A drain does not wait for this courtesy beyond one silence. But an HTTP/2 client that is
		// still reading its last responses sends WINDOW_UPDATE, which a closed socket would reset.
		if c.server.draining.Load() && !c.multiplexed {
			end = task.Earliest(end, now.Add(lingerSilence))
		}
		if _, err := c.socket.Blocking(&c.task, now.Add(lingerSilence)).Read(scratch.B[:cap(scratch.B)]); err != nil {
			return
		}
	}
}

func (c *conn) close() {
	c.closing.Lock()
	c.socket.Close()
	c.closing.Unlock()
	c.in.Release()
	c.task.Stop()
	reusable := !c.peer.retained && !c.multiplexed && !c.peer.TLS && c.peer.Attached == nil
	if c.peer.Attached != nil {
		_ = c.peer.Attached.Close()
	}
	c.server.forget(c)
	if reusable {
		conns.Put(c)
	} else {
		c.task.Close()
	}
}
