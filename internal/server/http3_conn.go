package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/quicvarint"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/h3"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// http3Conn is a QUIC connection. Its streams block, so it has a goroutine that accepts
// them, and one for each. The task of its conn keeps the time limits.
type http3Conn struct {
	conn
	owner *HTTP3
	// passHandshake reports false if the connection has ended, and been counted as a failed handshake.
	passHandshake func() bool
	quic          *quic.Conn
	control       *quic.SendStream
	unread        *unreadFrames
	goroutines    sync.WaitGroup

	mu          sync.Mutex
	running     map[*http3Request]struct{}
	nextStream  uint64                     // above all that were accepted
	streamTypes [h3.StreamDecoder + 1]bool // that the client has opened
	outCounted  int                        // in the connection's account
	pauseEnd    time.Time                  // of the responses, while the budget cannot spare more
	resets      h2.Resets
	http3Timers
}

func (s *HTTP3) newConn(remote net.Addr) *http3Conn {
	h := &http3Conn{owner: s}
	h.server, h.http3, h.multiplexed = &s.core, h, true
	h.peer = Peer{Addr: addrOf(remote), TLS: true, conn: &h.conn}
	h.peer.Text = h.peer.Addr.AppendTo(h.peerText[:0])
	h.memory.Open(&s.core.Gate.Budget, nil)
	h.unread = newUnreadFrames(&h.memory)
	return h
}

func addrOf(remote net.Addr) netip.Addr {
	udp, _ := remote.(*net.UDPAddr)
	return udp.AddrPort().Addr().Unmap().WithZone("")
}

func (h *http3Conn) leaveGate() {
	h.server.Gate.leave(&h.conn)
	h.server.Gate.overUDP.Add(-1)
}

// serve returns when the connection has closed and its requests have ended.
func (h *http3Conn) serve() {
	if err := h.begin(); err != nil {
		h.server.Log.Debug().Err(err).Stringer("client", h.peer.Addr).Msg("connection refused")
		h.closeWith(h3.CodeInternal)
	} else {
		h.task.Start(h.owner.timers, (*http3Timer)(h))
		h.task.Wake()
		h.goroutines.Go(h.acceptUniStreams)
		h.acceptRequests()
		if h.unread.full.Err() != nil {
			h.server.Gate.Budget.CountRefusal(budget.Bodies)
			h.abort(h3.ErrUnread)
		}
	}
	<-h.quic.Context().Done()
	h.goroutines.Wait()
	h.mu.Lock()
	h.ended = true
	h.task.Close()
	h.mu.Unlock()
	h.leaveGate()
	h.owner.mu.Lock()
	defer h.owner.mu.Unlock()
	delete(h.owner.conns, h)
}

func (h *http3Conn) begin() (err error) {
	state := h.peer.TLSState()
	h.peer.tlsVersion = state.Version
	h.running, h.activeAt = map[*http3Request]struct{}{}, time.Now()
	h.resets = h2.NewResets(h.server.Settings().MaxStreams, h.activeAt)
	if err := h.peer.noteHandshake(&state, h.server.Settings()); err != nil {
		return err
	}
	if h.control, err = h.quic.OpenUniStream(); err != nil {
		return err
	}
	// Clients refuse to send a head above the stated size, and would never see the 431.
	_, err = h.control.Write(h3.AppendControlStart(nil, max(maxBlock(h.server.Settings()), leastFatalHead)))
	return err
}

// maxBlock is the most that a field block within max_header_bytes can count as.
func maxBlock(settings *Settings) int {
	return settings.MaxHeaderBytes + wire.MaxFields*h2.FieldOverhead
}

func (h *http3Conn) acceptRequests() {
	peer := &h.peer
	for {
		stream, err := h.quic.AcceptStream(h.unread.full)
		if err != nil {
			return
		}
		h.unread.accept(stream.StreamID())
		// A client may move to another network, and guards must see where it is now.
		if addr := addrOf(h.quic.RemoteAddr()); addr != peer.Addr {
			moved := *peer
			moved.Addr, moved.Text = addr, addr.AppendTo(nil)
			peer = &moved
		}
		if !h.start(stream, peer) {
			resetStream(stream, h3.CodeRejected)
			h.countReset(0)
			h.endStream(stream)
		}
	}
}

