package server

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/qlog"
	"github.com/quic-go/quic-go/qlogwriter"

	"github.com/gw/gw/internal/budget"
)

// quic-go keeps each frame apart until it is read.
const (
	// A frame has a record, and bytes of its own size or, from leastBufferedFrame on, a packet's buffer.
	frameRecord, leastBufferedFrame, frameBuffer = 88, 128, 1536
	// frameSlot is its place in its stream's map, and in gw's list. The map never shrinks.
	frameSlot = 112
	// windowFactor times its window is what a connection may hold uncounted. Full packets take 1.4 times.
	windowFactor = 2
	// maxHandshakeFrames is for the memory of all CRYPTO frames. A browser's take a few KiB.
	maxHandshakeFrames = 128 << 10
)

// unreadFrames counts the memory of what a connection has received and gw has not read.
// Windows bound only the bytes, and a frame of one byte takes over a hundred.
// quic-go shows its frames to nothing but a qlog trace, so this is one.
type unreadFrames struct {
	memory *budget.Account
	// full ends when the frames take more than they may.
	full    context.Context
	setFull context.CancelFunc
	// stall waits until a handshake's time is over. quic-go has no way to end one early.
	stall     func()
	handshake int // the size of all CRYPTO frames

	mu        sync.Mutex
	streams   map[quic.StreamID]unreadStream // that gw has not ended
	bidi, uni streamType
	size      int
	window    int
	endedSize int // the part of size that is of ended streams
	counted   int // in the share of bodies
}

type unreadStream struct {
	read   int64
	frames []unreadFrame // in the order of their arrival
	slots  int
}

type unreadFrame struct {
	end  int64
	size int
}

// streamType follows the streams of one type. One that gw has ended keeps its frames for
// as long as the client likes. Each stream that quic-go frees raises the client's limit by one.
type streamType struct {
	next  quic.StreamID // to be accepted
	limit int64
	ended []int // the sizes of those that are not yet freed, the smallest first
}

func newUnreadFrames(memory *budget.Account) *unreadFrames {
	u := &unreadFrames{memory: memory, streams: map[quic.StreamID]unreadStream{}, window: firstQUICConnWindow}
	u.full, u.setFull = context.WithCancel(context.Background())
	return u
}

// trace comes before the first packet.
func (u *unreadFrames) trace(maxStreams int, stall func()) qlogwriter.Trace {
	u.stall = stall
	u.bidi.limit, u.uni.limit = int64(maxStreams), maxUniStreams
	return u
}

// AddProducer implements qlogwriter.Trace.
func (u *unreadFrames) AddProducer() qlogwriter.Recorder { return u }

// Close implements qlogwriter.Recorder.
func (*unreadFrames) Close() error { return nil }

// RecordEvent implements qlogwriter.Recorder. A packet's event comes after its frames can be read.
func (u *unreadFrames) RecordEvent(event qlogwriter.Event) {
	switch packet := event.(type) {
	case qlog.PacketReceived:
		u.receive(packet.Frames)
		u.limitHandshake(&packet)
	case qlog.PacketSent:
		for _, frame := range packet.Frames {
			if f, ok := frame.Frame.(*qlog.MaxStreamsFrame); ok {
				u.free(f)
			}
		}
	}
}

func (u *unreadFrames) receive(frames []qlog.Frame) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, frame := range frames {
		if f, ok := frame.Frame.(*qlog.StreamFrame); ok {
			u.add(f)
		}
	}
	u.recount()
}

// limitHandshake runs on quic-go's goroutine, which takes in no packet while it stalls.
func (u *unreadFrames) limitHandshake(packet *qlog.PacketReceived) {
	for _, frame := range packet.Frames {
		if f, ok := frame.Frame.(*qlog.CryptoFrame); ok {
			u.handshake += frameSlot + int(f.Length)
		}
	}
	if u.handshake <= maxHandshakeFrames {
		return
	}
	u.setFull()
	if packet.Header.PacketType != qlog.PacketType1RTT {
		u.stall()
	}
}

