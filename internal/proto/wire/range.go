package wire

import (
	"bytes"
	"math"
	"strconv"
)

// ParseRange reads one range of bytes (RFC 9110, section 14.1.2). Several, or an invalid one, get the whole.
// status is 200, 206 or 416.
func ParseRange(value []byte, size int64) (status int, offset, length int64) {
	const unit = "bytes="
	if !HasPrefixFold(value, unit) || size == 0 {
		return 200, 0, size
	}
	from, to, hasDash := bytes.Cut(Trim(value[len(unit):]), []byte("-"))
	first, hasFirst := parsePosition(from)
	last, hasLast := parsePosition(to)
	switch {
	case hasDash && len(from) == 0 && hasLast:
		first, last = max(size-last, 0), size-1
	case hasDash && hasFirst && len(to) == 0:
		last = size - 1
	case !hasFirst || !hasLast || last < first:
		return 200, 0, size
	}
	if first >= size {
		return 416, 0, 0
	}
	return 206, first, min(last, size-1) - first + 1
}

// parsePosition takes a number of any length: some clients end a range at the largest that they have.
func parsePosition(digits []byte) (n int64, ok bool) {
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = min(n, math.MaxInt64/10-1)*10 + int64(digit-'0')
	}
	return n, len(digits) > 0
}

// AppendContentRange appends the Content-Range of what ParseRange has returned.
func AppendContentRange(dst []byte, offset, length, size int64) []byte {
	dst = append(dst, "bytes "...)
	if length == 0 {
		dst = append(dst, '*')
	} else {
		dst = strconv.AppendInt(dst, offset, 10)
		dst = strconv.AppendInt(append(dst, '-'), offset+length-1, 10)
	}
	return strconv.AppendInt(append(dst, '/'), size, 10)
}
