package spool

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestBusyClientsShareASyncAndWaitBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		f := start(t, dir)
		f.SetLimits(Limits{Bytes: 1 << 30, Buffer: 64 << 10}) // so that no new segment adds steps
		// sendInTurn returns the writes and syncs that some clients take, when each lets the writer run.
		sendInTurn := func(clients int) (steps int, waited time.Duration) {
			began, before := time.Now(), dir.steps
			var waiting sync.WaitGroup
			for range clients {
				waiting.Go(func() { f.add("a") })
				synctest.Wait()
			}
			waiting.Wait()
			return dir.steps - before, time.Since(began)
		}
		const busy = 2 * leastBusyClients
		becomeBusy := func() {
			release := dir.hang()
			writes := []Write{f.begin("a")}
			synctest.Wait()
			for range busy - 1 {
				writes = append(writes, f.begin("a"))
			}
			release()
			for _, w := range writes {
				want(t, "error", w.Wait(), nil)
			}
		}

		becomeBusy()
		steps, waited := sendInTurn(busy - 1)
		want(t, "steps of the last group's clients", steps, 2)
		want(t, "their wait", waited, 0)

		steps, waited = sendInTurn(2)
		want(t, "steps when most have left", steps, 2)
		want(t, "their wait", waited, maxGatherWait)

		_, waited = sendInTurn(1)
		want(t, "the wait of a lone client afterwards", waited, 0)

		becomeBusy()
		time.Sleep(maxGatherWait)
		_, waited = sendInTurn(1)
		want(t, "the wait of a lone client after a pause", waited, 0)
	})
}
