package main

import (
	"errors"
	"net"
	"os"

	"github.com/gw/gw/internal/quicsocket"
)

var _ quicsocket.Opener = (*listener)(nil)

// OpenQUIC opens the listener's UDP socket, which an upgrade hands over with a link for its packets.
func (l *listener) OpenQUIC() (*quicsocket.Socket, error) {
	s, address := l.sockets, l.Addr().String()
	name, linkName := "udp "+address, "packets "+address
	var links quicsocket.Links
	udp := s.inheritUDP(name)
	var err error
	if udp != nil {
		links.Previous, err = s.linkToPrevious(linkName)
	} else if udp, err = quicsocket.Listen(address); err != nil {
		return nil, explainListen(err)
	}
	if err == nil {
		links.Next, err = s.linkToNext(linkName)
	}
	if err == nil {
		err = s.keepUDP(name, udp)
	}
	links.Release = func() error {
		return s.release(func(null *os.File) error {
			return errors.Join(s.upgrader.AddFile(name, null), s.upgrader.AddFile(linkName, null))
		})
	}
	socket := quicsocket.New(udp, links)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket, nil
}

// inheritUDP returns nil for a socket that is not inherited, or was released before the upgrade.
func (s *sockets) inheritUDP(name string) *net.UDPConn {
	file, _ := s.upgrader.File(name) // opening it anew will tell why that fails
	if file == nil {
		return nil
	}
	defer file.Close()
	conn, _ := net.FilePacketConn(file)
	udp, _ := conn.(*net.UDPConn)
	return udp
}

func (s *sockets) keepUDP(name string, udp *net.UDPConn) error {
	file, err := udp.File()
	if err != nil {
		return err
	}
	defer file.Close()
	return s.upgrader.AddFile(name, file)
}
