// Package h2 is the HTTP/2 format (RFC 9113) for both sides of gw: frames, HPACK,
// flow control and the state of a connection. Sockets, locks and time limits are its callers'.
package h2

import "encoding/binary"

// Preface is what a client sends first.
const Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

// Frame types, flags and settings (RFC 9113, section 6).
const (
	FrameData         = 0
	FrameHeaders      = 1
	FramePriority     = 2
	FrameReset        = 3
	FrameSettings     = 4
	FramePushPromise  = 5
	FramePing         = 6
	FrameGoAway       = 7
	FrameWindowUpdate = 8
	FrameContinuation = 9

	FlagEndStream  = 0x01
	FlagAck        = 0x01
	FlagEndHeaders = 0x04
	FlagPadded     = 0x08
	FlagPriority   = 0x20

	SettingTableSize     = 1
	SettingEnablePush    = 2
	SettingMaxStreams    = 3
	SettingInitialWindow = 4
	SettingMaxFrame      = 5
	SettingMaxHead       = 6
)

// Sizes that the protocol fixes.
const (
	FrameHeaderLen = 9
	settingLen     = 6
	// MaxFrame is the size that every peer accepts, so it is used both ways
	// whatever the peer allows. Larger frames would save 0.05% of the bytes.
	MaxFrame      = 1 << 14
	DefaultWindow = 1<<16 - 1
	MaxUint31     = 1<<31 - 1 // the last stream id and the largest window
)

var be = binary.BigEndian

// Frame borrows its payload from the bytes it was parsed from.
type Frame struct {
	Type, Flags byte
	Stream      uint32
	Size        int    // of the payload as sent, which is what flow control counts
	Payload     []byte // without padding and priority
	// Circular is set if its priority makes the stream depend on itself.
	Circular bool
}

// Has reports whether a flag is set.
func (f *Frame) Has(flag byte) bool { return f.Flags&flag != 0 }

// Code is the error code of an RST_STREAM or a GOAWAY.
func (f *Frame) Code() Code {
	if f.Type == FrameGoAway {
		return Code(be.Uint32(f.Payload[4:]))
	}
	return Code(be.Uint32(f.Payload))
}

// Number is a WINDOW_UPDATE's increment, or a GOAWAY's last stream.
func (f *Frame) Number() uint32 { return be.Uint32(f.Payload) & MaxUint31 }

// Parse reads the frame at the start of b and checks what can be checked with
// no state. It returns the bytes used, or 0 if the frame is not whole yet.
func (f *Frame) Parse(b []byte) (int, *Violation) {
	if len(b) < FrameHeaderLen {
		return 0, nil
	}
	f.Size = int(be.Uint32(b) >> 8)
	if f.Size > MaxFrame {
		return 0, ErrFrameSize
	}
	n := FrameHeaderLen + f.Size
	if len(b) < n {
		return 0, nil
	}
	f.Type, f.Flags, f.Stream = b[3], b[4], be.Uint32(b[5:])&MaxUint31
	f.Payload, f.Circular = b[FrameHeaderLen:n], false

	sized, placed := true, true
	switch f.Type {
	case FrameData, FrameHeaders:
		if f.Stream == 0 {
			return 0, ErrFrameStream
		}
		return n, f.strip()
	case FrameContinuation:
		placed = f.Stream != 0
	case FramePriority:
		sized, placed = f.Size == 5, f.Stream != 0
		f.Circular = sized && f.Number() == f.Stream
	case FrameReset:
		sized, placed = f.Size == 4, f.Stream != 0
	case FrameSettings:
		sized, placed = f.Size%settingLen == 0 && (f.Size == 0 || !f.Has(FlagAck)), f.Stream == 0
	case FramePing:
		sized, placed = f.Size == 8, f.Stream == 0
	case FrameGoAway:
		sized, placed = f.Size >= 8, f.Stream == 0
	case FrameWindowUpdate:
		sized = f.Size == 4
	case FramePushPromise:
		return 0, ErrPush
	}
	switch {
	case !sized:
		return 0, ErrFrameSize
	case !placed:
		return 0, ErrFrameStream
	}
	return n, nil
}

func (f *Frame) strip() *Violation {
	front, back := 0, 0
	if f.Has(FlagPadded) {
		if f.Size == 0 {
			return ErrFrameSize
		}
		front, back = 1, int(f.Payload[0])
	}
	prioritized := f.Type == FrameHeaders && f.Has(FlagPriority)
	if prioritized {
		front += 5
	}
	if front+back > f.Size {
		return ErrPadding
	}
	f.Circular = prioritized && be.Uint32(f.Payload[front-5:])&MaxUint31 == f.Stream
	f.Payload = f.Payload[front : f.Size-back]
	return nil
}

func appendFrameHeader(dst []byte, size int, kind, flags byte, stream uint32) []byte {
	return append(dst, byte(size>>16), byte(size>>8), byte(size), kind, flags,
		byte(stream>>24), byte(stream>>16), byte(stream>>8), byte(stream))
}

// peekHeaders returns the stream of the HEADERS frame that b begins with, or 0.
// The frame need not be whole.
func peekHeaders(b []byte) uint32 {
	if len(b) < FrameHeaderLen || b[3] != FrameHeaders {
		return 0
	}
	return be.Uint32(b[5:]) & MaxUint31
}

// markEnd makes the DATA or HEADERS frame that b begins with end its stream.
func markEnd(b []byte) { b[4] |= FlagEndStream }

// AppendFrame appends a frame.
func AppendFrame(dst []byte, kind, flags byte, stream uint32, payload []byte) []byte {
	return append(appendFrameHeader(dst, len(payload), kind, flags, stream), payload...)
}

// AppendWords appends a frame whose payload is 32-bit words.
func AppendWords(dst []byte, kind byte, stream uint32, words ...uint32) []byte {
	dst = appendFrameHeader(dst, 4*len(words), kind, 0, stream)
	for _, w := range words {
		dst = be.AppendUint32(dst, w)
	}
	return dst
}

// BlockSize is the most bytes that AppendBlock appends.
func BlockSize(block []byte) int { return len(block) + FrameHeaderLen*(1+len(block)/MaxFrame) }

// AppendBlock appends a field block as HEADERS and, if need be, CONTINUATIONs.
func AppendBlock(dst []byte, flags byte, stream uint32, block []byte) []byte {
	kind := byte(FrameHeaders)
	for len(block) > MaxFrame {
		dst = AppendFrame(dst, kind, flags, stream, block[:MaxFrame])
		kind, flags, block = FrameContinuation, 0, block[MaxFrame:]
	}
	return AppendFrame(dst, kind, flags|FlagEndHeaders, stream, block)
}

// AppendSetting appends to the payload of a SETTINGS frame.
func AppendSetting(dst []byte, id uint16, value uint32) []byte {
	return be.AppendUint32(be.AppendUint16(dst, id), value)
}
