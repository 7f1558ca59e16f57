//go:build !linux

package sock

import (
	"os"

	"github.com/gw/gw/internal/proto/buffer"
)

// direct exists on Linux only; elsewhere Conn takes its portable path.
type direct struct{}

func newDirect(*Conn) *direct { return nil }

func (*direct) read([]byte) (int, error)       { panic("unreachable") }
func (*direct) write(_, _ []byte) (int, error) { panic("unreachable") }
func (*direct) readEach(Receiver) error        { panic("unreachable") }
func (*direct) pace(int)                       { panic("unreachable") }
func (*direct) queued() int                    { panic("unreachable") }
func (*direct) quiet() bool                    { panic("unreachable") }
func (*direct) peerClosed() bool               { panic("unreachable") }

// Pipe exists on Linux only.
type Pipe struct{}

// NewPipe returns nil: the bytes must be copied.
func NewPipe(_, _ *Conn) *Pipe { return nil }

// Move is never reached.
func (*Pipe) Move(int64) (n int, readErr, writeErr error) { panic("unreachable") }

// Close is never reached.
func (*Pipe) Close() { panic("unreachable") }

func (*direct) writeLast([]byte) error   { panic("unreachable") }
func (*direct) writeAndEnd([]byte) error { panic("unreachable") }

func (*direct) ask(*buffer.Buffer, Destination) (*buffer.Buffer, int, error) { panic("unreachable") }

// SendFile sends nothing: the bytes must be copied.
func (*Conn) SendFile(*os.File, int64, int) (sent int, err error) { return 0, nil }
