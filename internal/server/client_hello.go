package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/gw/gw/internal/budget"
)

const (
	// maxHelloBytes is the most that is read in search of a name. crypto/tls takes a ClientHello of 64 KiB, and its records add to that.
	maxHelloBytes = 72 << 10
	// usualHelloBytes are part of tlsConnCost. Each further byte counts helloCopies times: it is in two buffers, which grow by doubling.
	usualHelloBytes, helloCopies = 4 << 10, 4
)

var errHelloRead = errors.New("the ClientHello has been read")

// readServerName returns the name in a ClientHello, which may come in any number of pieces and
// records, and all the bytes that it has read. It sends nothing.
func readServerName(conn net.Conn) (name string, isHello bool, read []byte) {
	var seen bytes.Buffer
	config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, isHello = hello.ServerName, true
		return nil, errHelloRead
	}}
	in := io.TeeReader(io.LimitReader(conn, maxHelloBytes), &seen)
	_ = tls.Server(muteConn{Conn: conn, in: in}, config).Handshake() // whoever reads the bytes next meets the same fault
	return name, isHello, seen.Bytes()
}

// muteConn drops the alert with which crypto/tls ends a handshake.
type muteConn struct {
	net.Conn
	in io.Reader
}

func (c muteConn) Read(p []byte) (int, error) { return c.in.Read(p) }
func (muteConn) Write(p []byte) (int, error)  { return len(p), nil }

// countedHello counts a large ClientHello in the memory of its connection, for as long as that lasts.
type countedHello struct {
	net.Conn
	memory *budget.Account
	size   int
	noRoom error
}

func (c *countedHello) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.size += n
	if more := min(n, c.size-usualHelloBytes); more > 0 {
		if c.noRoom = c.memory.Take(budget.Connections, helloCopies*more); c.noRoom != nil {
			return 0, c.noRoom
		}
	}
	return n, err
}
