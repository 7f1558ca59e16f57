package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/cloudflare/tableflip"

	"github.com/gw/gw/internal/netloop"
)

// sockets opens listening sockets that an upgrade hands to the new process.
type sockets struct {
	upgrader *tableflip.Upgrader
	// accepting is closed once this process may take connections from the sockets.
	accepting chan struct{}
}

func newSockets() (*sockets, error) {
	upgrader, err := tableflip.New(tableflip.Options{})
	return &sockets{upgrader, make(chan struct{})}, err
}

func (s *sockets) listen(network, address string) (net.Listener, error) {
	if strings.HasSuffix(address, ":0") {
		return netloop.Listen(network, address) // any free port: the address does not tell such sockets apart
	}
	ln, err := s.upgrader.Listener(network, address)
	if ln == nil || err != nil { // not inherited, or released before the upgrade
		if ln, err = netloop.Listen(network, address); err != nil {
			return nil, err
		}
		if err := s.upgrader.AddListener(network, address, ln.(tableflip.Listener)); err != nil {
			ln.Close()
			return nil, err
		}
	}
	l := &listener{Listener: ln.(tableflip.Listener), sockets: s, accepting: s.accepting, closed: make(chan struct{})}
	l.release = sync.OnceValue(func() error {
		close(l.closed)
		return s.release(func(null *os.File) error { return s.upgrader.AddListener(network, address, placeholder{File: null}) })
	})
	return l, nil
}

// release closes tableflip's copy of a socket, which would keep the port of a
// removed listener open with nobody accepting. tableflip cannot forget a
// socket, only replace it, and leaves the closing to a finalizer.
func (s *sockets) release(replace func(null *os.File) error) error {
	select {
	case <-s.upgrader.Exit(): // it has closed all its copies
		return nil
	default:
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	defer runtime.GC()
	return replace(null)
}

// placeholder is a file in the shape of a listener. Only its descriptor is used.
type placeholder struct {
	*os.File
}

func (placeholder) Accept() (net.Conn, error) { return nil, net.ErrClosed }
func (placeholder) Addr() net.Addr            { return nil }

type listener struct {
	tableflip.Listener
	sockets   *sockets
	accepting <-chan struct{}
	closed    chan struct{}
	release   func() error
}

var _ netloop.Shared = (*listener)(nil)

func (l *listener) Unwrap() net.Listener { return l.Listener }

// AwaitTurn leaves all connections to the old process of an upgrade until this one is ready.
func (l *listener) AwaitTurn() {
	select {
	case <-l.accepting:
	case <-l.closed:
	}
}

func (l *listener) Accept() (net.Conn, error) {
	l.AwaitTurn()
	return l.Listener.Accept()
}

func (l *listener) Close() error { return errors.Join(l.Listener.Close(), l.release()) }

func explainListen(err error) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; stop the program that has this port, or choose another", err)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("%w; a port below 1024 needs root or CAP_NET_BIND_SERVICE", err)
	}
	return err
}
