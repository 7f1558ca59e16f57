package h2

import (
	"iter"
	"time"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
)

// Role is the side of a connection that gw plays.
type Role interface {
	// Accept returns the stream for a request that begins, or nil to refuse it. Only a server is asked.
	Accept() *Stream
	// OnControl follows the peer's SETTINGS, its GOAWAY, and its reply to a PING.
	OnControl(Frame)
	// OnReset must call WriteReset, now or later. cause is the peer's *Violation if it has one.
	OnReset(id uint32, code Code, cause error)
}

// Config is what the two sides do differently.
type Config struct {
	Server bool
	// MaxStreams is how many streams the connection may have. A server refuses more.
	MaxStreams int
	// A server gives its connection's window back as bodies are taken, and so bounds
	// their sum. A client does as they arrive, so that no stream can hold up another.
	StreamWindow, ConnWindow int32
	Blocks                   BlockLimits
	// MaxHead is announced to the peer. MaxTrailers counts as Block.TextSize does.
	MaxHead, MaxTrailers int
	// Bodies wait while the output is over MaxData. Over MaxOutput, the connection ends.
	MaxData, MaxOutput int
}

// Conn is the state of a connection, for either side (RFC 9113): bytes go in by
// Receive and come out of TakeOutput. It does no I/O, reads no clock and takes no lock.
type Conn struct {
	Config
	role Role
	// Peer has the peer's settings, once Greeted.
	Peer    Settings
	Greeted bool
	// Unfinished is the stream whose head or trailers have begun to arrive, or 0.
	Unfinished uint32
	// MessageFrames counts the frames of heads and bodies that came.
	MessageFrames uint64

	streams streamList
	// LastStream is the highest id in use, and lastAccepted the highest that a server took.
	LastStream, lastAccepted uint32
	// lastDropped is the highest stream that gw has reset or ignored. Up to it, a
	// frame for a closed stream may have left before the peer knew.
	lastDropped uint32
	refusing    bool // GOAWAY has named the last stream

	prefaced         bool
	now              time.Time // of the latest Receive
	decoder          Decoder
	receiveWindow    ReceiveWindow
	windowDebt       int // by which receiveWindow is larger than its streams justify
	resets, overhead allowance

	out        *buffer.Buffer // or nil
	taken      int64          // bytes of output, so far
	sendWindow SendWindow
	dataSent   int64
	senders    []*Stream // that wait for sendWindow or for room in out
}

// Init readies a new connection, and writes its preface.
func (c *Conn) Init(config Config, role Role, now time.Time) {
	c.Config, c.role, c.Peer, c.now = config, role, DefaultSettings(), now
	c.decoder.Init(config.Blocks)
	c.sendWindow, c.receiveWindow = DefaultWindow, NewReceiveWindow(config.ConnWindow, config.ConnWindow/64)
	c.resets = NewResets(config.MaxStreams, now).allowance
	c.overhead = newAllowance(max(leastOverhead, 4*config.MaxStreams), now)

	var payload [3 * settingLen]byte
	own := payload[:0]
	if config.Server {
		own = AppendSetting(own, SettingMaxStreams, uint32(config.MaxStreams))
	} else {
		c.out, c.prefaced, c.lastDropped = c.out.Append([]byte(Preface)), true, MaxUint31
		own = AppendSetting(own, SettingEnablePush, 0)
	}
	own = AppendSetting(own, SettingInitialWindow, uint32(config.StreamWindow))
	own = AppendSetting(own, SettingMaxHead, uint32(config.MaxHead))
	c.writeFrame(FrameSettings, 0, 0, own)
	c.writeWords(FrameWindowUpdate, 0, uint32(config.ConnWindow-DefaultWindow))
}

// Open begins a client's next stream. Its head must follow.
func (c *Conn) Open(s *Stream) {
	c.add(s, (c.LastStream+1)|1)
}

// Adopt takes in a server's stream whose head will never be whole, so that it can get a response.
func (c *Conn) Adopt(s *Stream, id uint32) {
	c.add(s, id)
	c.lastAccepted = id
	s.Begin(wire.Unknown)
}

func (c *Conn) add(s *Stream, id uint32) {
	s.streamState = streamState{
		conn: c, ID: id, open: true, opened: c.now, Offset: c.taken + int64(c.Buffered()),
		sendWindow: c.Peer.InitialWindow, receiveWindow: NewReceiveWindow(c.StreamWindow, c.StreamWindow/4),
	}
	c.LastStream = id
	c.streams.add(s)
	c.overhead.earn(earnedByFrame)
}

// OpenStreams counts the streams that are open.
func (c *Conn) OpenStreams() int { return c.streams.count }

// Streams yields the open streams by rising id. They may be closed meanwhile.
func (c *Conn) Streams() iter.Seq[*Stream] { return c.streams.all() }

// Buffered counts the bytes that wait for TakeOutput.
func (c *Conn) Buffered() int { return len(c.out.Bytes()) }

// Fragments returns the memory of a head or trailers that are arriving in several frames.
func (c *Conn) Fragments() int { return cap(c.decoder.fragments.Bytes()) }

// Taken counts the bytes that TakeOutput has returned.
func (c *Conn) Taken() int64 { return c.taken }

// DataSent counts the bytes of all bodies that went into the output.
func (c *Conn) DataSent() int64 { return c.dataSent }

// WindowShut reports whether the peer allows no DATA on any stream.
func (c *Conn) WindowShut() bool { return c.sendWindow <= 0 }

// TakeOutput returns the bytes to send, which the caller then owns, or nil.
func (c *Conn) TakeOutput() *buffer.Buffer {
	out := c.out
	c.out = nil
	c.taken += int64(len(out.Bytes()))
	c.pump()
	return out
}

// WriteReset writes an RST_STREAM.
func (c *Conn) WriteReset(id uint32, code Code) { c.writeWords(FrameReset, id, uint32(code)) }

// Ping writes a PING.
func (c *Conn) Ping() { c.writeWords(FramePing, 0, 0, 0) }

// Warn writes a GOAWAY that refuses nothing yet, and a PING. The reply to that
// comes after every request that the peer sent before it knew (RFC 9113, section 6.8).
func (c *Conn) Warn() {
	c.writeWords(FrameGoAway, 0, MaxUint31, uint32(CodeNone))
	c.Ping()
}

// GoAway writes a GOAWAY after which no stream is accepted.
func (c *Conn) GoAway(code Code) {
	c.refusing = true
	c.writeWords(FrameGoAway, 0, c.lastAccepted, uint32(code))
}

func (c *Conn) writeWords(kind byte, stream uint32, words ...uint32) {
	c.out = c.out.Grow(FrameHeaderLen + 4*len(words))
	c.out.B = AppendWords(c.out.B, kind, stream, words...)
}

func (c *Conn) writeFrame(kind, flags byte, stream uint32, payload []byte) {
	c.out = c.out.Grow(FrameHeaderLen + len(payload))
	c.out.B = AppendFrame(c.out.B, kind, flags, stream, payload)
}

func (c *Conn) credit(n int) {
	paid := min(n, c.windowDebt)
	c.windowDebt -= paid
	if increment := c.receiveWindow.Release(n - paid); increment > 0 {
		c.writeWords(FrameWindowUpdate, 0, increment)
	}
}
