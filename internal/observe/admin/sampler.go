package admin

import (
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/internal/observe/health"
	"github.com/gw/gw/internal/observe/history"
)

const (
	// snapshotTimeout bounds a request's wait for the gateway's state.
	snapshotTimeout = 2 * time.Second
	// configPoll is how soon a reloaded sample_interval takes effect.
	configPoll = time.Second
)

var errNoSnapshot = errors.New("the gateway's state cannot be read")

// runSampler is the only goroutine that takes snapshots, for samples and for
// requests alike. If one hangs, a single goroutine hangs with it, and the
// missing samples fail /livez. Close stops it.
func (s *Server) runSampler() {
	defer close(s.samplerDone)
	timer := time.NewTimer(0)
	defer timer.Stop()
	var sampled, looked time.Time
	var lastInterval time.Duration // the interval at that sample
	logged := health.Up
	for {
		select {
		case <-s.stop:
			return
		case reply := <-s.reportRequests:
			reply <- s.takeReport(false)
		case <-timer.C:
			interval := s.src.Config().Health.SampleInterval
			// The monitor learns of a longer interval from a sample, and must do so
			// before it takes the longer silence for a stall.
			if time.Since(sampled) >= interval || interval != lastInterval {
				r := s.takeReport(true)
				// Starting and draining have their own log lines.
				if r.Serving && !sampled.IsZero() && r.Health.Status != logged {
					logged = r.Health.Status
					s.logHealth(&r.Health)
				}
				sampled, lastInterval = time.Now(), interval
				looked = sampled
			} else if time.Since(looked) >= history.Step {
				s.takeReport(false) // for the history, and for the age of commands that wait
				looked = time.Now()
			}
			timer.Reset(min(interval-time.Since(sampled), configPoll))
		}
	}
}

func (s *Server) takeReport(sample bool) *Report {
	r := &Report{Snapshot: s.src.Snapshot()}
	if s.src.Upgrade != nil {
		s.src.Upgrade.addTo(&r.Snapshot)
	}
	now, cfg := time.Now(), s.src.Config()
	r.describeRoutes(cfg)
	if sample {
		s.monitor.Sample(now, &r.Snapshot, cfg.Health)
	}
	r.Health = s.monitor.Judge(now, &r.Snapshot, cfg.Health)
	s.history.Record(now, &r.Snapshot, r.Health.Components)
	r.Incidents, r.Timeline = s.history.Incidents(), s.history.Timeline()
	r.describeUndelivered(s.letters.find(r.Queues, r.ReplayFolder))
	return r
}

func (s *Server) logHealth(r *health.Report) {
	level := zerolog.WarnLevel
	if r.Status == health.Up {
		level = zerolog.InfoLevel
	}
	line := s.src.Log.WithLevel(level).Str("status", string(r.Status)).Bool("ready", r.Ready)
	if r.Status != health.Up {
		line.Stringer("cause", r.Worst())
	}
	line.Msg("health changed")
}

// report returns the state at some moment after the call.
func (s *Server) report() (*Report, error) {
	timeout := time.NewTimer(snapshotTimeout)
	defer timeout.Stop()
	reply := make(chan *Report, 1)
	for reportRequests := s.reportRequests; ; reportRequests = nil {
		select {
		case reportRequests <- reply:
		case r := <-reply:
			return r, nil
		case <-timeout.C:
			return nil, errNoSnapshot
		case <-s.stop:
			return nil, errNoSnapshot
		}
	}
}
