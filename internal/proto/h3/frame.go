// Package h3 reads and writes the frames of HTTP/3 (RFC 9114), for a server. It does no I/O.
// Field blocks, and the rules for fields, are those of package h2.
package h3

import "github.com/quic-go/quic-go/quicvarint"

// Code is an error code of RFC 9114, section 8.1, or of RFC 9204, section 6.
type Code uint64

// The codes that gw sends.
const (
	CodeNone            Code = 0x100
	CodeInternal        Code = 0x102
	CodeStreamCreation  Code = 0x103
	CodeClosedCritical  Code = 0x104
	CodeFrameUnexpected Code = 0x105
	CodeFrame           Code = 0x106
	CodeExcessiveLoad   Code = 0x107
	CodeID              Code = 0x108
	CodeSettings        Code = 0x109
	CodeMissingSettings Code = 0x10a
	CodeRejected        Code = 0x10b
	CodeCancelled       Code = 0x10c
	CodeIncomplete      Code = 0x10d
	CodeMessage         Code = 0x10e
	CodeVersionFallback Code = 0x110
	CodeDecompression   Code = 0x200
)

// Violation is a breach of the protocol that ends the connection.
type Violation struct {
	Code Code
	What string // that the client sent; it quotes nothing
}

func (v *Violation) Error() string { return v.What }

// The violations.
var (
	ErrStreamType      = &Violation{CodeStreamCreation, "a push stream, or a second stream of one type"}
	ErrClosedCritical  = &Violation{CodeClosedCritical, "the end of a control or QPACK stream"}
	ErrFrameUnexpected = &Violation{CodeFrameUnexpected, "an HTTP/3 frame out of place"}
	ErrFrame           = &Violation{CodeFrame, "an HTTP/3 frame that is cut short or malformed"}
	ErrSettings        = &Violation{CodeSettings, "a setting that is repeated or belongs to HTTP/2"}
	ErrSettingsSize    = &Violation{CodeExcessiveLoad, "far too many settings"}
	ErrResetFlood      = &Violation{CodeExcessiveLoad, "too many resets, or streams that gw had to reset"}
	ErrUnread          = &Violation{CodeExcessiveLoad, "more small frames than there is memory for"}
	ErrMissingSettings = &Violation{CodeMissingSettings, "a control stream that does not begin with SETTINGS"}
	ErrPush            = &Violation{CodeID, "CANCEL_PUSH, though gw pushes nothing"}
	ErrQPACK           = &Violation{CodeDecompression, "a field block that is not valid QPACK"}
)

// The types of frames (RFC 9114, section 7.2).
const (
	FrameData       = 0x0
	FrameHeaders    = 0x1
	frameCancelPush = 0x3
	frameSettings   = 0x4
	frameGoAway     = 0x7
	frameMaxPushID  = 0xd
)

// The types of unidirectional streams (RFC 9114, section 6.2, and RFC 9204, section 4.2).
const (
	StreamControl = 0x0
	StreamPush    = 0x1
	StreamEncoder = 0x2
	StreamDecoder = 0x3
)

const (
	// MaxFrameHeader is the most bytes before a frame's payload.
	MaxFrameHeader = 16
	// LastStream is the highest id of a request's stream.
	LastStream = 1<<62 - 4

	settingMaxFieldSection = 0x6
)

// unknownFrame reports whether a frame is to be skipped. Those that only HTTP/2 has are not (section 7.2.8).
func unknownFrame(kind uint64) bool { return kind > 0x9 && kind != frameMaxPushID }

// AppendFrameHeader appends what comes before a payload of that size.
func AppendFrameHeader(dst []byte, kind uint64, size int) []byte {
	return quicvarint.Append(quicvarint.Append(dst, kind), uint64(size))
}

// AppendControlStart appends the beginning of the server's control stream.
func AppendControlStart(dst []byte, maxHead int) []byte {
	dst = AppendFrameHeader(append(dst, StreamControl), frameSettings, 1+quicvarint.Len(uint64(maxHead)))
	return quicvarint.Append(append(dst, settingMaxFieldSection), uint64(maxHead))
}

// AppendGoAway appends the frame that refuses the requests from that stream on.
func AppendGoAway(dst []byte, stream uint64) []byte {
	return quicvarint.Append(AppendFrameHeader(dst, frameGoAway, quicvarint.Len(stream)), stream)
}

// frames cuts a stream, which comes in any pieces, into frames.
type frames struct {
	kind    uint64
	left    uint64 // of the payload
	header  [MaxFrameHeader]byte
	partial int // the bytes of an unfinished header
}

// cut takes the next bytes of one frame off p, which is not empty. They may be only of its header.
// With began, kind is that of a new frame, whose size is left and the payload together.
func (f *frames) cut(p []byte) (payload, rest []byte, began bool) {
	if f.left == 0 {
		have := f.header[:f.partial+copy(f.header[f.partial:], p)]
		kind, kindLen, err := quicvarint.Parse(have)
		var size uint64
		var sizeLen int
		if err == nil {
			size, sizeLen, err = quicvarint.Parse(have[kindLen:])
		}
		if err != nil {
			f.partial = len(have)
			return nil, nil, false
		}
		p = p[kindLen+sizeLen-f.partial:]
		f.kind, f.left, f.partial, began = kind, size, 0, true
	}
	n := min(f.left, uint64(len(p)))
	f.left -= n
	return p[:n], p[n:], began
}

// between reports whether no frame is unfinished.
func (f *frames) between() bool { return f.left == 0 && f.partial == 0 }
