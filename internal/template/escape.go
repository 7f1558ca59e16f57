package template

import "strings"

// escapes says which bytes are written as %XX.
type escapes [256]bool

func escaping(marks string) (set escapes) {
	for c := range set {
		set[c] = strings.IndexByte(marks, byte(c)) >= 0
	}
	return set
}

var (
	// All but the unreserved characters (RFC 3986, section 2.3).
	inPlainText = func() (set escapes) {
		for c := range set {
			set[c] = byte(c|0x20)-'a' >= 26 && byte(c)-'0' >= 10 && strings.IndexByte("-._~", byte(c)) < 0
		}
		return set
	}()
	pathInPath   = escaping("#")
	pathInQuery  = escaping("#&=+;")
	queryInPath  = escaping(`#?/\;`)
	queryInQuery = escaping("#")
	inCookie     = escaping(";")
)

// Append appends the part's value to dst, so that it stays one value in its
// place. Text from the client's path or query keeps its escapes as they came.
func (p *Part) Append(dst, value []byte) []byte {
	const hex = "0123456789ABCDEF"
	set := &inPlainText
	switch fromPath := p.Kind == Path || p.Kind == Group; {
	case p.Place == InCookie:
		set = &inCookie
	case p.Place == InHeader, p.Place == InOrigin:
		return append(dst, value...)
	case fromPath && p.Place == InPath:
		set = &pathInPath
	case fromPath:
		set = &pathInQuery
	case p.Kind == Query && p.Place == InPath:
		set = &queryInPath
	case p.Kind == Query:
		set = &queryInQuery
	}
	for _, c := range value {
		if set[c] {
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
