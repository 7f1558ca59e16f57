package intake

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf8"
)

// The scanners follow RFC 8259. Each takes the offset of a value's first byte
// and returns the offset past its last, or else the offset of the fault and
// what was expected there.

var wantShallow = "at most " + strconv.Itoa(MaxDepth) + " levels of nesting"

// scanObject keeps its stack in bits, so that depth costs no goroutine stack.
func scanObject(b []byte, i int) (end int, want string) {
	var objects [MaxDepth/64 + 1]uint64 // bit d: level d is an object, not an array
	depth := uint(0)
	inObject := false
	for {
		if inObject {
			if at(b, i) != '"' {
				return i, "a name in double quotes"
			}
			if i, want = scanString(b, i); want != "" {
				return i, want
			}
			if i = skipSpace(b, i); at(b, i) != ':' {
				return i, "':'"
			}
			i = skipSpace(b, i+1)
		}

		switch c := at(b, i); c {
		case '"':
			i, want = scanString(b, i)
		case '{', '[':
			if depth == MaxDepth {
				return i, wantShallow
			}
			i = skipSpace(b, i+1)
			if at(b, i) == c+2 { // '}' and ']' are each two past their opener
				i++
				break
			}
			depth++
			objects[depth/64] &^= 1 << (depth % 64)
			if inObject = c == '{'; inObject {
				objects[depth/64] |= 1 << (depth % 64)
			}
			continue
		case 't':
			i, want = scanWord(b, i, "true")
		case 'f':
			i, want = scanWord(b, i, "false")
		case 'n':
			i, want = scanWord(b, i, "null")
		default:
			i, want = scanNumber(b, i)
		}
		if want != "" {
			return i, want
		}

		// A value has ended: close every level that ends with it.
		for {
			if depth == 0 {
				return i, ""
			}
			i = skipSpace(b, i)
			c := at(b, i)
			if c == ',' {
				i = skipSpace(b, i+1)
				break
			}
			if inObject && c != '}' {
				return i, "',' or '}'"
			}
			if !inObject && c != ']' {
				return i, "',' or ']'"
			}
			i++
			depth--
			inObject = objects[depth/64]&(1<<(depth%64)) != 0
		}
	}
}

func scanString(b []byte, i int) (end int, want string) {
	for i++; ; {
		for ; i+8 <= len(b); i += 8 { // skipPlain's loop, since most strings are shorter than a call is worth
			if marks := markSpecial(binary.LittleEndian.Uint64(b[i : i+8])); marks != 0 {
				i += bits.TrailingZeros64(marks) / 8
				break
			}
		}
		switch c := at(b, i); {
		case c == '"':
			return i + 1, ""
		case c == '\\':
			if i, want = scanEscape(b, i); want != "" {
				return i, want
			}
		case c < ' ':
			return i, `'"' or text with its control characters escaped`
		case c < utf8.RuneSelf: // one of the last few bytes of b
			i++
		default:
			r, size := utf8.DecodeRune(b[i:])
			if r == utf8.RuneError && size == 1 {
				return i, "UTF-8"
			}
			i += size
		}
	}
}

// skipPlain passes ASCII that stands for itself in a string, eight bytes at a time.
func skipPlain(b []byte, i int) int {
	for ; i+8 <= len(b); i += 8 {
		if marks := markSpecial(binary.LittleEndian.Uint64(b[i : i+8])); marks != 0 {
			return i + bits.TrailingZeros64(marks)/8
		}
	}
	for i < len(b) && b[i] >= ' ' && b[i] < utf8.RuneSelf && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}

// markSpecial takes eight bytes of a string, and sets the high bit of the first that is not ASCII
// standing for itself. A subtraction borrows only past a byte that matches, so the lowest mark is exact.
func markSpecial(w uint64) (marks uint64) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	return (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highs
}

func scanEscape(b []byte, i int) (end int, want string) {
	switch at(b, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2, ""
	case 'u':
		for j := i + 2; j < i+6; j++ {
			if c := at(b, j); c-'0' > 9 && (c|0x20)-'a' > 5 {
				return j, `four hex digits after \u`
			}
		}
		return i + 6, ""
	}
	return i + 1, `one of "\/bfnrtu after a backslash`
}

func scanNumber(b []byte, i int) (end int, want string) {
	if at(b, i) == '-' {
		i++
	} else if at(b, i)-'0' > 9 {
		return i, "a value"
	}
	if at(b, i) == '0' {
		i++
	} else if i, want = scanDigits(b, i); want != "" {
		return i, want
	}
	if at(b, i) == '.' {
		if i, want = scanDigits(b, i+1); want != "" {
			return i, want
		}
	}
	if at(b, i)|0x20 != 'e' {
		return i, ""
	}
	if i++; at(b, i) == '+' || at(b, i) == '-' {
		i++
	}
	return scanDigits(b, i)
}

func scanDigits(b []byte, i int) (end int, want string) {
	for end = i; at(b, end)-'0' <= 9; {
		end++
	}
	if end == i {
		return i, "a digit"
	}
	return end, ""
}

func scanWord(b []byte, i int, word string) (end int, want string) {
	if !hasAt(b, i, word) {
		return i, "a value"
	}
	return i + len(word), ""
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\r' || b[i] == '\t') {
		i++
	}
	return i
}

// at is b[i], or past the end 0, which is valid nowhere in JSON.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func hasAt(b []byte, i int, s string) bool {
	return len(b)-i >= len(s) && string(b[i:i+len(s)]) == s
}
