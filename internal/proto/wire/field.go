package wire

import "bytes"

// Field is one header or trailer line. Its bytes are borrowed.
type Field struct {
	Name, Value []byte
	Kind        Kind
}

// NewField makes a field that owns its bytes.
func NewField(name, value string) Field {
	n := []byte(name)
	return Field{Name: n, Value: []byte(value), Kind: KindOf(n)}
}

// With returns the field with another value.
func (f Field) With(value []byte) Field {
	f.Value = value
	return f
}

// Fields are header or trailer lines in the order they came.
type Fields []Field

// Get returns the value of the first field of a kind, and whether there is one.
func (fs Fields) Get(kind Kind) ([]byte, bool) {
	for i := range fs {
		if fs[i].Kind == kind {
			return fs[i].Value, true
		}
	}
	return nil, false
}

// Has reports whether there is a field of a kind.
func (fs Fields) Has(kind Kind) bool {
	_, ok := fs.Get(kind)
	return ok
}

// Named returns the value of the first field of a name, in any letter case,
// and whether there is one.
func (fs Fields) Named(name []byte) ([]byte, bool) {
	for i := range fs {
		if EqualFold(fs[i].Name, name) {
			return fs[i].Value, true
		}
	}
	return nil, false
}

// Without removes the fields of a kind, in place.
func (fs Fields) Without(kind Kind) Fields {
	kept := fs[:0] // slices.DeleteFunc measured one allocation here
	for i := range fs {
		if fs[i].Kind != kind {
			kept = append(kept, fs[i])
		}
	}
	return kept
}

// WithoutName removes the fields of a name, in place.
func (fs Fields) WithoutName(name []byte) Fields {
	kept := fs[:0]
	for i := range fs {
		if !EqualFold(fs[i].Name, name) {
			kept = append(kept, fs[i])
		}
	}
	return kept
}

// Cookie returns the value of a request's cookie, or nil.
func (fs Fields) Cookie(name []byte) []byte {
	for i := range fs {
		if fs[i].Kind != Cookie {
			continue
		}
		for rest := fs[i].Value; len(rest) > 0; {
			var pair []byte
			pair, rest, _ = bytes.Cut(rest, []byte(";"))
			if n, v, _ := bytes.Cut(Trim(pair), []byte("=")); bytes.Equal(n, name) {
				return v
			}
		}
	}
	return nil
}

// TextBytes returns the size of the names and values.
func (fs Fields) TextBytes() (n int) {
	for i := range fs {
		n += len(fs[i].Name) + len(fs[i].Value)
	}
	return n
}

// Trim removes the spaces and tabs around a value.
func Trim(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t') {
		b = b[1:]
	}
	for n := len(b); n > 0 && (b[n-1] == ' ' || b[n-1] == '\t'); n-- {
		b = b[:n-1]
	}
	return b
}

// CutItem splits the first item off a comma-separated list.
func CutItem(list []byte) (item, rest []byte) {
	item, rest, _ = bytes.Cut(list, []byte(","))
	return Trim(item), rest
}

// Lower is the ASCII lower case of c.
func Lower(c byte) byte {
	if c-'A' < 26 {
		return c + 'a' - 'A'
	}
	return c
}

// EqualFold compares in ASCII only: bytes.EqualFold takes the Kelvin sign for a K.
func EqualFold[T string | []byte](a []byte, b T) bool {
	if len(a) != len(b) {
		return false
	}
	for i, c := range a {
		if c != b[i] && Lower(c) != Lower(b[i]) {
			return false
		}
	}
	return true
}

// HasPrefixFold reports whether b starts with prefix, in any letter case.
func HasPrefixFold(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && EqualFold(b[:len(prefix)], prefix)
}

var tokenByte = func() (table [256]bool) {
	for c := range table {
		table[c] = Lower(byte(c))-'a' < 26 || byte(c)-'0' < 10
	}
	for _, c := range "!#$%&'*+-.^_`|~" {
		table[c] = true
	}
	return table
}()

// ValidName reports whether b is a token (RFC 9110, section 5.6.2).
func ValidName(b []byte) bool {
	for _, c := range b {
		if !tokenByte[c] {
			return false
		}
	}
	return len(b) > 0
}

// ValidValue reports whether b has no control byte but tab, so that it cannot
// break a line (RFC 9110, section 5.5).
func ValidValue(b []byte) bool {
	for _, c := range b {
		if c < ' ' && c != '\t' || c == 0x7f {
			return false
		}
	}
	return true
}

// ParseLength reads a Content-Length: digits only (RFC 9110, section 8.6).
func ParseLength(b []byte) (n int64, ok bool) {
	for _, c := range b {
		if c-'0' > 9 || n >= 1<<59 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(b) > 0
}
