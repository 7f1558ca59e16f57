package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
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

	log zerolog.Logger
}

func (s *service) run() error {
	out := logOutput()
	s.log = zerolog.New(out).With().Timestamp().Logger()

	// Caught before the start, since each of these would end the process.
	// A reader of the log that goes away must not take the gateway with it.
	signal.Ignore(syscall.SIGPIPE)
	reloads, upgrades := caught(syscall.SIGHUP), caught(syscall.SIGUSR2)
	stopping := stopContext()

	if _, err := memlimit.Set(); err != nil && os.Getenv("AUTOMEMLIMIT") != "" {
		s.log.Warn().Err(err).Msg("no memory limit is set")
	}
	cfg, err := s.load()
	if err != nil {
		return err
	}
	sockets, err := newSockets(s.pidFile)
	if err != nil {
		return err
	}
	context.AfterFunc(stopping, sockets.upgrader.Stop)
	g, err := gateway.Start(cfg, gateway.Options{Log: out, Version: versionName(), Listen: func(network, address string) (net.Listener, error) {
		ln, err := sockets.listen(network, address)
		return ln, explainListen(err)
	}})
	if err != nil {
		return err
	}
	// systemd must know the new process before the old one leaves.
	s.notify(fmt.Sprintf("MAINPID=%d\n%s", os.Getpid(), daemon.SdNotifyReady))
	if err := sockets.upgrader.Ready(); err != nil {
		_ = g.Leave(context.Background()) // it logs what it cuts off
		return err
	}
	if s.started != nil {
		s.started(stopping, g)
	}
	if s.serve(stopping, g, sockets, reloads, upgrades) != nil {
		return errLogged
	}
	return nil
}

func (s *service) serve(stopping context.Context, g *gateway.Gateway, sockets *sockets, reloads, upgrades <-chan os.Signal) error {
	var polls <-chan time.Time
	if s.changed != nil {
		polls = time.Tick(watchInterval)
	}
	for stopping.Err() == nil {
		select {
		case <-reloads:
			unlessStopping(stopping, func() { s.reload(g) })
		case <-polls:
			unlessStopping(stopping, func() {
				if s.changed() {
					s.reload(g)
				}
			})
		case <-upgrades:
			if s.upgrade(sockets) {
				return g.Leave(context.Background())
			}
		case <-stopping.Done():
		}
	}
	s.notify(daemon.SdNotifyStopping)
	return g.Shutdown(context.Background())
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

func (s *service) reload(g *gateway.Gateway) {
	s.notify(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec())
	_ = g.Reload(s.load) // it counts and logs its result
	s.notify(daemon.SdNotifyReady)
}

// upgrade reports whether a new process now serves on this one's sockets.
func (s *service) upgrade(sockets *sockets) bool {
	if !s.upgradable {
		s.log.Warn().Msg("only gw run can be upgraded")
		return false
	}
	if err := sockets.upgrader.Upgrade(); err != nil {
		s.notify(fmt.Sprintf("MAINPID=%d", os.Getpid()))
		s.log.Error().Err(err).Msg("upgrade failed; this process serves on")
		return false
	}
	return true
}

// notify tells systemd, when it is the parent.
func (s *service) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		s.log.Warn().Err(err).Msg("cannot notify systemd")
	}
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