func (h *http3Conn) start(stream *quic.Stream, peer *Peer) (started bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var r *http3Request
	if h.drain != refusing {
		r = h.newRequest(stream, peer)
	}
	if r == nil {
		return false
	}
	h.nextStream = uint64(stream.StreamID()) + 4
	h.running[r] = struct{}{}
	h.activeAt = time.Now()
	r.req.Start, r.held = h.activeAt, h.held
	h.goroutines.Add(1)
	h.owner.workers.start(r)
	return true
}

func (h *http3Conn) forget(r *http3Request) {
	refused := r.req.Fault != nil
	cut := r.left && !r.whole || errors.Is(r.failure, ErrCut)
	h.mu.Lock()
	delete(h.running, r)
	h.noteEnd(r.sent)
	if !refused && !cut {
		h.resets.Complete()
	}
	h.mu.Unlock()
	if refused {
		h.countReset(0)
	} else if cut {
		h.countReset(time.Since(r.req.Start))
	}
}

// endStream sends a connection away whose count has crept up. While it is never
// idle, the largest streams that it has ended stay counted, though they may be freed.
func (h *http3Conn) endStream(stream clientStream) {
	if h.unread.end(stream) {
		h.dismiss()
	}
}

// countReset ends a flood. An endpoint may work on after a reset, so max_streams does not protect it.
func (h *http3Conn) countReset(age time.Duration) {
	h.mu.Lock()
	flood := h.resets.Reset(age, time.Now())
	h.mu.Unlock()
	if flood && h.quic.Context().Err() == nil {
		h.abort(h3.ErrResetFlood)
	}
}

func resetStream(stream *quic.Stream, code h3.Code) {
	stream.CancelWrite(quic.StreamErrorCode(code))
	stream.CancelRead(quic.StreamErrorCode(code))
}

func (h *http3Conn) acceptUniStreams() {
	for {
		stream, err := h.quic.AcceptUniStream(context.Background())
		if err != nil {
			return
		}
		h.unread.accept(stream.StreamID())
		h.goroutines.Go(func() {
			defer h.endStream(stream)
			if v := h.readUniStream(stream); v != nil {
				h.abort(v)
			}
		})
	}
}

// uniStream reads a unidirectional stream through its connection's count.
type uniStream struct {
	unread *unreadFrames
	stream *quic.ReceiveStream
}

func (s uniStream) Read(p []byte) (int, error) { return s.unread.read(s.stream, p) }

// readUniStream applies RFC 9114, section 6.2. The QPACK streams have nothing to say without a dynamic table.
func (h *http3Conn) readUniStream(stream *quic.ReceiveStream) *h3.Violation {
	in := uniStream{h.unread, stream}
	kind, err := quicvarint.Read(quicvarint.NewReader(in))
	switch {
	case err != nil:
		return nil
	case kind > h3.StreamDecoder:
		stream.CancelRead(quic.StreamErrorCode(h3.CodeStreamCreation))
		return nil
	case kind == h3.StreamPush || !h.firstOfType(kind):
		return h3.ErrStreamType
	}
	var control h3.Control
	var piece [128]byte
	for err == nil {
		var n int
		n, err = in.Read(piece[:])
		if kind != h3.StreamControl {
			continue
		}
		if v := control.Feed(piece[:n]); v != nil {
			return v
		}
	}
	if _, reset := errors.AsType[*quic.StreamError](err); reset || errors.Is(err, io.EOF) {
		return h3.ErrClosedCritical
	}
	return nil
}

func (h *http3Conn) firstOfType(kind uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := !h.streamTypes[kind]
	h.streamTypes[kind] = true
	return first
}

// abort ends the connection for a violation.
func (h *http3Conn) abort(v *h3.Violation) {
	h.server.Log.Debug().Str("sent", v.What).Stringer("client", &h.peer.Addr).Msg("HTTP/3 connection ended")
	h.closeWith(v.Code)
}

// closeWith waits for quic-go's goroutine. What the client has not acknowledged is lost.
func (h *http3Conn) closeWith(code h3.Code) {
	_ = h.quic.CloseWithError(quic.ApplicationErrorCode(code), "") // it cannot fail
}

// cutOff ends the requests at the end of a drain. It needs h.mu.
func (h *http3Conn) cutOff() {
	for r := range h.running {
		r.task.Abort(task.Shutdown)
	}
}

// surviveRequest, deferred, makes a panic outside the handler cost one request alone.
func (h *http3Conn) surviveRequest() {
	if cause := recover(); cause != nil {
		h.logPanic(fmt.Sprint(cause))
	}
}
