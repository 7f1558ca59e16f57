package intake

import "unicode/utf8"

// AppendEscaped appends text as the inside of a JSON string, without the
// quotes. Bytes that are not UTF-8 become U+FFFD; all others survive exactly.
func AppendEscaped(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	for i := 0; ; {
		end := skipPlain(text, i)
		dst = append(dst, text[i:end]...)
		if end == len(text) {
			return dst
		}
		r, size := utf8.DecodeRune(text[end:])
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
		i = end + size
	}
}

// MaxEscapedLen returns at least as many bytes as AppendEscaped appends.
func MaxEscapedLen(text []byte) int {
	return len(text) + (len(`\u0000`)-1)*(len(text)-skipPlain(text, 0))
}
