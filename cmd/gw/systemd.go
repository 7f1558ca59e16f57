package main

import (
	"context"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// notify tells systemd, when it is the parent.
func (s *service) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		s.log.Warn().Err(err).Msg("cannot notify systemd")
	}
}

// startWatchdog feeds the unit's WatchdogSec while gw is live, until ctx ends.
func (s *service) startWatchdog(ctx context.Context, live func() bool) {
	limit, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		s.log.Warn().Err(err).Msg("cannot read systemd's watchdog setting")
	}
	if limit == 0 {
		return
	}
	// It names this process, and the one that an upgrade starts must feed it too.
	_ = os.Unsetenv("WATCHDOG_PID")
	go func() {
		for ticks := time.Tick(limit / 2); ctx.Err() == nil; <-ticks {
			if live() {
				s.notify(daemon.SdNotifyWatchdog)
			}
		}
	}()
}
