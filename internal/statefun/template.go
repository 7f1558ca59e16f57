package statefun

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
)

const (
	placeholder = "{function.name}"
	// sampleName stands in while a template is checked. It is no hex digit, so
	// it cannot complete an escape.
	sampleName = "z"

	maxNameBytes  = 1024
	maxLabelBytes = 63  // RFC 1035, section 2.3.4
	maxHostBytes  = 253 // the same
)

// template is the text around each placeholder.
type template []string

func (t template) varies() bool { return len(t) > 1 }

func (t template) append(dst, name []byte, appendName func(dst, name []byte) []byte) []byte {
	dst = append(dst, t[0]...)
	for _, text := range t[1:] {
		dst = append(appendName(dst, name), text...)
	}
	return dst
}

// setURL reads a urlPathTemplate. name is the function's, or the wildcard.
// Errors do not quote the URL, whose query may hold a key.
func (e *Endpoint) setURL(text, name string) error {
	scheme, rest, _ := strings.Cut(text, "://")
	sample := strings.ReplaceAll(rest, placeholder, sampleName)
	switch {
	case strings.Contains(text, "${"):
		return errors.New("${...} is not filled in here: write the value itself")
	case strings.ContainsAny(sample, "{}"):
		return errors.New("the only placeholder is " + placeholder)
	case strings.ContainsFunc(sample, func(c rune) bool { return c <= ' ' || c > '~' || c == '#' }):
		return errors.New("must be percent-encoded: write a space as %20, # as %23 and é as %C3%A9")
	}
	if _, err := url.PathUnescape(sample); err != nil {
		return errors.New("has a % without two hex digits; write a percent sign as %25")
	}

	var host, target string
	e.scheme = strings.ToLower(scheme)
	switch e.scheme {
	case "http", "https", "h2c":
		_, host, target, _ = netaddr.CutURL(text)
	case "http+unix":
		socket, path, err := splitSocket(rest)
		if err != nil {
			return err
		}
		host, target = "localhost", path
		e.Pool.Endpoints = []config.Endpoint{{Address: "unix:" + socket, Weight: 1}}
	case "https+unix":
		return errors.New("gw speaks no TLS over a unix socket: use http+unix://")
	default:
		return errors.New("must start with http://, https://, h2c:// or http+unix://")
	}
	if !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	e.host, e.target = strings.Split(host, placeholder), strings.Split(target, placeholder)
	if _, err := netaddr.Parse(e.Address([]byte(sampleName)).Address); err != nil {
		return err
	}
	e.measureHost(host)

	if name != wildcard { // one function has one URL
		if !e.admits([]byte(name)) {
			return fmt.Errorf("the name %q cannot stand for %s here", name, placeholder)
		}
		e.host = template{string(e.AppendHost(nil, []byte(name)))}
		e.target = template{string(e.AppendTarget(nil, []byte(name)))}
	}
	e.PerFunction = e.host.varies()
	if !e.PerFunction {
		e.Pool.Endpoints = []config.Endpoint{e.Address(nil)}
	}
	return nil
}

// splitSocket ends the socket's path where StateFun does: at the first segment
// that ends in .sock.
func splitSocket(rest string) (socket, target string, err error) {
	path, _, _ := strings.Cut(rest, "?")
	i := strings.Index(path+"/", ".sock/")
	if i < 0 || rest[0] != '/' {
		return "", "", errors.New("a socket is written http+unix:///dir/name.sock/path")
	}
	socket, target = rest[:i+len(".sock")], rest[i+len(".sock"):]
	if strings.Contains(socket, placeholder) {
		return "", "", errors.New(placeholder + " cannot be in the socket's path: declare each function by name")
	}
	socket, err = url.PathUnescape(socket)
	return socket, target, err
}

// measureHost works out which names keep host a valid DNS name.
func (e *Endpoint) measureHost(host string) {
	host, _ = netaddr.CutPort(host)
	room := func(text string, limit int) int {
		uses := strings.Count(text, placeholder)
		if uses == 0 {
			return limit
		}
		return (limit - len(text) + uses*len(placeholder)) / uses
	}
	e.maxLabel = room(host, maxHostBytes)
	// The placeholder has a dot of its own, which ends no label.
	const dotless = "{function name}"
	for label := range strings.SplitSeq(strings.TrimSuffix(strings.ReplaceAll(host, placeholder, dotless), "."), ".") {
		e.endsHost = strings.Contains(label, dotless)
		e.maxLabel = min(e.maxLabel, room(strings.ReplaceAll(label, dotless, placeholder), maxLabelBytes))
	}
}

// admits reports whether a name stays data wherever the URL has it.
func (e *Endpoint) admits(name []byte) bool {
	if e.host.varies() && (len(name) > e.maxLabel || !isLabel(name) || e.endsHost && isNumber(name)) {
		return false
	}
	return !e.target.varies() || isSegment(name)
}

func isAlphanumeric(c byte) bool { return wire.Lower(c)-'a' < 26 || c-'0' < 10 }

// isLabel admits the underscore, which container names have, but not at the
// start, where it would ask for SRV records.
func isLabel(name []byte) bool {
	for _, c := range name {
		if !isAlphanumeric(c) && c != '-' && c != '_' {
			return false
		}
	}
	return isAlphanumeric(name[0]) && name[len(name)-1] != '-'
}

// isNumber reports whether a host that ends so is an address to inet_aton, as
// 2130706433 and 0x7f000001 are.
func isNumber(name []byte) bool {
	if wire.HasPrefixFold(name, "0x") {
		return len(bytes.TrimLeft(name[2:], "0123456789abcdefABCDEF")) == 0
	}
	return len(bytes.TrimLeft(name, "0123456789")) == 0
}

// isSegment refuses what escaping cannot make safe, since servers decode a
// path, some of them twice, before they split it.
func isSegment(name []byte) bool {
	for _, c := range name {
		if c < ' ' || c == 0x7f || c == '/' || c == '\\' || c == '%' {
			return false
		}
	}
	rest := bytes.TrimLeft(name, ".")
	return len(name) <= maxNameBytes && len(rest) > 0 && rest[0] != ';' && rest[0] != '?' && rest[0] != '#'
}

// appendEscaped leaves only bytes that are data in both a path and a query.
func appendEscaped(dst, name []byte) []byte {
	const hex = "0123456789ABCDEF"
	for _, c := range name {
		if isAlphanumeric(c) || strings.IndexByte("-._~!$'()*,:@", c) >= 0 {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		}
	}
	return dst
}
