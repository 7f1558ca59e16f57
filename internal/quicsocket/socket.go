// Package quicsocket is a UDP socket for QUIC that two processes can share during an upgrade.
//
// Only one of them reads it. The old process goes on reading until it ends. It knows
// its own packets by a tag in their connection IDs, and passes the others to the new one
// over a link. The new one reads that link until it closes, and then the socket. Both
// write to the socket.
package quicsocket

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"golang.org/x/net/ipv4"
)

const (
	tagLen, idLen = 4, 12
	// maxWaiting is how many packets may wait for the new process. More are lost, as in a full socket.
	maxWaiting = 1024
	// flushTimeout bounds the wait, at the end, for the new process to take them.
	flushTimeout = time.Second
)

// Opener is a TCP listener that opens its UDP socket in its own way.
type Opener interface {
	OpenQUIC() (*Socket, error)
}

// Links tie a socket to the other processes of an upgrade. Each may be nil.
type Links struct {
	Previous, Next net.Conn
	// Release is called when the socket has closed.
	Release func() error
}

// Socket is a quic.OOBCapablePacketConn, and the generator of its connection IDs.
type Socket struct {
	*net.UDPConn
	links   Links
	batches *ipv4.PacketConn
	tag     [tagLen]byte

	previous *bufio.Reader // nil once the socket is this process's to read

	passing atomic.Bool
	waiting chan []byte
	passer  sync.WaitGroup
}

// Listen opens a UDP socket.
func Listen(address string) (*net.UDPConn, error) {
	local, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, err
	}
	return net.ListenUDP("udp", local)
}

// Open returns the socket on the address and port of a TCP listener.
func Open(tcp net.Listener) (*Socket, error) {
	if opener, ok := tcp.(Opener); ok {
		return opener.OpenQUIC()
	}
	udp, err := Listen(tcp.Addr().String())
	if err != nil {
		return nil, err
	}
	return New(udp, Links{}), nil
}

// New takes udp and the links over.
func New(udp *net.UDPConn, links Links) *Socket {
	// quic-go has no other switch for a line that it would write past gw's log.
	_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
	s := &Socket{UDPConn: udp, links: links, batches: ipv4.NewPacketConn(udp)}
	rand.Read(s.tag[:])
	if links.Previous != nil {
		s.previous = bufio.NewReaderSize(links.Previous, linkBufferSize)
	}
	return s
}

// ConnectionIDLen implements quic.ConnectionIDGenerator.
func (*Socket) ConnectionIDLen() int { return idLen }

// GenerateConnectionID implements quic.ConnectionIDGenerator.
func (s *Socket) GenerateConnectionID() (quic.ConnectionID, error) {
	var id [idLen]byte
	copy(id[:], s.tag[:])
	rand.Read(id[tagLen:])
	return quic.ConnectionIDFromBytes(id[:]), nil
}

// owns reports whether a packet is for a connection of this process (RFC 8999, section 5).
func (s *Socket) owns(packet []byte) bool {
	const longHeader, longHeaderID = 0x80, 6
	id := 1
	if len(packet) > 0 && packet[0]&longHeader != 0 {
		id = longHeaderID
	}
	return len(packet) > id && bytes.HasPrefix(packet[id:], s.tag[:])
}

// HandOver passes all packets but those of this process's connections to the next
// process, from now on. It reports false if the socket has no link to one.
func (s *Socket) HandOver() bool {
	if s.links.Next != nil && !s.passing.Load() {
		s.waiting = make(chan []byte, maxWaiting)
		s.passer.Go(func() { writeRecords(s.links.Next, s.waiting) })
		s.passing.Store(true)
	}
	return s.passing.Load()
}

// ReadBatch is how quic-go reads. It skips a message of no bytes.
func (s *Socket) ReadBatch(messages []ipv4.Message, flags int) (int, error) {
	if s.previous != nil {
		err := readRecord(s.previous, &messages[0])
		if err == nil {
			return 1, nil
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, err
		}
		s.previous = nil
		_ = s.links.Previous.Close()
	}
	n, err := s.batches.ReadBatch(messages, flags)
	if err != nil || !s.passing.Load() {
		return n, err
	}
	for i := range messages[:n] {
		if m := &messages[i]; !s.owns(m.Buffers[0][:m.N]) {
			s.pass(m)
			m.N = 0
		}
	}
	return n, nil
}

func (s *Socket) pass(m *ipv4.Message) {
	select {
	case s.waiting <- recordOf(m):
	default:
	}
}

// SetReadDeadline is how quic-go ends its reading.
func (s *Socket) SetReadDeadline(t time.Time) error {
	if s.links.Previous != nil {
		_ = s.links.Previous.SetReadDeadline(t) // it may have closed
	}
	return s.UDPConn.SetReadDeadline(t)
}

// Close leaves the reading to the next process. No ReadBatch may be running.
func (s *Socket) Close() error {
	if s.passing.Load() {
		close(s.waiting)
		_ = s.links.Next.SetWriteDeadline(time.Now().Add(flushTimeout))
		s.passer.Wait()
	}
	for _, link := range []net.Conn{s.links.Previous, s.links.Next} {
		if link != nil {
			_ = link.Close()
		}
	}
	err := s.UDPConn.Close()
	if s.links.Release != nil {
		err = errors.Join(err, s.links.Release())
	}
	return err
}
