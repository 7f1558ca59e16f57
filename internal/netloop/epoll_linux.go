//go:build !portable

package netloop

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gw/gw/internal/task"
)

const (
	maxEvents = 128 // in one round
	// maxBusy is how long a loop runs rounds before it lets Go's scheduler and poller have a turn.
	maxBusy = 500 * time.Microsecond
)

// poller is an epoll set. It waits in Go's own poller, so an idle loop holds no thread.
type poller struct {
	loop   *task.Loop
	fd     int
	file   *os.File
	parked syscall.RawConn
	yield  int // an eventfd in the set, which makes Go's poller report the set

	mu      sync.Mutex
	sockets []*Socket // by descriptor

	// The loop owns the rest.
	events   [maxEvents]unix.EpollEvent
	targets  [maxEvents]*Socket
	count    int
	tries    int // in this wait
	yields   bool
	parkedAt time.Time
	onTry    func(uintptr) bool
}

// pollers are of the whole process, as its cores are.
var pollers struct {
	mu   sync.Mutex
	all  []*poller
	next int
}

// pollerFor returns that of a loop or, if it has none, each in turn. It is nil if descriptors have run out.
func pollerFor(loop *task.Loop) *poller {
	pollers.mu.Lock()
	defer pollers.mu.Unlock()
	if pollers.all == nil {
		for range runtime.GOMAXPROCS(0) {
			if p := newPoller(); p != nil {
				pollers.all = append(pollers.all, p)
			}
		}
	}
	for _, p := range pollers.all {
		if p.loop == loop {
			return p
		}
	}
	if pollers.all == nil {
		return nil
	}
	pollers.next++
	return pollers.all[pollers.next%len(pollers.all)]
}

func newPoller() *poller {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	p := &poller{fd: fd}
	p.yield, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		_ = unix.Close(fd)
		return nil
	}
	_ = p.control(unix.EPOLL_CTL_ADD, p.yield, unix.EPOLLIN|unix.EPOLLET, 0) // the set is new and empty
	_ = unix.SetNonblock(fd, true)                                           // so that Go's poller takes it
	p.file = os.NewFile(uintptr(fd), "epoll")
	p.parked, _ = p.file.SyscallConn() // fails only for a nil file
	p.loop, p.onTry = task.NewLoop(p), p.try
	return p
}

func (p *poller) control(op, fd int, events uint32, generation int32) error {
	event := unix.EpollEvent{Events: events, Fd: int32(fd), Pad: generation}
	_, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_CTL, uintptr(p.fd), uintptr(op), uintptr(fd), uintptr(unsafe.Pointer(&event)), 0, 0)
	return asError(errno)
}

// generations tell a socket's events from those of an earlier one with its descriptor.
var generations atomic.Int32

// add opens s on a descriptor.
func (p *poller) add(s *Socket, fd int) error {
	generation := generations.Add(1)
	s.mu.Lock()
	s.descriptor = descriptor{socket: s, poller: p, fd: fd, generation: generation}
	s.socketState = socketState{driver: &s.descriptor, loop: p.loop, writable: true}
	s.mu.Unlock()
	p.mu.Lock()
	for len(p.sockets) <= fd {
		p.sockets = append(p.sockets, nil)
	}
	p.sockets[fd] = s
	p.mu.Unlock()
	p.loop.AddSockets(1)
	return p.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN|unix.EPOLLPRI|unix.EPOLLOUT|unix.EPOLLRDHUP|unix.EPOLLET, generation)
}

// remove comes before the descriptor's close.
func (p *poller) remove(fd int) {
	p.mu.Lock()
	p.sockets[fd] = nil
	p.mu.Unlock()
	p.loop.AddSockets(-1)
}

// Poll implements task.Poller.
func (p *poller) Poll(wait bool) {
	p.count, p.tries = 0, 0
	p.yields = time.Since(p.parkedAt) > maxBusy
	if !wait && !p.yields {
		p.collect()
		return
	}
	if !wait {
		p.signalYield()
	}
	if p.parked.Read(p.onTry) != nil {
		_ = p.file.SetReadDeadline(time.Time{})
		p.collect()
	}
	if p.tries > 1 {
		p.parkedAt = time.Now()
	}
}

// try reports whether the wait is over. A loop that has been busy for long parks
// though it has events. Go polls only when nothing can run, so the goroutines that
// wait for other sockets would otherwise starve.
func (p *poller) try(uintptr) bool {
	p.tries++
	if p.count == 0 {
		p.collect()
	}
	if p.count > 0 && p.yields && p.tries == 1 {
		p.signalYield()
		return false
	}
	return p.count > 0
}

func (p *poller) signalYield() {
	one := uint64(1)
	_, _, _ = syscall.RawSyscall(unix.SYS_WRITE, uintptr(p.yield), uintptr(unsafe.Pointer(&one)), unsafe.Sizeof(one)) // it cannot fill
}

func (p *poller) collect() {
	if p.count > 0 {
		return
	}
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&p.events[0])), maxEvents, 0, 0, 0)
	if errno == 0 {
		p.count = int(n)
	}
}

// Pause implements task.Poller. Go's own sleep would last a millisecond.
func (*poller) Pause(d time.Duration) {
	length := unix.NsecToTimespec(int64(d))
	_, _, _ = syscall.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&length)), 0, 0) // a signal may end it early
}

// Interrupt implements task.Poller. It makes no system call.
func (p *poller) Interrupt() { _ = p.file.SetReadDeadline(time.Unix(1, 0)) }

// Dispatch implements task.Poller.
func (p *poller) Dispatch() {
	events := p.events[:p.count]
	p.mu.Lock()
	for i := range events {
		if fd := int(events[i].Fd); fd < len(p.sockets) {
			p.targets[i] = p.sockets[fd]
		}
	}
	p.mu.Unlock()
	for i := range events {
		if s := p.targets[i]; s != nil {
			p.targets[i] = nil
			p.dispatch(s, &events[i])
		}
	}
}

func (p *poller) dispatch(s *Socket, event *unix.EpollEvent) {
	const failed = unix.EPOLLERR | unix.EPOLLHUP
	n := news{
		readable: event.Events&(unix.EPOLLIN|unix.EPOLLRDHUP|failed) != 0,
		writable: event.Events&(unix.EPOLLOUT|failed) != 0,
		hungUp:   event.Events&(unix.EPOLLRDHUP|failed) != 0,
	}
	s.mu.Lock()
	if s.driver != driver(&s.descriptor) || s.descriptor.generation != event.Pad {
		s.mu.Unlock()
		return
	}
	s.urgent = s.urgent || event.Events&unix.EPOLLPRI != 0
	reader, writer := s.note(n)
	s.mu.Unlock()
	p.loop.Ready(reader)
	p.loop.Ready(writer)
	if n.hungUp && s.OnHangUp != nil {
		s.OnHangUp()
	}
}
