package intake

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Unquote returns the characters of a valid JSON string, and any other value as it is.
// It allocates only for a string with an escape.
func Unquote(value []byte) []byte {
	text := inside(value)
	if len(text) == len(value) || bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for len(text) > 0 {
		var r rune
		r, text = cutRune(text)
		plain = utf8.AppendRune(plain, r)
	}
	return plain
}

// HasText reports whether Unquote would return want. It allocates nothing.
func HasText(value []byte, want string) bool {
	text := inside(value)
	if len(text) == len(value) || bytes.IndexByte(text, '\\') < 0 {
		return string(text) == want
	}
	for _, wanted := range want {
		if len(text) == 0 {
			return false
		}
		var r rune
		if r, text = cutRune(text); r != wanted {
			return false
		}
	}
	return len(text) == 0
}

// inside takes the quotes off a string.
func inside(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return value
	}
	return value[1 : len(value)-1]
}

// cutRune takes a character or an escape off the inside of a string (RFC 8259, section 7).
// Half of a surrogate pair is U+FFFD.
func cutRune(text []byte) (rune, []byte) {
	if text[0] != '\\' || len(text) < 2 {
		r, size := utf8.DecodeRune(text)
		return r, text[size:]
	}
	if i := strings.IndexByte("bfnrt", text[1]); i >= 0 {
		return rune("\b\f\n\r\t"[i]), text[2:]
	}
	first, ok := codeUnit(text)
	switch {
	case !ok:
		return rune(text[1]), text[2:]
	case !utf16.IsSurrogate(first):
		return first, text[codeUnitSize:]
	}
	second, _ := codeUnit(text[codeUnitSize:])
	if r := utf16.DecodeRune(first, second); r != utf8.RuneError {
		return r, text[2*codeUnitSize:]
	}
	return utf8.RuneError, text[codeUnitSize:]
}

const codeUnitSize = len(`\u0000`)

func codeUnit(text []byte) (rune, bool) {
	if len(text) < codeUnitSize || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var unit [2]byte
	_, err := hex.Decode(unit[:], text[2:codeUnitSize])
	return rune(unit[0])<<8 | rune(unit[1]), err == nil
}
