package queue

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/signal/sink"
)

const (
	signalMember = `,"signal":`
	// An envelope with an id starts so, and goes on with a UUID. Its last digits
	// are the signal's place in its request, so that all can share one envelope.
	// The first signal leaves them as they are, and so a replayed one keeps its id.
	idMember    = `{"id":"`
	idStart     = len(idMember) - 1 // its quote
	idEnd       = len(idMember) + sink.UUIDLength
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
	dst = append(appendHeaders(dst, e.Headers, s.Fields), '}')
	if len(s.Wrapper) > 0 {
		dst = append(append(dst, `,"wrapper":`...), s.Wrapper...)
	}
	return append(dst, signalMember...)
}

// appendUUID appends a random UUID (RFC 9562, section 5.4).
func appendUUID(dst []byte) []byte {
	return sink.AppendUUID(dst, rand.Uint64()&^0xf000|0x4000, rand.Uint64()>>2&^(1<<(4*indexDigits)-1)|1<<63)
}

// appendHeaders appends a member for each header that a pattern names, in the order of the patterns.
func appendHeaders(dst []byte, patterns []string, fields wire.Fields) []byte {
	for p, pattern := range patterns {
		for i := range fields {
			name := fields[i].Name
			if !namesHeader(pattern, name) {
				continue
			}
			_, repeated := fields[:i].Named(name)
			if !repeated && !slices.ContainsFunc(patterns[:p], func(earlier string) bool { return namesHeader(earlier, name) }) {
				dst = appendHeader(dst, name, fields[i:])
			}
		}
	}
	return dst
}

// namesHeader takes a name, or the start of names and a star.
func namesHeader(pattern string, name []byte) bool {
	start, star := strings.CutSuffix(pattern, "*")
	if star && len(name) > len(start) {
		name = name[:len(start)]
	}
	return wire.EqualFold(name, start)
}

// appendHeader appends the first field as a member, with the values of all that
// have its name. That is a token, which needs no escaping.
func appendHeader(dst, name []byte, fields wire.Fields) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	dst = append(dst, '"')
	for _, c := range name {
		dst = append(dst, wire.Lower(c))
	}
	dst = intake.AppendEscaped(append(dst, `":"`...), fields[0].Value)
	separator := ", " // RFC 9110, section 5.3
	if fields[0].Kind == wire.Cookie {
		separator = "; " // RFC 9113, section 8.2.3
	}
	for _, f := range fields[1:] {
		if wire.EqualFold(f.Name, name) {
			dst = intake.AppendEscaped(append(dst, separator...), f.Value)
		}
	}
	return append(dst, '"')
}

// envelopeID returns the JSON string that is an envelope's id, or nil.
func envelopeID(envelope []byte) []byte {
	if !bytes.HasPrefix(envelope, []byte(idMember)) {
		return nil
	}
	return intake.StringAt(envelope, idStart)
}

// wrappedLen returns the room that wrap needs, or a little more.
func wrappedLen(envelope, senderID, signal []byte) int {
	size := len(senderID) + len(signal)
	if len(envelope) == 0 {
		return size
	}
	if len(senderID) > 0 {
		size += intake.MaxEscapedLen(senderID)
	}
	return size + len(envelope) + 1
}

// wrap gives s the bytes of the signal that has this index in its request.
// A sender's id takes the place of the one in the envelope.
func (s *signal) wrap(envelope, senderID, signal []byte, index int) {
	switch id := envelopeID(envelope); {
	case id != nil && len(senderID) > 0:
		s.data = intake.AppendEscaped(append(s.data, idMember...), senderID)
		s.data = append(append(s.data, '"'), envelope[idStart+len(id):]...)
	case idStart+len(id) == idEnd+1 && index > 0:
		s.data = append(s.data, envelope...)
		hex.Encode(s.data[idEnd-indexDigits:], []byte{byte(index >> 16), byte(index >> 8), byte(index)})
	default:
		s.data = append(s.data, envelope...)
	}
	s.start = int32(len(s.data))
	s.data = append(s.data, signal...)
	if s.start > 0 {
		s.data = append(s.data, '}')
	}
	s.data, s.idLen = append(s.data, senderID...)[:len(s.data)], uint16(len(senderID))
}

// unwrap returns the other members of the envelope, if any, and the signal as it came.
func (s *signal) unwrap() (members, signal []byte) {
	if s.start == 0 {
		return nil, s.data
	}
	return s.data[1 : int(s.start)-len(signalMember)], s.data[s.start : len(s.data)-1]
}
