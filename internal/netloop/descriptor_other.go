//go:build !linux || portable

package netloop

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/gw/gw/internal/task"
)

// descriptor is the driver of Linux. Elsewhere every socket is portable, and all bytes are copied.
type descriptor struct{}

func (*Socket) openDescriptor(net.Conn, *task.Loop) bool { return false }
func (*Socket) copiesInKernel() bool                     { return false }
func (*Listener) watch(net.Listener)                     {}

func (*Listener) acceptDescriptor(*task.Task, *Socket) (netip.Addr, error) {
	return netip.Addr{}, errors.ErrUnsupported
}

// SendFile sends nothing.
func (*Socket) SendFile(*task.Task, *os.File, int64, int, time.Duration) (int, error) { return 0, nil }

// Pipe never opens.
type Pipe struct{}

// Open reports false.
func (*Pipe) Open(_, _ *Socket) bool { return false }

// Fill fails.
func (*Pipe) Fill(int64) (int, error) { return 0, errors.ErrUnsupported }

// Empty fails.
func (*Pipe) Empty(*task.Task, int, time.Duration) error { return errors.ErrUnsupported }

// TryEmpty sends nothing.
func (*Pipe) TryEmpty(int) int { return 0 }

// Close does nothing.
func (*Pipe) Close() {}
