package controller

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

// Most of the heap is the config, and most garbage is the controller's own. So it is collected
// early while the processor has time for that, and later once requests need that time.
const (
	quietGCPercent, busyGCPercent = 15, 40
	// The process is busy if it has used busyTime of a processor in paceInterval, besides that for changes.
	paceInterval = time.Second
	busyTime     = 400 * time.Millisecond
	// leastRoom keeps a small heap from being collected all the time.
	leastRoom = 8 << 20
)

const allocatedBytes, liveBytes = "/gc/heap/allocs:bytes", "/gc/heap/live:bytes"

// collector sets the pace of garbage collection, unless GOGC does. The memory limit holds at any pace.
type collector struct {
	percent int // 0 under GOGC
	// counted is the processor time at the last pace, and that of the changes since.
	counted time.Duration
}

func newCollector() *collector {
	if os.Getenv("GOGC") != "" {
		return new(collector)
	}
	debug.SetGCPercent(quietGCPercent)
	return &collector{percent: quietGCPercent}
}

// start says when to call pace. The time used before says nothing of the load.
func (c *collector) start() <-chan time.Time {
	c.counted = processorTime()
	return time.Tick(paceInterval)
}

// pace takes the processorTime so far, and the size of the live heap.
func (c *collector) pace(used time.Duration, live uint64) {
	percent := quietGCPercent
	if used-c.counted >= busyTime {
		percent = busyGCPercent
	}
	percent = max(percent, int(100*leastRoom/max(live, leastRoom)))
	if c.percent != 0 && c.percent != percent {
		c.percent = percent
		debug.SetGCPercent(percent)
	}
	c.counted = used
}

// postpone keeps the collector from running during a change, which it would make twice as slow, and
// whose two configs it would take for the size of the heap. resume collects at once if the change has left much.
// A change of many objects is collected at the usual pace, since its garbage would not fit in any case.
func (c *collector) postpone(objects int) (resume func()) {
	const fewObjects, leastBytes, leastShare = 16, 4 << 20, 8
	if c.percent == 0 {
		return func() {}
	}
	before, began := readMetric(allocatedBytes), processorTime()
	if objects <= fewObjects {
		debug.SetGCPercent(max(c.percent, busyGCPercent))
	}
	return func() {
		if n := readMetric(allocatedBytes) - before; n > leastBytes && n > readMetric(liveBytes)/leastShare {
			runtime.GC()
		}
		debug.SetGCPercent(c.percent)
		c.counted += processorTime() - began
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
