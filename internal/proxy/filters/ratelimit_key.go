package filters

import (
	"bytes"
	"strings"

	"github.com/gw/gw/internal/proto/wire"
)

// signatureDigits is as much of a JWT's signature as tells tokens apart. It ends
// within ECDSA's first number: anyone can turn the second into another valid one.
const signatureDigits = 40

// clientValue returns a header's value, the same however a client spells its key. It
// is nil for a repeated header, since gw cannot know which one the endpoint verifies.
func clientValue(state *State, fields wire.Fields, name string) []byte {
	var found *wire.Field
	for i := range fields {
		if !wire.SameVariable(fields[i].Name, name) {
			continue
		}
		if found != nil {
			return nil
		}
		found = &fields[i]
	}
	if found == nil {
		return nil
	}
	value := found.Value
	if found.Kind == wire.Authorization {
		// The scheme may have any letter case, and any number of spaces after it.
		value = wire.Trim(value[bytes.IndexByte(value, ' ')+1:])
	}
	start := len(state.text)
	switch {
	case found.Kind == wire.Authorization && wire.HasPrefixFold(found.Value, "basic "):
		state.text = appendBase64Bits(state.text, value, len(value))
	case looksLikeJWT(value):
		header, rest, _ := bytes.Cut(value, dot)
		claims, signature, _ := bytes.Cut(rest, dot)
		state.text = appendBase64Bits(state.text, header, len(header))
		state.text = appendBase64Bits(state.text, claims, len(claims))
		state.text = appendBase64Bits(state.text, signature, signatureDigits)
	default:
		return value
	}
	return state.text[start:]
}

// looksLikeJWT goes by the "e" with which a JSON object starts in base64.
func looksLikeJWT(value []byte) bool {
	return bytes.Count(value, dot) == 2 && value[0] == 'e' && value[bytes.IndexByte(value, '.')+1] == 'e' &&
		len(value)-bytes.LastIndexByte(value, '.') > signatureDigits
}

// base64Values has each digit's value plus one, in both alphabets (RFC 4648, sections 4 and 5).
var base64Values = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(1 + strings.IndexByte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", byte(c)))
	}
	table['-'], table['_'] = table['+'], table['/']
	return table
}()

// appendBase64Bits appends the values of at most limit digits. It leaves out what a
// lenient decoder does: padding, other bytes, and the spare bits of the last digit.
func appendBase64Bits(dst, text []byte, limit int) []byte {
	digits := 0
	for _, c := range text {
		if base64Values[c] != 0 && digits < limit {
			dst = append(dst, base64Values[c]-1)
			digits++
		}
	}
	if spare := digits * 6 % 8; spare > 0 {
		dst[len(dst)-1] >>= spare
	}
	return append(dst, 0xff)
}
