package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	pagePath     = "/page" // gives the document with no length
	responseBody = `{"ok":true}`
	responseDate = "Thu, 01 Jan 2026 00:00:00 GMT"
)

// behaviour is how an upstream responds.
type behaviour struct {
	delay   time.Duration
	status  int           // an error to respond with at once; /healthz still passes
	gate    chan struct{} // responses wait until it is closed
	workers chan struct{} // a request takes a place in it for its delay, and a batch for the delay of each signal
	grpc    bool          // over HTTP/2, it responds as a gRPC server
	jobs    chan<- string // takes the id of each awaited command, which gets 202
}

// work takes the time that r costs.
func (b *behaviour) work(r request) {
	if b.workers == nil {
		time.Sleep(b.delay)
		return
	}
	b.workers <- struct{}{}
	time.Sleep(b.delay * time.Duration(max(1, r.signals)))
	<-b.workers
}

// upstream is an endpoint that does as little as HTTP allows, since it shares
// a core with the load. It responds to /bytes/N with N bytes, documentPath with
// the document and anything else with responseBody, and counts the signals POSTed to /signals.
type upstream struct {
	address   string
	tls       *tls.Config
	behaviour atomic.Pointer[behaviour]
	signals   atomic.Int64 // taken with a 200
	responses atomic.Int64 // of 200, over HTTP/1.1
	received  atomic.Int64 // bytes of HTTP/1.1 bodies
	held      atomic.Int64 // requests that reached a gate
	stop      func()       // closes the listener and every connection
	stopped   bool
}

func newUpstream(b behaviour, config *tls.Config) (*upstream, error) {
	u := &upstream{address: "127.0.0.1:0", tls: config}
	u.behaviour.Store(&b)
	return u, u.start()
}

// start listens, after a stop on the same address.
func (u *upstream) start() error {
	l, err := net.Listen("tcp", u.address)
	if err != nil {
		return err
	}
	u.address, u.stopped = l.Addr().String(), false
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	u.stop = func() {
		u.stopped = true
		cancel()
		l.Close()
		running.Wait()
	}
	running.Go(func() {
		for {
			c, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				progress("upstream: %v", err)
				time.Sleep(time.Second)
				continue
			}
			running.Go(func() {
				defer context.AfterFunc(ctx, func() { c.Close() })()
				defer c.Close()
				u.serve(c.(*net.TCPConn))
			})
		}
	})
	return nil
}

var readBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

func (u *upstream) serve(c *net.TCPConn) {
	if u.tls != nil {
		secure := tls.Server(c, u.tls)
		_, _ = io.Copy(&responder{upstream: u, conn: secure}, secure) // any error ends the connection
		return
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return
	}
	// Staying inside one Read saves the system call that would only find the socket empty.
	s := &responder{upstream: u, conn: c}
	_ = raw.Read(func(fd uintptr) (done bool) {
		for {
			buf := readBuffers.Get().(*[128 << 10]byte)
			n, err := syscall.Read(int(fd), buf[:])
			if n > 0 {
				err = s.take(buf[:n])
			}
			readBuffers.Put(buf)
			if err == nil {
				err = s.respond()
			}
			if err != nil || n < len(buf) {
				return n == 0 || err != nil && !errors.Is(err, syscall.EAGAIN)
			}
		}
	})
}

// responder is one connection of an upstream. Bodies need a Content-Length.
type responder struct {
	*upstream
	conn io.Writer
	h2   *h2Responder
	// upgraded is set once the connection carries WebSocket messages. left then counts the bytes that have come.
	upgraded bool

	head    []byte // the part of a head that has come
	left    int64  // bytes of the body still to come
	request request
	whole   []request // waiting for their responses
}

// request is all that a responder keeps of one.
type request struct {
	probe, sink             bool
	document, page, upgrade bool
	waitID                  string
	responseBytes           int64
	signals                 int64
}

func (s *responder) Write(p []byte) (int, error) {
	if err := s.take(p); err != nil {
		return 0, err
	}
	return len(p), s.respond()
}

var errHead = errors.New("a head that the upstream does not take")

