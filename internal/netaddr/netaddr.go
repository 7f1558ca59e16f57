// Package netaddr takes apart hosts, ports and URLs, and reads the addresses that a config gives.
package netaddr

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// Endpoint is the address of an endpoint, taken apart.
type Endpoint struct {
	// Scheme is http, https, h2c or unix.
	Scheme string
	// Host is a name in lower case, or an IP address without brackets.
	Host string
	// Port is 0 for unix and SRV.
	Port int
	// Path is the socket's, for unix.
	Path string
	// SRV says that Host is looked up as SRV records, which give the ports.
	SRV bool
}

// maxSocketPath is the room in Linux's sockaddr_un.
const maxSocketPath = 107

// Parse takes an endpoint's address apart. The port defaults to 80, or to 443 for https.
func Parse(text string) (Endpoint, error) {
	text = strings.TrimSpace(text)
	if scheme, path, ok := strings.Cut(text, ":"); ok && strings.EqualFold(scheme, "unix") {
		return parseSocket(strings.TrimPrefix(path, "//"))
	}
	if strings.Contains(text, "@") {
		return Endpoint{}, errors.New("an endpoint has no user or password; set Authorization in request_headers")
	}
	a := Endpoint{Scheme: "http", Port: 80}
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		a.Scheme, text = strings.ToLower(scheme), rest
	}
	switch a.Scheme {
	case "http", "h2c":
	case "https":
		a.Port = 443
	default:
		return Endpoint{}, fmt.Errorf("unknown scheme %q: use http, https, h2c or unix", a.Scheme)
	}
	text = strings.TrimSuffix(text, "/")
	if i := strings.IndexAny(text, "/?#"); i >= 0 {
		return Endpoint{}, fmt.Errorf("an endpoint has no path or query: remove %q", text[i:])
	}
	if strings.Contains(text, ",") {
		return Endpoint{}, errors.New("give each endpoint a list item of its own")
	}
	host, port, err := SplitHost(text)
	if err != nil {
		return Endpoint{}, err
	}
	if host == "" {
		return Endpoint{}, errors.New("needs a host, such as 127.0.0.1:9001")
	}
	a.Host = host
	switch labels := strings.Split(host, "."); {
	case port == 0:
		return Endpoint{}, errors.New("port 0 cannot be dialled")
	case port > 0:
		a.Port = port
	case len(labels) > 2 && labels[0][0] == '_' && labels[1][0] == '_':
		a.Port, a.SRV = 0, true
	}
	return a, nil
}

func parseSocket(path string) (Endpoint, error) {
	switch {
	case !strings.HasPrefix(path, "/") || strings.ContainsRune(path, 0):
		return Endpoint{}, errors.New("a socket needs an absolute path, such as unix:/run/app.sock")
	case len(path) > maxSocketPath:
		return Endpoint{}, fmt.Errorf("a socket's path has at most %d bytes", maxSocketPath)
	}
	return Endpoint{Scheme: "unix", Path: path}, nil
}

// NoPort stands for a port that was left out.
const NoPort = -1

// SplitHost reads host, host:port or :port. The port is NoPort if there is none.
func SplitHost(text string) (host string, port int, err error) {
	if strings.Contains(text, "://") {
		return "", 0, fmt.Errorf("%q is a URL: leave out the scheme", text)
	}
	written, digits := CutPort(text)
	host, bracketed := CutBrackets(written)
	number, isPort := ParsePort(digits)
	switch port = int(number); {
	case !bracketed && strings.Contains(host, ":"):
		return "", 0, fmt.Errorf("%q is not host:port; an IPv6 address goes in brackets, as in [::1]:8080", text)
	case written == text:
		port = NoPort
	case !isPort:
		return "", 0, fmt.Errorf("%q is not a port from 1 to 65535", digits)
	}
	if ip, err := netip.ParseAddr(host); err == nil && (ip.Zone() == "" || IsHostName(ip.Zone())) {
		return ip.String(), port, nil
	}
	switch {
	case host == "":
	case strings.Trim(host, "0123456789") == "":
		return "", 0, fmt.Errorf("%s is not a host; for a port, write 127.0.0.1:%s", host, host)
	case strings.Trim(host, "0123456789.") == "":
		return "", 0, fmt.Errorf("%q is not an IP address", host)
	case !IsHostName(host):
		return "", 0, fmt.Errorf("%q is not a host name: use ASCII letters, digits, - and _ between dots", host)
	}
	return strings.ToLower(host), port, nil
}

// IsHostName follows RFC 1123, section 2.1, and admits the underscore, which
// SRV names and container names have.
func IsHostName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	for label := range strings.SplitSeq(strings.TrimSuffix(name, "."), ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, letters) != "" {
			return false
		}
	}
	return len(name) <= 254
}
