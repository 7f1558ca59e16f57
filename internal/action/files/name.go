package files

import (
	"bytes"
	"net/url"
)

// Name decodes the path of a target, and reports whether it may name a file.
// No segment may start with a dot, which also rules out "..".
func Name(target []byte) (name []byte, ok bool) {
	name, _, _ = bytes.Cut(target, []byte("?"))
	// A route's path matches whatever the number of slashes. Escaped ones are not joined.
	for bytes.Contains(name, []byte("//")) {
		name = bytes.ReplaceAll(name, []byte("//"), []byte("/"))
	}
	if bytes.IndexByte(name, '%') >= 0 {
		decoded, err := url.PathUnescape(string(name))
		if err != nil {
			return nil, false
		}
		name = []byte(decoded)
	}
	if !bytes.HasPrefix(name, []byte("/")) || bytes.Contains(name, []byte("//")) || bytes.ContainsAny(name, "\x00\\") {
		return nil, false
	}
	for segment := range bytes.SplitSeq(name, []byte("/")) {
		if bytes.HasPrefix(segment, []byte(".")) && string(segment) != ".well-known" {
			return nil, false
		}
	}
	return name, true
}
