package spool

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSuccessorReadsOnlyOnceItHasTheOldSegments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		old := start(t, dir)
		old.add("sent", "old")
		next := start(t, dir)
		next.add("new")
		old.add("late")
		old.read()
		old.settle("sent")
		time.Sleep(time.Second)
		want(t, "while the old one runs", next.read(), nil)
		want(t, "close", old.Close(), nil)
		time.Sleep(time.Second)
		next.add("newer")
		want(t, "afterwards", next.read(), []string{"old", "late", "new", "newer"})
		want(t, "counted", next.stored.Load(), 4)
	})
}

func TestSignalsOfAFailedSuccessorAreAdoptedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		old := start(t, dir)
		old.add("a")
		old.read()
		failed := start(t, dir)
		failed.add("b")
		want(t, "close", failed.Close(), nil)
		for range 2 {
			old.AdoptLeftovers()
			synctest.Wait()
		}
		old.add("c")
		want(t, "read", old.read(), []string{"b", "c"})
		want(t, "counted", old.stored.Load(), 3)
	})
}

// Two upgrades in quick succession leave two processes that wait for the folder.
func TestNoProcessTakesTheSegmentsOfOneThatRuns(t *testing.T) {
	for name, thirdLooksFirst := range map[string]bool{"second looks first": false, "third looks first": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := diskFolder(t.TempDir())
				first := start(t, dir)
				first.add("1")
				second := start(t, dir)
				second.add("2a")
				time.Sleep(adoptInterval / 2)
				third := start(t, dir)
				third.add("3a")
				if thirdLooksFirst {
					time.Sleep(adoptInterval * 3 / 4)
				}
				want(t, "close", first.Close(), nil)
				time.Sleep(time.Second)
				second.add("2b")
				third.add("3b")
				want(t, "the third, while the second runs", third.read(), nil)
				want(t, "the second", second.read(), []string{"1", "2a", "2b"})
				second.settle("1", "2a")
				time.Sleep(2 * quietUsually)
				want(t, "close", second.Close(), nil)
				time.Sleep(time.Second)
				want(t, "the third", third.read(), []string{"2b", "3a", "3b"})
				want(t, "lost", second.lost+third.lost, 0)
			})
		})
	}
}

func TestWaitingProcessAdoptsASuccessorThatHasFailedMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		first := start(t, dir)
		first.add("first", "settled 1")
		second := start(t, dir)
		second.add("second")
		third := start(t, dir)
		third.add("third", "settled 3")
		want(t, "close", third.Close(), nil)
		want(t, "close", first.Close(), nil)
		time.Sleep(time.Second)
		want(t, "read", second.read(), []string{"first", "settled 1", "second", "third", "settled 3"})
		second.settle("settled 1", "settled 3")
		time.Sleep(2 * quietUsually) // for copies
		second.add("later")
		want(t, "close", second.Close(), nil)
		want(t, "after a restart", start(t, dir).read(), []string{"first", "second", "third", "later"})
	})
}

func TestLeftoversWaitForTheEndOfTheirProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newMemoryFolder()
		old := start(t, dir)
		failing := start(t, dir)
		failing.add("a")
		old.AdoptLeftovers()
		time.Sleep(time.Second)
		want(t, "while it runs", old.read(), nil)
		failing.add("b")
		want(t, "close", failing.Close(), nil)
		time.Sleep(time.Second)
		want(t, "afterwards", old.read(), []string{"a", "b"})
	})
}