func (u *unreadFrames) add(f *qlog.StreamFrame) {
	stream, known := u.streams[f.StreamID]
	ended := !known && f.StreamID < u.typeOf(f.StreamID).next
	frame := unreadFrame{end: f.Offset + f.Length, size: frameRecord + frameBuffer}
	if ended || f.Length == 0 || frame.end <= stream.read {
		return // quic-go keeps none of these
	}
	if f.Length < leastBufferedFrame {
		frame.size = frameRecord + int(f.Length)
	}
	stream.frames = append(stream.frames, frame)
	u.size += frame.size
	if len(stream.frames) > stream.slots {
		stream.slots++
		u.size += frameSlot
	}
	u.streams[f.StreamID] = stream
}

func (u *unreadFrames) typeOf(id quic.StreamID) *streamType {
	const unidirectional = 0x2 // RFC 9000, section 2.1
	if id&unidirectional != 0 {
		return &u.uni
	}
	return &u.bidi
}

func (u *unreadFrames) recount() {
	beyond := max(0, u.size-windowFactor*u.window)
	switch {
	case beyond <= u.counted:
		u.memory.Recount(budget.Bodies, &u.counted, beyond)
	case u.memory.TakeSpare(budget.Bodies, beyond-u.counted):
		u.counted = beyond
	default:
		u.setFull()
	}
}

// widen reports whether the connection's window may grow by that much.
func (u *unreadFrames) widen(more int) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	spared := u.memory.TakeSpare(budget.Connections, more)
	if spared {
		u.window += more
	}
	return spared
}

// accept takes each stream, in order.
func (u *unreadFrames) accept(id quic.StreamID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.typeOf(id).next = id + 4
	if _, known := u.streams[id]; !known {
		u.streams[id] = unreadStream{}
	}
}

// clientStream is a stream that the client has opened.
type clientStream interface {
	io.Reader
	StreamID() quic.StreamID
	ReleaseStreamCredit()
}

// read is the only way in which gw reads a stream.
func (u *unreadFrames) read(from clientStream, p []byte) (int, error) {
	n, err := from.Read(p)
	u.mu.Lock()
	defer u.mu.Unlock()
	stream := u.streams[from.StreamID()]
	stream.read += int64(n)
	for len(stream.frames) > 0 && stream.frames[0].end <= stream.read {
		u.size -= stream.frames[0].size
		stream.frames = stream.frames[1:]
	}
	u.streams[from.StreamID()] = stream
	u.recount()
	return n, err
}

// end lets quic-go free a stream that gw has done with, and the client open another.
// It reports whether the ended streams alone take what a connection may hold uncounted.
func (u *unreadFrames) end(ended clientStream) (crowded bool) {
	defer ended.ReleaseStreamCredit()
	u.mu.Lock()
	defer u.mu.Unlock()
	id := ended.StreamID()
	stream, kind := u.streams[id], u.typeOf(id)
	delete(u.streams, id)
	size := stream.slots * frameSlot
	for _, frame := range stream.frames {
		size += frame.size
	}
	at, _ := slices.BinarySearch(kind.ended, size)
	kind.ended = slices.Insert(kind.ended, at, size)
	u.endedSize += size
	return u.endedSize > windowFactor*u.window
}

// free takes the streams that were freed for the smallest, since the frame does not name them.
func (u *unreadFrames) free(f *qlog.MaxStreamsFrame) {
	const unidirectional = 0 // quic-go does not export its name
	u.mu.Lock()
	defer u.mu.Unlock()
	kind := &u.bidi
	if f.Type == unidirectional {
		kind = &u.uni
	}
	for ; kind.limit < int64(f.MaxStreamNum) && len(kind.ended) > 0; kind.limit++ {
		u.size -= kind.ended[0]
		u.endedSize -= kind.ended[0]
		kind.ended = slices.Delete(kind.ended, 0, 1)
	}
	u.recount()
}
