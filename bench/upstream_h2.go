package main

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"

	"golang.org/x/net/http2"
)

const (
	frameHead = 9
	h2Window  = 1 << 24
)

// h2Headers is the HPACK block of every response (RFC 7541, appendix A): status
// 200, then date, content-type and content-length as literals.
var h2Headers = slices.Concat([]byte{0x88}, literal(33, responseDate), literal(31, "application/json"), literal(28, strconv.Itoa(len(responseBody))))

// The head and the trailers of a gRPC response.
var (
	grpcHeaders  = slices.Concat([]byte{0x88}, literal(31, "application/grpc"))
	grpcTrailers = []byte("\x00\x0bgrpc-status\x010")
)

func grpcMessage(content string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(content)))) + content
}

func literal(nameIndex byte, value string) []byte {
	return append([]byte{0x0f, nameIndex - 15, byte(len(value))}, value...)
}

// h2Responder responds to every stream with responseBody once its request has
// ended. It decodes no headers, and takes bodies of up to h2Window bytes.
type h2Responder struct {
	grpc     bool
	body     []byte
	in, out  []byte
	preface  int      // bytes of the client's preface still to skip
	window   int      // what the client lets it send
	consumed uint32   // not yet given back to the client's window
	ended    []uint32 // streams that await their response
}

func newH2Responder(grpc bool) *h2Responder {
	h := &h2Responder{grpc: grpc, body: []byte(responseBody), preface: len("SM\r\n\r\n"), window: 65535}
	if grpc {
		h.body = []byte(grpcMessage(responseBody))
	}
	var settings []byte
	for _, s := range []http2.Setting{{ID: http2.SettingMaxConcurrentStreams, Val: 250}, {ID: http2.SettingInitialWindowSize, Val: h2Window}} {
		settings = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(settings, uint16(s.ID)), s.Val)
	}
	h.frame(http2.FrameSettings, 0, 0, settings)
	h.frame(http2.FrameWindowUpdate, 0, 0, binary.BigEndian.AppendUint32(nil, h2Window))
	return h
}

func (h *h2Responder) frame(kind http2.FrameType, flags http2.Flags, stream uint32, payload []byte) {
	h.out = binary.BigEndian.AppendUint32(h.out, uint32(len(payload))<<8|uint32(kind))
	h.out = binary.BigEndian.AppendUint32(append(h.out, byte(flags)), stream)
	h.out = append(h.out, payload...)
}

func (h *h2Responder) take(p []byte) {
	skip := min(h.preface, len(p))
	h.preface -= skip
	h.in = append(h.in, p[skip:]...)
	for p = h.in; len(p) >= frameHead; {
		end := frameHead + int(binary.BigEndian.Uint32(p)>>8)
		if len(p) < end {
			break
		}
		kind, flags, stream, payload := http2.FrameType(p[3]), http2.Flags(p[4]), binary.BigEndian.Uint32(p[5:]), p[frameHead:end]
		p = p[end:]
		switch {
		case kind == http2.FrameData || kind == http2.FrameHeaders:
			if kind == http2.FrameData {
				h.consumed += uint32(len(payload))
			}
			if flags.Has(http2.FlagDataEndStream) {
				h.ended = append(h.ended, stream)
			}
		case kind == http2.FrameRSTStream:
			h.ended = slices.DeleteFunc(h.ended, func(id uint32) bool { return id == stream })
		case kind == http2.FrameSettings && !flags.Has(http2.FlagSettingsAck):
			h.frame(kind, http2.FlagSettingsAck, 0, nil)
		case kind == http2.FramePing && !flags.Has(http2.FlagPingAck):
			h.frame(kind, http2.FlagPingAck, 0, payload)
		case kind == http2.FrameWindowUpdate && stream == 0 && len(payload) == 4:
			h.window += int(binary.BigEndian.Uint32(payload))
		}
	}
	h.in = append(h.in[:0], p...)
}

// flush sends, in one write, every response that the client's window has room for.
func (h *h2Responder) flush(w io.Writer) error {
	n := min(len(h.ended), h.window/len(h.body))
	for _, stream := range h.ended[:n] {
		if h.grpc {
			h.frame(http2.FrameHeaders, http2.FlagHeadersEndHeaders, stream, grpcHeaders)
			h.frame(http2.FrameData, 0, stream, h.body)
			h.frame(http2.FrameHeaders, http2.FlagHeadersEndHeaders|http2.FlagHeadersEndStream, stream, grpcTrailers)
			continue
		}
		h.frame(http2.FrameHeaders, http2.FlagHeadersEndHeaders, stream, h2Headers)
		h.frame(http2.FrameData, http2.FlagDataEndStream, stream, h.body)
	}
	h.ended = slices.Delete(h.ended, 0, n)
	h.window -= n * len(h.body)
	if h.consumed > h2Window/2 {
		h.frame(http2.FrameWindowUpdate, 0, 0, binary.BigEndian.AppendUint32(nil, h.consumed))
		h.consumed = 0
	}
	if len(h.out) == 0 {
		return nil
	}
	_, err := w.Write(h.out)
	h.out = h.out[:0]
	return err
}
