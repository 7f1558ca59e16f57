package server

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/sock"
)

const (
	// It takes sixteen stalled uploads to hold up the rest.
	streamWindow, connWindow = 256 << 10, 4 << 20
	windowStep               = streamWindow / 4
	// maxStreamWindow is what a stream's window can grow to: 20 MiB a second at a round trip of 100 ms.
	maxStreamWindow = 2 << 20
	// leastFatalHead is the smallest head that ends its connection. Below it, and
	// below four times max_header_bytes, a head that is too large gets 431.
	leastFatalHead = 128 << 10
	// noLimit is the time limit of a read that only the timer ends.
	noLimit = 100 * 365 * 24 * time.Hour
)

// http2Conn is a client connection that speaks HTTP/2 (RFC 9113).
//
// One goroutine reads: it takes in all the frames of a read, and then starts
// their requests, each on a worker. Workers add their answers to one buffer,
// which the writer sends. The writer waits for more work, and ends
// when none has come for parkAfter. The reader closes the connection, once all
// of them have ended.
type http2Conn struct {
	*conn
	maxStreams int
	goroutines sync.WaitGroup // the writer, and the workers that serve its streams
	// Bound once, so that starting them allocates nothing.
	runWriter, runReader func()
	forgetDrain          func() bool
	firstByte            [1]byte // what an idle connection reads into

	// mu guards the rest, and the state of every request. It is never held during
	// I/O or a call of the handler.
	mu      sync.Mutex
	streams h2.Streams[http2Request]
	client  h2.Settings
	closed  bool // nothing is read or added to out any more

	http2Input
	http2Output
	http2Workers
	http2Timers
}

// serveHTTP2 takes the connection over, with what c.in holds, and closes it in the end.
func (c *conn) serveHTTP2() {
	settings := c.server.Settings()
	h := &http2Conn{conn: c, maxStreams: settings.MaxStreams, client: h2.DefaultSettings()}
	h.runWriter, h.runReader = h.write, h.readAfterIdle
	h.writerWake.init()
	h.encoder.Init()
	h.sendWindow, h.receiveWindow = h2.DefaultWindow, h2.NewReceiveWindow(connWindow, windowStep)
	fatalHead := max(4*settings.MaxHeaderBytes, leastFatalHead)
	h.decoder.Init(h2.BlockLimits{
		Kept: settings.MaxHeaderBytes + http1.MaxFields*h2.FieldOverhead, Packed: fatalHead, Unpacked: fatalHead,
	})
	now := time.Now()
	h.resets = newAllowance(max(leastResets, 2*h.maxStreams), now)
	h.overhead = newAllowance(max(leastOverhead, 4*h.maxStreams), now)
	c.sock.WriteWithin(settings.BodyTimeout)

	var payload [18]byte
	own := h2.AppendSetting(payload[:0], h2.SettingMaxStreams, uint32(h.maxStreams))
	own = h2.AppendSetting(own, h2.SettingInitialWindow, streamWindow)
	own = h2.AppendSetting(own, h2.SettingMaxHead, uint32(fatalHead))
	h.mu.Lock()
	h.out = buffer.Get(0)
	h.out.B = h2.AppendFrame(h.out.B, h2.FrameSettings, 0, 0, own)
	h.sendWords(h2.FrameWindowUpdate, 0, connWindow-h2.DefaultWindow)
	h.idleAt, h.headBy = now, now.Add(settings.HeaderTimeout)
	h.checkBy(h.headBy, now)
	h.mu.Unlock()

	goAway := context.CancelFunc(h.shutDown)
	c.goAway.Store(&goAway)
	h.forgetDrain = context.AfterFunc(c.server.draining, goAway)
	if !c.admit(settings) {
		h.shutDown()
	}
	h.read()
}

// read takes in frames until the connection ends or has been quiet for parkAfter.
func (h *http2Conn) read() {
	for {
		h.sock.Pace(max(h.lastBurst, 1))
		now := time.Now()
		if !h.receive(now) {
			break
		}
		if h.overdrawn {
			h.awaitRoom()
			now = time.Now()
		}
		h.sock.ReadWithin(now, parkAfter)
		err := h.fill()
		if err != nil && (!sock.IsTimeout(err) || h.sock.Stopped()) {
			break
		}
		if err != nil && len(h.in.Buffered()) == 0 {
			h.in.Release()
			h.memory.Recount(budget.Connections, &h.inCounted, 0)
			go h.runReader()
			return
		}
	}
	h.finish()
}

// fill reads once. Beyond what a frame needs, the buffer grows only while the budget has bytes to spare.
func (h *http2Conn) fill() error {
	size := buffer.ReadSize
	if more := buffer.CopySize - h.inCounted; h.in.Full() && more > 0 && h.memory.TakeSpare(budget.Connections, more) {
		size, h.inCounted = buffer.CopySize, buffer.CopySize
	}
	err := h.in.FillUpTo(h.stream, size)
	h.memory.Recount(budget.Connections, &h.inCounted, countedSize(h.in.Size()))
	return err
}

// readAfterIdle waits for the next frame on a fresh, small stack and with no buffer.
func (h *http2Conn) readAfterIdle() {
	defer h.survive()
	h.sock.ReadWithin(time.Now(), noLimit)
	if n, _ := h.stream.Read(h.firstByte[:]); n == 0 {
		h.finish()
		return
	}
	h.in.Filled(copy(h.in.Room(1), h.firstByte[:]))
	h.read()
}

// stop ends every stream, and then the reader. What is in out still leaves.
func (h *http2Conn) stop() {
	if h.closed {
		return
	}
	h.closed = true
	for len(h.streams) > 0 {
		h.streams[len(h.streams)-1].Stream.fail(errLeft)
	}
	h.startQueued()
	h.writerWake.notify()
	h.timer.Stop()
	h.sock.StopRead()
}

// abort ends the connection for a violation.
func (h *http2Conn) abort(v *h2.Violation) {
	h.server.Log.Debug().Str("sent", v.What).Stringer("client", h.peer.Addr).Msg("HTTP/2 connection ended")
	h.sock.WriteWithin(lingerSilence)
	h.sendWords(h2.FrameGoAway, 0, h.lastAccepted, uint32(v.Code))
	h.stop()
}

func (h *http2Conn) finish() {
	h.mu.Lock()
	clientLeft := !h.closed
	if clientLeft {
		h.sock.WriteWithin(lingerSilence)
	}
	h.stop()
	h.mu.Unlock()
	h.forgetDrain()
	h.goroutines.Wait()
	if !clientLeft && !h.unwanted.Load() {
		h.awaitClose()
	}
	h.close()
}

// awaitClose is linger, but a drain waits for it too: a client that is still
// reading its last answers sends WINDOW_UPDATE, which a closed socket would reset.
func (h *http2Conn) awaitClose() {
	h.sock.WriteWithin(lingerSilence)
	if sock.CloseWrite(h.stream) != nil {
		return
	}
	h.sock.Resume()
	for start, now := time.Now(), time.Now(); now.Sub(start) < lingerTotal; now = time.Now() {
		h.sock.ReadWithin(now, lingerSilence)
		if n, _ := io.CopyN(io.Discard, h.sock, 64<<10); n == 0 {
			return
		}
	}
}
