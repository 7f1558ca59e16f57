package h2

import "strconv"

// Code is an error code of RFC 9113, section 7.
type Code uint32

// The codes that gw sends or acts on.
const (
	CodeNone          Code = 0
	CodeProtocol      Code = 1
	CodeInternal      Code = 2
	CodeFlowControl   Code = 3
	CodeStreamClosed  Code = 5
	CodeFrameSize     Code = 6
	CodeRefused       Code = 7
	CodeCancel        Code = 8
	CodeCompression   Code = 9
	CodeCalm          Code = 11
	CodeHTTP1Required Code = 13
)

var codeNames = [...]string{
	"NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT",
	"STREAM_CLOSED", "FRAME_SIZE_ERROR", "REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR",
	"CONNECT_ERROR", "ENHANCE_YOUR_CALM", "INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED",
}

func (c Code) String() string {
	if c < Code(len(codeNames)) {
		return codeNames[c]
	}
	return "code " + strconv.FormatUint(uint64(c), 10)
}

// ResetError is the error code of the peer's RST_STREAM.
type ResetError Code

func (e ResetError) Error() string { return "the stream was reset: " + Code(e).String() }

// Violation is a breach of the protocol by the peer, with the code that tells it so.
type Violation struct {
	Code Code
	What string // that the peer sent; it quotes nothing
}

func (v *Violation) Error() string { return v.What }

// Violations that end the connection.
var (
	ErrPreface      = &Violation{CodeProtocol, "no HTTP/2 preface"}
	ErrHTTP1        = &Violation{CodeProtocol, "HTTP/1.1, not HTTP/2"}
	ErrTLS          = &Violation{CodeProtocol, "TLS, not plain HTTP/2"}
	errCircular     = &Violation{CodeProtocol, "a stream that depends on itself"}
	ErrFrameSize    = &Violation{CodeFrameSize, "an HTTP/2 frame of a wrong size"}
	ErrFrameStream  = &Violation{CodeProtocol, "an HTTP/2 frame on a wrong stream"}
	ErrPadding      = &Violation{CodeProtocol, "more padding than its frame holds"}
	ErrPush         = &Violation{CodeProtocol, "a PUSH_PROMISE, though push is off"}
	ErrContinuation = &Violation{CodeProtocol, "a field block with its frames out of order"}
	ErrSetting      = &Violation{CodeProtocol, "a setting that is out of range"}
	ErrHPACK        = &Violation{CodeCompression, "a field block that is not valid HPACK"}
	ErrEndlessBlock = &Violation{CodeCalm, "a head or trailers far over the size limit"}
)

// Violations that end the stream, or the connection, whose window they concern.
var (
	ErrStreamClosed = &Violation{CodeStreamClosed, "a frame on a stream that it had ended"}
	errStreamLimit  = &Violation{CodeRefused, "more streams than gw takes"}
	ErrIncrement    = &Violation{CodeProtocol, "a WINDOW_UPDATE of 0"}
	ErrWindow       = &Violation{CodeFlowControl, "a flow-control window that is too large"}
	ErrOverrun      = &Violation{CodeFlowControl, "more data than its flow-control window allows"}
)

// Violations that make a message malformed, and end its stream (RFC 9113, section 8.1.1).
var (
	ErrTrailerSize   = &Violation{CodeCalm, "trailers over the size limit"}
	ErrName          = &Violation{CodeProtocol, "an invalid field name"}
	ErrValue         = &Violation{CodeProtocol, "an invalid field value"}
	ErrHopByHop      = &Violation{CodeProtocol, "a connection-specific field over HTTP/2"}
	ErrPseudo        = &Violation{CodeProtocol, "an unknown, missing, repeated or misplaced pseudo-header"}
	ErrContentLength = &Violation{CodeProtocol, "an invalid content-length"}
	ErrLength        = &Violation{CodeProtocol, "a body that disagrees with its declared length"}
	ErrOrder         = &Violation{CodeProtocol, "the parts of a message out of order"}
)
