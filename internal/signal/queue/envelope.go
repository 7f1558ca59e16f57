package queue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/intake"
)

const (
	signalMember = `,"signal":`
	// An envelope with an id starts so, and goes on with a UUID. Its last digits
	// are the signal's place in its request, so that all can share one envelope.
	// The first signal leaves them as they are, and so a replayed one keeps its id.
	idMember    = `{"id":"`
	idEnd       = len(idMember) + 36
	indexDigits = 6
)

// appendEnvelope appends what goes before each signal of s: nothing, or an
// object that lacks only the signal and its closing brace.
func appendEnvelope(dst []byte, e *config.Envelope, s *Submission) []byte {
	if e == nil {
		return dst
	}
	if len(s.Envelope) > 0 {
		return append(append(append(dst, '{'), s.Envelope...), signalMember...)
	}
	if e.ID {
		dst = append(appendUUID(append(dst, idMember...)), `",`...)
	} else {
		dst = append(dst, '{')
	}
	dst = s.Now.UTC().AppendFormat(append(dst, `"received":"`...), "2006-01-02T15:04:05.000Z")
	dst = s.Client.Unmap().WithZone("").AppendTo(append(dst, `","client":"`...))
	if len(s.Target) > 0 {
		dst = intake.AppendEscaped(append(dst, `","target":"`...), s.Target)
	}
	dst = append(dst, `","headers":{`...)
	for _, name := range e.Headers {
		dst = appendHeader(dst, name, s.Fields)
	}
	return append(append(dst, '}'), signalMember...)
}

// appendUUID appends a random UUID (RFC 9562, section 5.4).
func appendUUID(dst []byte) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2&^(1<<(4*indexDigits)-1)|1<<63)
	dst = hex.AppendEncode(dst, id[:4])
	for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return dst
}

// appendHeader appends a header as a member, if it was sent. Its name is a
// token, which needs no escaping.
func appendHeader(dst []byte, name string, fields wire.Fields) []byte {
	found := false
	for _, f := range fields {
		switch {
		case !wire.EqualFold(f.Name, name):
			continue
		case found && f.Kind == wire.Cookie: // RFC 9113, section 8.2.3
			dst = append(dst, "; "...)
		case found: // RFC 9110, section 5.3
			dst = append(dst, ", "...)
		default:
			if dst[len(dst)-1] != '{' {
				dst = append(dst, ',')
			}
			dst = append(dst, '"')
			for i := range len(name) {
				dst = append(dst, wire.Lower(name[i]))
			}
			dst = append(dst, `":"`...)
		}
		dst, found = intake.AppendEscaped(dst, f.Value), true
	}
	if found {
		dst = append(dst, '"')
	}
	return dst
}

func wrappedLen(envelope, signal []byte) int {
	if len(envelope) == 0 {
		return len(signal)
	}
	return len(envelope) + len(signal) + 1
}

// wrap gives s the bytes of the signal that has this index in its request.
func (s *signal) wrap(envelope, signal []byte, index int) {
	s.start = int32(len(envelope))
	s.data = append(append(s.data, envelope...), signal...)
	if s.start == 0 {
		return
	}
	s.data = append(s.data, '}')
	if index > 0 && len(envelope) > idEnd && bytes.HasPrefix(envelope, []byte(idMember)) {
		hex.Encode(s.data[idEnd-indexDigits:], []byte{byte(index >> 16), byte(index >> 8), byte(index)})
	}
}

// unwrap returns the other members of the envelope, if any, and the signal as it came.
func (s *signal) unwrap() (members, signal []byte) {
	if s.start == 0 {
		return nil, s.data
	}
	return s.data[1 : int(s.start)-len(signalMember)], s.data[s.start : len(s.data)-1]
}
