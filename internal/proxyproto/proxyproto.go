// Package proxyproto reads the header that a load balancer puts at the start of
// a connection to name its client: HAProxy's PROXY protocol, versions 1 and 2.
// Whether to believe it, and how long to wait for it, are left to the caller.
//
// It reads no byte past the header, so the connection needs no buffering
// wrapper afterwards and keeps its direct reads and writes.
package proxyproto

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"
)

const (
	textSignature   = "PROXY "
	binarySignature = "\r\n\r\n\x00\r\nQUIT\n"

	shortestText = len("PROXY UNKNOWN\r\n")
	shortestTCP  = len("PROXY TCP6 :: :: 0 0\r\n")
	longestText  = 107 // section 2.1 of the specification
	binaryHead   = 16
)

// Faults of a header. Any other error is the reader's.
var (
	ErrMissing   = errors.New("the connection does not start with a PROXY header")
	ErrMalformed = errors.New("malformed PROXY header")
)

// Read consumes one header and returns the client's address. That is zero when
// the header names no TCP client, as for a balancer's own health check. The
// error is io.EOF only if the connection ended before its first byte.
func Read(r io.Reader) (source netip.AddrPort, err error) {
	buf := make([]byte, longestText)
	n := 0
	for n < shortestText {
		more, err := io.ReadAtLeast(r, buf[n:shortestText], 1)
		if err != nil && n == 0 {
			return source, err
		} else if err != nil {
			return source, cut(err)
		}
		// Judged at each read: a client that speaks something else may wait for an answer.
		if n += more; !mayStart(buf[:n], textSignature) && !mayStart(buf[:n], binarySignature) {
			return source, ErrMissing
		}
	}
	if buf[0] == textSignature[0] {
		return readText(r, buf)
	}
	return readBinary(r, buf)
}

func mayStart(got []byte, signature string) bool {
	n := min(len(got), len(signature))
	return string(got[:n]) == signature[:n]
}

func cut(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("reading the PROXY header: %w", err)
}

func malformed(cause string) (netip.AddrPort, error) {
	return netip.AddrPort{}, fmt.Errorf("%w: %s", ErrMalformed, cause)
}

// readText goes on from the shortestText bytes in buf.
func readText(r io.Reader, buf []byte) (netip.AddrPort, error) {
	n := shortestText
	for bytes.IndexByte(buf[:n], '\n') < 0 {
		end := n + leastLeft(buf[:n])
		if end > longestText {
			return malformed("the line is longer than 107 bytes")
		}
		more, err := io.ReadAtLeast(r, buf[n:end], 1)
		if err != nil {
			return netip.AddrPort{}, cut(err)
		}
		n += more
	}
	line, ok := strings.CutSuffix(string(buf[:n]), "\r\n")
	if !ok || strings.Contains(line, "\n") {
		return malformed("the line is too short or does not end in CRLF")
	}
	return parseText(strings.Split(line, " "))
}

// leastLeft returns how many more bytes any valid line that starts so has.
func leastLeft(line []byte) int {
	if line[len(line)-1] == '\r' {
		return 1
	}
	if !bytes.HasPrefix(line, []byte("PROXY TCP")) {
		return 2
	}
	missingWords := max(5-bytes.Count(line, []byte(" ")), 0)
	return max(2*missingWords+2, shortestTCP-len(line))
}

func parseText(words []string) (netip.AddrPort, error) {
	switch {
	case words[1] == "UNKNOWN":
		return netip.AddrPort{}, nil
	case words[1] != "TCP4" && words[1] != "TCP6":
		return malformed("the protocol is not TCP4, TCP6 or UNKNOWN")
	case len(words) != 6:
		return malformed("the line does not have two addresses and two ports")
	}
	var ends [2]netip.AddrPort
	for i := range ends {
		addr, err := netip.ParseAddr(words[2+i])
		// Dual-stack balancers put IPv4 addresses on TCP6 lines.
		if err != nil || addr.Zone() != "" || words[1] == "TCP4" && !addr.Is4() {
			return malformed("an address is not one of " + words[1])
		}
		port, err := strconv.ParseUint(words[4+i], 10, 16)
		if err != nil {
			return malformed("a port is not a number up to 65535")
		}
		ends[i] = netip.AddrPortFrom(addr.Unmap(), uint16(port))
	}
	return ends[0], nil
}

// readBinary goes on from the shortestText bytes in buf (section 2.2).
func readBinary(r io.Reader, buf []byte) (source netip.AddrPort, err error) {
	const local, proxy, tcp4, tcp6 = 0x20, 0x21, 0x11, 0x21
	if _, err := io.ReadFull(r, buf[shortestText:binaryHead]); err != nil {
		return source, cut(err)
	}
	command, protocol, length := buf[12], buf[13], int(binary.BigEndian.Uint16(buf[14:]))
	size := 0 // of one address
	switch {
	case command == local:
	case command != proxy:
		return malformed("unknown version or command")
	case protocol == tcp4:
		size = 4
	case protocol == tcp6:
		size = 16
	case protocol>>4 > 3 || protocol&15 > 2:
		return malformed("unknown address family or transport")
	}
	if size > 0 && length < 2*size+4 {
		return malformed("too short for its addresses")
	}
	body := buf[:min(length, len(buf))]
	if _, err := io.ReadFull(r, body); err != nil {
		return source, cut(err)
	}
	if length > len(body) { // extensions, of which gw uses none
		if _, err := io.CopyN(io.Discard, r, int64(length-len(body))); err != nil {
			return source, cut(err)
		}
	}
	if addr, ok := netip.AddrFromSlice(body[:size]); ok {
		source = netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(body[2*size:]))
	}
	return source, nil
}
