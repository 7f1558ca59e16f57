package netaddr

import (
	"errors"
	"math"
	"net/netip"
	"net/url"

	"github.com/gw/gw/internal/proto/wire"
)

// text is a config's string or a request's bytes. No function of this type parameter allocates.
type text interface{ string | []byte }

// CutPort cuts an authority at the colon before its port. It checks neither part.
func CutPort[T text](authority T) (host, port T) {
	if len(authority) == 0 || authority[len(authority)-1] == ']' {
		return authority, port
	}
	for i := len(authority) - 1; i >= 0; i-- {
		if authority[i] == ':' {
			return authority[:i], authority[i+1:]
		}
	}
	return authority, port
}

// CutBrackets takes off the brackets in which an IPv6 address stands, and reports whether there were any.
func CutBrackets[T text](host T) (inner T, found bool) {
	if len(host) < 2 || host[0] != '[' || host[len(host)-1] != ']' {
		return host, false
	}
	return host[1 : len(host)-1], true
}

// Hostname returns an authority without its port and brackets.
func Hostname[T text](authority T) T {
	host, _ := CutPort(authority)
	host, _ = CutBrackets(host)
	return host
}

// AppendLower appends a name with its ASCII letters in lower case.
func AppendLower(dst, name []byte) []byte {
	for _, c := range name {
		dst = append(dst, wire.Lower(c))
	}
	return dst
}

// ParsePort reads a number from 0 to 65535, which may have leading zeros.
func ParsePort[T text](digits T) (port uint16, ok bool) {
	n := 0
	for i := range len(digits) {
		digit := digits[i] - '0'
		n = n*10 + int(digit)
		if digit > 9 || n > math.MaxUint16 {
			return 0, false
		}
	}
	return uint16(n), len(digits) > 0
}

// CutURL takes apart a URL with an authority (RFC 3986, section 3), and checks no part.
// The scheme of one that starts with // is empty. Any other reference is all target.
func CutURL[T text](url T) (scheme, authority, target T, ok bool) {
	slashes := partEnd(url, 0)
	if len(url) < slashes+2 || url[slashes] != '/' || url[slashes+1] != '/' || slashes == 1 || slashes > 0 && url[slashes-1] != ':' {
		return scheme, authority, url, false
	}
	end := partEnd(url, slashes+2)
	return url[:max(slashes-1, 0)], url[slashes+2 : end], url[end:], true
}

func partEnd[T text](url T, i int) int {
	for i < len(url) && url[i] != '/' && url[i] != '?' && url[i] != '#' {
		i++
	}
	return i
}

// ParseHTTPURL reads an http or https URL with a host. It gives no error to show, since a URL may hold a secret.
func ParseHTTPURL(text string) (u *url.URL, ok bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// ParseNetwork reads a CIDR, or an address that stands for itself alone.
func ParseNetwork(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil && ip.Zone() == "" {
		return netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, errors.New("not an IP address or a network, such as 10.0.0.0/8")
	}
	return network.Masked(), nil
}

// ParseNetworkPort reads CIDR:port, such as 10.0.0.0/8:8080 or [fd00::/8]:8080.
func ParseNetworkPort(text string) (network netip.Prefix, port uint16, ok bool) {
	cidr, digits := CutPort(text)
	cidr, _ = CutBrackets(cidr)
	port, _ = ParsePort(digits)
	network, err := netip.ParsePrefix(cidr)
	if addr := network.Addr(); addr.Is4In6() && network.Bits() >= 96 {
		network = netip.PrefixFrom(addr.Unmap(), network.Bits()-96)
	}
	return network, port, err == nil && port > 0
}
