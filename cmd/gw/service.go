package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/observe/admin"
)

const watchInterval = 250 * time.Millisecond

// service is a gateway as a process: it turns the system's signals into
// reloads, upgrades and a drain, one at a time.
type service struct {
	load func() (*config.Config, error)
	// changed, if set, is polled, and asks for a reload.
	changed func() bool
	// started, if set, runs once gw serves. Its context ends with the first SIGTERM or SIGINT.
	started    func(context.Context, *gateway.Gateway)
	upgradable bool
	pidFile    string

	log               zerolog.Logger
	reloads, upgrades <-chan os.Signal
	requests          chan net.Conn // each waits for the result of a reload
	successor         net.Conn      // to the process that an upgrade starts
	upgradeState      admin.Upgrade
	drain             drainReporter
}

func (s *service) run() error {
	s.log = zerolog.New(logOutput(newTimedWriter(os.Stderr))).With().Timestamp().Logger()

	// Caught before the start, since each of these would end the process.
	// A reader of the log that goes away must not take the gateway with it.
	signal.Ignore(syscall.SIGPIPE)
	s.reloads, s.upgrades = caught(syscall.SIGHUP), caught(syscall.SIGUSR2)
	s.requests = make(chan net.Conn)
	stopping := stopContext()

	if _, err := memlimit.Set(); err != nil && os.Getenv("AUTOMEMLIMIT") != "" {
		s.log.Warn().Err(err).Msg("no memory limit is set")
	}
	cfg, err := s.load()
	if err != nil {
		return err
	}
	sockets, err := newSockets()
	if err != nil {
		return err
	}
	s.successor, err = sockets.link(reloadsFile, func(previous net.Conn) { readReloads(previous, s.requests) })
	if err != nil {
		return err
	}
	s.drain.successor, err = sockets.link(drainFile, func(previous net.Conn) { readDrainReports(previous, &s.upgradeState) })
	if err != nil {
		return err
	}
	if err := acceptReloads(s.requests); err != nil {
		s.log.Warn().Err(err).Msg("gw reload cannot reach this process; use SIGHUP")
	}
	context.AfterFunc(stopping, sockets.upgrader.Stop)
	var predecessor int
	if sockets.upgrader.HasParent() {
		predecessor = os.Getppid()
	}
	g, err := gateway.Start(cfg, gateway.Options{
		Log: logOutput(os.Stderr), Version: versionName(), OnDrop: s.drain.countDrop, Upgrade: &s.upgradeState,
		Predecessor: predecessor,
		Listen: func(network, address string) (net.Listener, error) {
			ln, err := sockets.listen(network, address)
			return ln, explainListen(err)
		},
	})
	if err != nil {
		return err
	}
	if err := s.announce(stopping, sockets); err != nil {
		_ = g.Leave(context.Background()) // it logs what it cuts off
		return err
	}
	// Libraries leave megabytes of garbage as they initialize, and a gateway that allocates nothing would keep them.
	debug.FreeOSMemory()
	if s.started != nil {
		s.started(stopping, g)
	}
	if s.serve(stopping, g, sockets) != nil {
		return errLogged
	}
	return nil
}

// announce says that this process serves. The old one of an upgrade hears it
// last, so that all others know of the new one before it leaves.
func (s *service) announce(stopping context.Context, sockets *sockets) error {
	if sockets.upgrader.HasParent() {
		if err := awaitReady(stopping, &s.upgradeState); err != nil {
			return err
		}
	}
	close(sockets.accepting)
	if err := writePIDFile(s.pidFile); err != nil {
		return fmt.Errorf("--pid-file: %w", err)
	}
	s.notify(fmt.Sprintf("MAINPID=%d\n%s", os.Getpid(), daemon.SdNotifyReady))
	return sockets.upgrader.Ready()
}

func (s *service) serve(stopping context.Context, g *gateway.Gateway, sockets *sockets) error {
	watched, endWatchdog := context.WithCancel(context.Background())
	defer endWatchdog()
	s.startWatchdog(watched, g.Live)

	var polls <-chan time.Time
	if s.changed != nil {
		polls = time.Tick(watchInterval)
	}
	for stopping.Err() == nil {
		select {
		case <-s.reloads:
			unlessStopping(stopping, func() { _ = s.reload(g) })
		case asker := <-s.requests:
			unlessStopping(stopping, func() { sendReloadResult(asker, s.reload(g)) })
		case <-polls:
			unlessStopping(stopping, func() {
				if s.changed() {
					_ = s.reload(g)
				}
			})
		case <-s.upgrades:
			if s.upgrade(sockets) {
				endWatchdog() // or it would hide a new process that is stuck
				return s.leave(stopping, g)
			}
			g.Stay()
		case <-stopping.Done():
		}
	}
	s.notify(daemon.SdNotifyStopping)
	return g.Shutdown(context.Background())
}

// leave drains after an upgrade, and passes reloads on to the new process.
func (s *service) leave(stopping context.Context, g *gateway.Gateway) error {
	left := make(chan error, 1)
	go func() { left <- s.drain.leave(g, &s.upgradeState) }()
	for stopping.Err() == nil {
		var asker net.Conn
		select {
		case <-s.reloads:
		case asker = <-s.requests:
		case err := <-left:
			select { // a quick drain must not overtake a reload that waits
			case <-s.reloads:
			case asker = <-s.requests:
			default:
				return err
			}
			left <- err
		}
		unlessStopping(stopping, func() {
			switch err := askReload(s.successor); {
			case asker != nil:
				sendReloadResult(asker, err)
			case err != nil:
				s.log.Warn().Err(err).Msg("a reload that was passed to the new process failed")
			}
		})
	}
	return <-left
}

// unlessStopping waits for work, which a file system may hang, or for a stop.
func unlessStopping(stopping context.Context, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-stopping.Done():
	}
}

// reload returns a result that the gateway has already counted and logged.
func (s *service) reload(g *gateway.Gateway) error {
	s.notify(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec())
	defer s.notify(daemon.SdNotifyReady)
	return g.Reload(s.load)
}

// upgrade reports whether a new process now serves on this one's sockets.
func (s *service) upgrade(sockets *sockets) bool {
	if !s.upgradable {
		s.log.Warn().Msg("only gw run can be upgraded")
		return false
	}
	if err := sockets.upgrader.Upgrade(); err != nil {
		s.notify(fmt.Sprintf("MAINPID=%d", os.Getpid()))
		if err := writePIDFile(s.pidFile); err != nil { // the new process may have written it
			s.log.Warn().Err(err).Msg("cannot write the pid file")
		}
		s.upgradeState.Fail(fmt.Errorf("%w; the log has the cause", err))
		s.log.Error().Err(err).Msg("upgrade failed; this process serves on")
		return false
	}
	return true
}

func caught(signals ...os.Signal) <-chan os.Signal {
	c := make(chan os.Signal, len(signals))
	signal.Notify(c, signals...)
	return c
}

// stopContext ends with the first SIGTERM or SIGINT. The second ends the
// process, without a log line, which a full pipe could block.
func stopContext() context.Context {
	ctx, stop := context.WithCancel(context.Background())
	stops := caught(syscall.SIGTERM, syscall.SIGINT)
	go func() {
		<-stops
		stop()
		<-stops
		os.Exit(1)
	}()
	return ctx
}
