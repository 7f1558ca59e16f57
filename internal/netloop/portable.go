package netloop

import (
	"errors"
	"log"
	"net"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/task"
)

// retryWriteEvery is how often a write to a full socket is tried again. The kernel
// wakes a writer only when much room is free, which hides a slow peer's progress.
const retryWriteEvery = 100 * time.Millisecond

// portable drives any net.Conn. One goroutine reads ahead, and another starts
// for each write that must wait. The socket's lock guards it.
type portable struct {
	socket *Socket
	conn   net.Conn
	raw    syscall.RawConn // nil unless conn is a socket

	in      *buffer.Buffer // read, and from inStart on not yet taken
	inStart int
	readErr error
	taken   sync.Cond
	peeked  [1]byte
	isQuiet bool // the result of quiet

	out     *buffer.Buffer // being written
	writers sync.WaitGroup
	tried   []byte // what is left of writeNow's bytes
	failure error  // that writeNow has met; the kernel reports it only once
	// These are bound once, so that a call allocates nothing.
	runPeek  func(fd uintptr)
	runOut   func()
	runTried func(fd uintptr) bool
}

func (s *Socket) openPortable(conn net.Conn) {
	p := &portable{socket: s, conn: conn, raw: rawSocket(conn)}
	p.taken.L, p.runOut, p.runTried, p.runPeek = &s.mu, p.writeOut, p.writeTried, p.peek
	s.mu.Lock()
	s.socketState = socketState{driver: p, loop: task.NewLoop(nil), writable: true}
	s.mu.Unlock()
	go p.readAhead()
}

func (p *portable) readAhead() {
	for size, open := buffer.ReadSize, true; open; {
		b := buffer.Get(size)
		n, err := survive(p.conn, net.Conn.Read, b.B[:size])
		b.B = b.B[:n]
		open = p.offer(b, err)
		if size = buffer.ReadSize; n >= size {
			size = buffer.PieceSize
		}
	}
}

// survive makes a panic in an embedding program's net.Conn cost that connection alone.
func survive(conn net.Conn, transfer func(net.Conn, []byte) (int, error), p []byte) (n int, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Printf("gw: panic in a connection's Read or Write: %v\n%s", cause, debug.Stack())
			_ = conn.Close()
			n, err = 0, net.ErrClosed
		}
	}()
	return transfer(conn, p)
}

// offer takes in from the caller, and reports whether to read on, once little is left to take.
// A close is so seen behind a few bytes that nobody reads, such as TLS's farewell.
func (p *portable) offer(in *buffer.Buffer, err error) bool {
	s := p.socket
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(in.B) == 0:
		in.Release()
	case p.in == nil && len(in.B) >= buffer.ReadSize:
		p.in = in
	default:
		p.in = p.in.Append(in.B)
		in.Release()
	}
	p.readErr = err
	p.report(news{readable: true, hungUp: err != nil})
	for len(p.in.Bytes()) >= buffer.ReadSize && p.open() {
		p.taken.Wait()
	}
	return err == nil && p.open()
}

func (p *portable) open() bool { return p.socket.driver == driver(p) }

// report lets go of the socket's lock for a moment.
func (p *portable) report(n news) {
	s := p.socket
	if !p.open() {
		return
	}
	reader, writer := s.note(n)
	s.mu.Unlock()
	reader.Wake()
	writer.Wake()
	if n.hungUp && s.OnHangUp != nil {
		s.OnHangUp()
	}
	s.mu.Lock()
}

func (p *portable) read(dst []byte) (int, error) {
	if p.in == nil && p.readErr != nil {
		return 0, p.readErr
	}
	n := copy(dst, p.in.Bytes()[p.inStart:])
	p.inStart += n
	if p.inStart == len(p.in.Bytes()) {
		p.in.Release()
		p.in, p.inStart = nil, 0
		p.socket.readable = p.readErr != nil
		p.taken.Signal()
	}
	if n == 0 {
		return 0, ErrWouldBlock
	}
	return n, nil
}

// maxPortableWrite is small, since only a whole write shows that a slow peer makes progress.
const maxPortableWrite = 32 << 10

func (p *portable) write(a, b []byte, _ bool) (int, error) {
	all := len(a) + len(b)
	a = p.writeNow(a)
	if len(a) == 0 {
		b = p.writeNow(b)
	}
	sent := all - len(a) - len(b)
	if sent == all || p.failure != nil {
		return sent, p.failure
	}
	a = a[:min(len(a), maxPortableWrite)]
	b = b[:min(len(b), maxPortableWrite-len(a))]
	p.out = buffer.Get(len(a) + len(b)).Append(a).Append(b)
	p.socket.writable = false
	p.writers.Add(1)
	go p.runOut()
	return sent + len(p.out.B), nil
}

// writeNow returns what a socket does not take at once.
func (p *portable) writeNow(b []byte) (rest []byte) {
	if p.raw == nil || len(b) == 0 {
		return b
	}
	p.tried = b
	_ = p.raw.Write(p.runTried)
	rest, p.tried = p.tried, nil
	return rest
}

func (p *portable) writeTried(fd uintptr) (done bool) {
	n, err := syscall.Write(int(fd), p.tried)
	if err != nil && !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR) {
		p.failure = err
	}
	p.tried = p.tried[max(n, 0):]
	return true
}

// writeAll waits until the connection has taken b.
func (p *portable) writeAll(b []byte) (n int, err error) {
	if p.raw == nil {
		return survive(p.conn, net.Conn.Write, b)
	}
	defer p.conn.SetWriteDeadline(time.Time{}) //nolint:errcheck // it fails only once conn is closed
	for {
		_ = p.conn.SetWriteDeadline(time.Now().Add(retryWriteEvery))
		more, err := p.conn.Write(b[n:])
		n += more
		if !IsTimeout(err) {
			return n, err
		}
	}
}

func (p *portable) writeOut() {
	s := p.socket
	n, err := p.writeAll(p.out.B)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.written -= int64(len(p.out.B) - n)
		s.writeErr = err
	}
	p.out.Release()
	p.out = nil
	p.writers.Done()
	p.report(news{writable: true})
}

func (p *portable) queued() int          { return len(p.out.Bytes()) }
func (p *portable) remoteAddr() net.Addr { return p.conn.RemoteAddr() }
func (p *portable) localAddr() net.Addr  { return p.conn.LocalAddr() }

// quiet also asks the kernel, if it can: the goroutine that reads may not have run since the peer closed.
func (p *portable) quiet() bool {
	p.isQuiet = p.in == nil && p.readErr == nil
	if p.raw != nil && p.isQuiet {
		_ = p.raw.Control(p.runPeek) // if it is closed, the write will tell
	}
	return p.isQuiet
}

func (p *portable) peek(fd uintptr) {
	_, _, err := syscall.Recvfrom(int(fd), p.peeked[:], syscall.MSG_PEEK)
	p.isQuiet = errors.Is(err, syscall.EAGAIN)
}

func (p *portable) closeWrite() {
	if half, ok := p.conn.(interface{ CloseWrite() error }); ok {
		go half.CloseWrite() //nolint:errcheck // it fails only if the peer has left; a wrapper's may wait
	} else {
		go p.conn.Close()
	}
}

func (p *portable) release(reset bool) {
	if tcp, ok := p.conn.(*net.TCPConn); ok && reset {
		_ = tcp.SetLinger(0)
	}
	_ = p.conn.Close()
	p.taken.Signal()
	p.writers.Wait() // only then is it known what was written
}
