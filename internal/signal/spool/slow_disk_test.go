package spool_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/gw/gw/internal/signal/queue"
	"github.com/gw/gw/internal/signal/spool"
	"github.com/gw/gw/internal/task"
)

type runnerFunc func()

func (f runnerFunc) Run() { f() }

// No time passes here, so it is not the loop's watchdog that lets the second task run.
func TestSlowDiskHoldsUpNoOtherTaskOfTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, disk := newParkingModel(t, 0), spool.NewMemoryDisk()
		events := m.start(disk, m.sink)
		defer events.stop(t)
		synctest.Wait()
		release := disk.Hang()

		loop := task.NewLoop(nil)
		acceptances := make(chan queue.Acceptance, 2)
		for range cap(acceptances) {
			request := new(task.Task)
			request.Start(loop, runnerFunc(func() {
				request.Stop()
				s := &queue.Submission{Now: time.Now(), Signals: [][]byte{[]byte(`{}`)}, Task: request}
				reservation, err := events.Reserve(s)
				if err != nil {
					t.Error(err)
					return
				}
				acceptances <- reservation.Commit(s)
			}))
			request.Wake()
			synctest.Wait()
		}
		if got := len(acceptances); got != cap(acceptances) {
			t.Errorf("%d of %d requests got to their wait for the disk", got, cap(acceptances))
		}
		release()
		for range len(acceptances) {
			if err := (<-acceptances).Wait(); err != nil {
				t.Error(err)
			}
		}
		time.Sleep(time.Second) // for the watchdog to stop
	})
}
