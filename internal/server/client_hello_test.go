package server

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
)

// recordedConn reads from in, and keeps what is written.
type recordedConn struct {
	net.Conn
	in      io.Reader
	written bytes.Buffer
}

func (c *recordedConn) Read(p []byte) (int, error)  { return c.in.Read(p) }
func (c *recordedConn) Write(p []byte) (int, error) { return c.written.Write(p) }

func helloFor(name string) []byte {
	c := &recordedConn{in: strings.NewReader("")}
	_ = tls.Client(c, &tls.Config{ServerName: name}).Handshake() // it gets no answer
	return c.written.Bytes()
}

func TestServerNameNeedsAWholeHello(t *testing.T) {
	hello := helloFor("a.test")
	for _, n := range []int{0, 4, 5, 100, len(hello) - 1, len(hello)} {
		name, isHello, _ := readServerName(&recordedConn{in: iotest.OneByteReader(bytes.NewReader(hello[:n]))})
		if whole := n == len(hello); isHello != whole || (name == "a.test") != whole {
			t.Errorf("%d of %d bytes: got %q, %t", n, len(hello), name, isHello)
		}
	}
}

func TestSearchForAServerNameIsBounded(t *testing.T) {
	oneByteRecords := "\x16\x03\x01\x00\x04\x01\x00\xff\xff" + strings.Repeat("\x16\x03\x01\x00\x01x", 1<<16)
	if _, isHello, read := readServerName(&recordedConn{in: strings.NewReader(oneByteRecords)}); isHello || len(read) != maxHelloBytes {
		t.Errorf("got %t after %d bytes", isHello, len(read))
	}
}

func FuzzServerNameLosesAndSendsNoByte(f *testing.F) {
	f.Add(append(helloFor("a.test"), "early data"...))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		c := &recordedConn{in: iotest.HalfReader(bytes.NewReader(sent))}
		_, _, read := readServerName(c)
		if rest, _ := io.ReadAll(c.in); !bytes.Equal(append(read, rest...), sent) || c.written.Len() > 0 {
			t.Errorf("read %d and left %d of %d bytes, and sent %q", len(read), len(rest), len(sent), c.written.Bytes())
		}
	})
}
