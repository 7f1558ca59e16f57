package router

// Servers unwrap the name and value of a parameter or cookie in many ways. One rule
// stands for all: a guard compares what is left when every escape is decoded, and
// every quote, bracket and space is gone.

// equalUnescaped reports whether text, in a form's encoding, is want.
func equalUnescaped(text []byte, want string) bool {
	i, j := 0, 0
	for ; i < len(text) && j < len(want); i, j = i+1, j+1 {
		c := text[i]
		if b, ok := escapeAt(text, i); ok {
			c, i = b, i+2
		} else if c == '+' {
			c = ' '
		}
		if c != want[j] {
			return false
		}
	}
	return i == len(text) && j == len(want)
}

// nextDecoded returns the first byte of text with every escape decoded: %64 at any
// depth, IIS's %u0064, and the \144 of Python's cookies. It returns 0 at the end,
// which is also where a C string ends.
func nextDecoded(text []byte) (c byte, rest []byte) {
	if len(text) == 0 {
		return 0, nil
	}
	c, rest = text[0], text[1:]
	for {
		switch {
		case c == '%' && len(rest) >= 2 && unhex(rest[0])|unhex(rest[1]) < 16:
			c, rest = unhex(rest[0])<<4|unhex(rest[1]), rest[2:]
		case c == '%' && len(rest) >= 5 && rest[0]|0x20 == 'u' && string(rest[1:3]) == "00":
			rest = rest[3:]
		case c == '\\' && len(rest) >= 3 && (rest[0]-'0')|(rest[1]-'0')|(rest[2]-'0') < 8:
			c, rest = (rest[0]-'0')<<6|(rest[1]-'0')<<3|(rest[2]-'0'), rest[3:]
		default:
			return c, rest
		}
	}
}

// wrappers has the bytes that some server takes off a name or value. A form's "+" is a space.
var wrappers = newByteSet(func(c byte) bool {
	return c != 0 && c <= ' ' || c == '+' || c == '"' || c == '\'' || c == '[' || c == ']' || c == '\\'
})

// nextUnwrapped is nextDecoded without those bytes.
func nextUnwrapped(text []byte) (c byte, rest []byte) {
	c, rest = nextDecoded(text)
	for wrappers[c] {
		c, rest = nextDecoded(rest)
	}
	return c, rest
}

func sameUnwrapped(a, b []byte) bool {
	for {
		var c, d byte
		c, a = nextUnwrapped(a)
		d, b = nextUnwrapped(b)
		if c != d || c == 0 {
			return c == d
		}
	}
}

// folded gives all marks one value, and each letter its lower case.
var folded = func() (table [256]byte) {
	for c := range table {
		table[c] = '-'
		if lower := byte(c) | 0x20; lower-'a' < 26 || byte(c)-'0' < 10 {
			table[c] = lower
		}
	}
	return table
}()

// mayMean reports whether some server takes the name of a parameter or cookie for
// want. ASP.NET ignores letter case, PHP reads "." as "_", and many read a[] or [a] as a.
func mayMean(name []byte, want string) bool {
	for !startsAs(name, want) {
		c, rest := nextDecoded(name)
		if !wrappers[c] {
			return false
		}
		name = rest
	}
	return true
}

func startsAs(name []byte, want string) bool {
	c, rest := nextDecoded(name)
	for j := range len(want) {
		if c == 0 || folded[c] != folded[want[j]] {
			return false
		}
		c, rest = nextDecoded(rest)
	}
	return c == 0 || wrappers[c]
}
