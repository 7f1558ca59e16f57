package replay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/gw/gw/internal/statedir"
)

// Each process has its own socket in this folder of the state folder, so that an
// upgrade hands nothing over. A connection carries one list of letters, and one Result.
const socketFolder = "replay"

// transferTimeout bounds the reading of a list, and the writing of its Result.
const transferTimeout = 30 * time.Second

// Letter is a signal on its way into a gateway.
type Letter struct {
	Route, Origin string
	SenderID      string
	Envelope      string // its members but the signal, without braces
	Signal        string
}

// Result is what a gateway did with the first letters of a list.
type Result struct {
	// Refusals has an entry for each: empty if it was taken, or else why it was not.
	Refusals []string
	// Busy says why the rest must be offered again.
	Busy string
}

// Socket takes letters from whoever may use a state folder.
type Socket struct {
	path     string
	listener *net.UnixListener
	cancel   context.CancelFunc
	serving  sync.WaitGroup
}

// Listen calls take for each list, on goroutines that Close waits for. Its context ends with Close.
func Listen(stateDir string, take func(context.Context, []Letter) Result) (*Socket, error) {
	dir := filepath.Join(stateDir, socketFolder)
	if err := statedir.Make(dir); err != nil { // for its owner alone, whatever the mode of stateDir
		return nil, err
	}
	others, _ := dialAll(dir) // it removes the sockets of killed processes
	closeAll(others)

	name := rand.Text()[:8]
	s := &Socket{path: filepath.Join(dir, name)}
	err := withAddress(dir, name, func(address *net.UnixAddr) (err error) {
		s.listener, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.listener.SetUnlinkOnClose(false) // its address held only for that call
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.serving.Go(func() {
		for ctx.Err() == nil {
			conn, err := s.listener.Accept()
			if err == nil {
				s.serving.Go(func() { serve(ctx, conn, take) })
			} else if !errors.Is(err, net.ErrClosed) {
				_ = pause(ctx, 100*time.Millisecond) // for a descriptor
			}
		}
	})
	return s, nil
}

func serve(ctx context.Context, conn net.Conn, take func(context.Context, []Letter) Result) {
	defer conn.Close()
	// Each error below is the end of the connection, which the other side reports.
	_ = conn.SetReadDeadline(time.Now().Add(transferTimeout))
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()
	var letters []Letter
	if json.NewDecoder(conn).Decode(&letters) != nil {
		return
	}
	result := take(ctx, letters)
	_ = conn.SetWriteDeadline(time.Now().Add(transferTimeout))
	_ = json.NewEncoder(conn).Encode(result)
}

// Reachable reports whether the socket is still in its folder.
func (s *Socket) Reachable() bool {
	_, err := os.Lstat(s.path)
	return err == nil
}

// Close returns once the lists that have arrived have their results.
func (s *Socket) Close() {
	_ = os.Remove(s.path) // the next Listen removes one that stays
	s.cancel()
	_ = s.listener.Close()
	s.serving.Wait()
}

// dialAll connects to each socket in dir, and removes those that nobody listens on.
func dialAll(dir string) (conns []net.Conn, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Type() != fs.ModeSocket {
			continue
		}
		var conn net.Conn
		err := withAddress(dir, entry.Name(), func(address *net.UnixAddr) (err error) {
			conn, err = net.DialUnix("unix", nil, address)
			return err
		})
		switch {
		case err == nil:
			conns = append(conns, conn)
		case errors.Is(err, syscall.ECONNREFUSED):
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		case !errors.Is(err, fs.ErrNotExist):
			closeAll(conns)
			return nil, err
		}
	}
	return conns, nil
}

func closeAll(conns []net.Conn) {
	for _, conn := range conns {
		_ = conn.Close() // it has carried nothing
	}
}

// withAddress calls use with the address of a socket in dir. An address holds
// only some 100 bytes, so on Linux it leads through a descriptor of the folder.
func withAddress(dir, name string, use func(*net.UnixAddr) error) error {
	if runtime.GOOS == "linux" {
		folder, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer folder.Close()
		dir = fmt.Sprint("/proc/self/fd/", folder.Fd())
	}
	return use(&net.UnixAddr{Net: "unix", Name: filepath.Join(dir, name)})
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
