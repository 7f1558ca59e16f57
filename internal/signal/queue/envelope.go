package queue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"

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
	dst = append(appendHeaders(dst, e.Headers, s.Fields), '}')
	if len(s.Wrapper) > 0 {
		dst = append(append(dst, `,"wrapper":`...), s.Wrapper...)
	}
	return append(dst, signalMember...)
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