// take consumes the next bytes of the connection, and keeps no part of p.
func (s *responder) take(p []byte) error {
	for len(p) > 0 {
		if s.h2 != nil {
			s.h2.take(p)
			return nil
		}
		if s.upgraded {
			s.left += int64(len(p))
			return nil
		}
		if s.left == 0 {
			had := len(s.head)
			s.head = append(s.head, p[:min(len(p), 512)]...)
			end := bytes.Index(s.head, []byte("\r\n\r\n"))
			if end < 0 {
				if len(s.head) > 32<<10 {
					return errHead
				}
				p = p[len(s.head)-had:]
				continue
			}
			head := s.head[:end+2]
			p, s.head = p[end+4-had:], s.head[:0]
			if bytes.HasPrefix(head, []byte("PRI * ")) {
				s.h2 = newH2Responder(s.behaviour.Load().grpc)
				continue
			}
			var err error
			s.request, s.left, err = parseHead(head)
			if err != nil {
				return err
			}
		}
		n := min(s.left, int64(len(p)))
		if s.request.sink { // every signal of the suite is one flat object
			s.request.signals += int64(bytes.Count(p[:n], []byte("{")))
		}
		s.received.Add(n)
		p, s.left = p[n:], s.left-n
		if s.left == 0 {
			s.whole = append(s.whole, s.request)
		}
	}
	return nil
}

func parseHead(head []byte) (r request, length int64, err error) {
	_, target, _ := bytes.Cut(head, []byte(" "))
	target, _, _ = bytes.Cut(target, []byte(" "))
	r.probe, r.sink = string(target) == "/healthz", string(target) == "/signals"
	r.document, r.page, r.upgrade = string(target) == documentPath, string(target) == pagePath, string(target) == socketPath
	if size, ok := bytes.CutPrefix(target, []byte("/bytes/")); ok {
		r.responseBytes, err = strconv.ParseInt(string(size), 10, 64)
		if err != nil {
			return r, 0, errHead
		}
	}
	for line := range bytes.Lines(head) {
		switch {
		case hasName(line, "content-length:"):
			length, err = strconv.ParseInt(string(bytes.TrimSpace(line[len("content-length:"):])), 10, 64)
			if err != nil || length < 0 {
				return r, 0, errHead
			}
		case hasName(line, "gw-wait-id:"):
			r.waitID = string(bytes.TrimSpace(line[len("gw-wait-id:"):]))
		case hasName(line, "transfer-encoding:"):
			return r, 0, errHead
		}
	}
	return r, length, nil
}

func hasName(line []byte, name string) bool {
	return len(line) > len(name) && line[len(name)-1] == ':' && bytes.EqualFold(line[:len(name)], []byte(name))
}

func responseHead(status int, length int64) []byte {
	reason := "OK"
	if status >= 400 {
		reason = "Error"
	}
	return fmt.Appendf(nil, "HTTP/1.1 %d %s\r\nDate: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", status, reason, responseDate, length)
}

var (
	plainResponse    = append(responseHead(200, int64(len(responseBody))), responseBody...)
	documentResponse = append(responseHead(200, int64(len(document))), document...)
	pageResponse     = chunked(document)
	acceptedResponse = responseHead(202, 0)
	filler           = bytes.Repeat([]byte("x"), 1<<20)
)

// chunked returns a response of unknown length, in chunks of 4 KiB.
func chunked(body []byte) []byte {
	text := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nDate: %s\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n", responseDate)
	for chunk := range slices.Chunk(body, 4*kib) {
		text = fmt.Appendf(text, "%x\r\n%s\r\n", len(chunk), chunk)
	}
	return append(text, "0\r\n\r\n"...)
}

// respond writes what the requests taken so far are owed.
func (s *responder) respond() error {
	if s.h2 != nil {
		return s.h2.flush(s.conn)
	}
	for ; s.upgraded && s.left >= int64(len(clientMessage)); s.left -= int64(len(clientMessage)) {
		if _, err := s.conn.Write(serverMessage); err != nil {
			return err
		}
	}
	for _, r := range s.whole {
		s.upgraded = r.upgrade
		b := s.behaviour.Load()
		if b.status != 0 && !r.probe {
			if _, err := s.conn.Write(responseHead(b.status, 0)); err != nil {
				return err
			}
			continue
		}
		if b.gate != nil {
			s.held.Add(1)
			<-b.gate
		}
		if r.waitID != "" && b.jobs != nil {
			if _, err := s.conn.Write(acceptedResponse); err != nil {
				return err
			}
			b.jobs <- r.waitID
			continue
		}
		b.work(r)
		s.signals.Add(r.signals)
		s.responses.Add(1)
		if err := writeResponse(s.conn, r); err != nil {
			return err
		}
	}
	s.whole = s.whole[:0]
	return nil
}

func writeResponse(w io.Writer, r request) error {
	whole := plainResponse
	switch {
	case r.document:
		whole = documentResponse
	case r.page:
		whole = pageResponse
	case r.upgrade:
		whole = upgradeResponse
	}
	size := r.responseBytes
	if size <= 0 {
		_, err := w.Write(whole)
		return err
	}
	parts := net.Buffers{responseHead(200, size)}
	for ; size > 0; size -= int64(len(filler)) {
		parts = append(parts, filler[:min(size, int64(len(filler)))])
	}
	_, err := parts.WriteTo(w)
	return err
}
