package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

// piecesConn gives one piece for each read, and then ends. It drops what is written.
type piecesConn struct {
	net.Conn
	io.Reader
	closed chan struct{}
	close  func()
}

func (c *piecesConn) Read(p []byte) (int, error) { return c.Reader.Read(p) }
func (*piecesConn) Write(p []byte) (int, error)  { return len(p), nil }
func (*piecesConn) CloseWrite() error            { return nil }
func (*piecesConn) RemoteAddr() net.Addr         { return &net.TCPAddr{} }

func (c *piecesConn) Close() error {
	c.close()
	return nil
}

// piecesListener accepts the connections of send.
type piecesListener chan net.Conn

func (l piecesListener) Accept() (net.Conn, error) {
	if c, open := <-l; open {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (piecesListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l piecesListener) Close() error {
	close(l)
	return nil
}

// send has input arrive in pieces of these sizes and then its rest, and returns when the server has closed the connection.
func (l piecesListener) send(t *testing.T, input, sizes []byte) {
	var pieces []io.Reader
	for _, size := range sizes {
		n := min(int(size), len(input))
		pieces, input = append(pieces, bytes.NewReader(input[:n])), input[n:]
	}
	c := &piecesConn{Reader: io.MultiReader(append(pieces, bytes.NewReader(input))...), closed: make(chan struct{})}
	c.close = sync.OnceFunc(func() { close(c.closed) })
	l <- c
	select {
	case <-c.closed:
	case <-time.After(http2Patience):
		t.Fatal("the connection stays open")
	}
}

// byteByByte are the sizes that split a seed everywhere.
var byteByByte = bytes.Repeat([]byte{1}, 512)

// FuzzHTTP1 sends anything twice: at once, and in pieces. The handler must see the same requests.
func FuzzHTTP1(f *testing.F) {
	for _, seed := range []string{
		"GET /a HTTP/1.1\r\nHost: a\r\n\r\n\r\nHEAD /b HTTP/1.0\r\nConnection: keep-alive\r\n\r\nGET /c HTTP/1.1\r\nHost: a\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 3\r\n\r\nabcGET / HTTP/1.1\r\nHost: a\r\n\r\n",
		"PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1;x\r\na\r\n0\r\nT: 1\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\ncut",
	} {
		f.Add([]byte(seed), byteByByte)
	}
	var seen []string
	listener := make(piecesListener)
	serveOn(f, listener, func(req *Request) {
		body, err := bytes.Clone(req.Body), req.Fault
		for req.Upload != nil && err == nil {
			var p []byte
			p, err = req.Upload.Next(req.Task)
			body = append(body, p...)
		}
		if req.Version == "2" || err != nil && !errors.Is(err, io.EOF) {
			req.Fault = ErrCut
			responseWith(req, 400, "")
			return
		}
		text := fmt.Sprintf("%s %s%s %q %q", req.Method, req.Host, req.Target, req.Fields, body)
		if req.Upload != nil && len(req.Upload.Trailers()) > 0 {
			text += fmt.Sprintf(" %q", req.Upload.Trailers())
		}
		seen = append(seen, text)
		responseWith(req, 200, "")
	})
	f.Fuzz(func(t *testing.T, input, sizes []byte) {
		seen = nil
		listener.send(t, input, nil)
		atOnce := seen
		seen = nil
		listener.send(t, input, sizes)
		if !slices.Equal(seen, atOnce) {
			t.Fatalf("in pieces %q, at once %q", seen, atOnce)
		}
	})
}
