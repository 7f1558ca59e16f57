package wire

import (
	"bytes"
	"iter"
)

// nameByte leaves out what RFC 3986, section 3.2.2, allows and no DNS name has:
// an endpoint may split a host at a comma, or decode an escape.
var nameByte = func() (table [256]bool) {
	for c := range table {
		table[c] = Lower(byte(c))-'a' < 26 || byte(c)-'0' < 10 || c == '-' || c == '.' || c == '_' || c == '~'
	}
	return table
}()

// PlainHost reports whether host is a name or an address in brackets, and
// perhaps a port. An endpoint might find another name than gw in anything else.
func PlainHost(host []byte) bool {
	i := 0
	if len(host) > 0 && host[0] == '[' {
		i++
		for i < len(host) && (nameByte[host[i]] || host[i] == ':' || host[i] == '%') {
			i++
		}
		if i == 1 || i == len(host) || host[i] != ']' {
			return false
		}
		i++
	} else {
		for i < len(host) && nameByte[host[i]] {
			i++
		}
	}
	if i == len(host) {
		return true
	}
	for _, c := range host[i+1:] {
		if c-'0' > 9 {
			return false
		}
	}
	return host[i] == ':'
}

// ForwardedHosts yields each host in X-Forwarded-Host and Forwarded (RFC 7239). It
// also splits inside quotes, and so meets every host that an endpoint could.
func (fs Fields) ForwardedHosts() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range fs {
			f := &fs[i]
			pairs := f.Kind == ForwardedOther && EqualFold(f.Name, "forwarded")
			if !pairs && f.Kind != ForwardedHost {
				continue
			}
			for rest := f.Value; len(rest) > 0; {
				var host []byte
				host, rest = cutForwardedHost(rest, pairs)
				if len(host) > 0 && !yield(host) {
					return
				}
			}
		}
	}
}

// cutForwardedHost takes one item off a list of hosts, or of pairs. host is nil for a pair of another name.
func cutForwardedHost(list []byte, pairs bool) (host, rest []byte) {
	if !pairs {
		return CutItem(list)
	}
	if end := bytes.IndexAny(list, ",;"); end >= 0 {
		list, rest = list[:end], list[end+1:]
	}
	name, value, _ := bytes.Cut(list, []byte("="))
	if !EqualFold(Trim(name), "host") {
		return nil, rest
	}
	return bytes.Trim(value, "\" \t"), rest
}
