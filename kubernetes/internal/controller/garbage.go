package controller

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Most of the heap is the config, and of clients only handshakes and HTTP/3 leave garbage. So the heap
// gets room for the garbage of about one paceInterval, within these shares of what is live.
const (
	leastGCPercent, mostGCPercent = 15, 40
	paceInterval                  = time.Second
)

const allocatedBytes, liveBytes = "/gc/heap/allocs:bytes", "/gc/heap/live:bytes"

// collector sets the pace of garbage collection, unless GOGC does. The memory limit holds at any pace.
type collector struct {
	percent int // 0 under GOGC
	// counted is what had been allocated at the last pace, and by changes since.
	counted uint64
}

func newCollector() *collector {
	if os.Getenv("GOGC") != "" {
		return new(collector)
	}
	debug.SetGCPercent(leastGCPercent)
	return &collector{percent: leastGCPercent}
}

// start says when to call pace. What has been allocated before says nothing of the load.
func (c *collector) start() <-chan time.Time {
	c.counted = readMetric(allocatedBytes)
	return time.Tick(paceInterval)
}

func (c *collector) pace() {
	allocated := readMetric(allocatedBytes)
	percent := gcPercentFor(allocated-c.counted, readMetric(liveBytes))
	if c.percent != 0 && c.percent != percent {
		c.percent = percent
		debug.SetGCPercent(percent)
	}
	c.counted = allocated
}

func gcPercentFor(garbage, live uint64) int {
	return int(min(max(100*garbage/max(live, 1), leastGCPercent), mostGCPercent))
}

// postpone keeps the collector from running during a change, which it would make twice as slow, and
// whose two configs it would take for the size of the heap. resume collects at once if the change has left much.
// A change of many objects is collected at the usual pace, since its garbage would not fit in any case.
func (c *collector) postpone(objects int) (resume func()) {
	const fewObjects, leastBytes, leastShare = 16, 4 << 20, 8
	if c.percent == 0 {
		return func() {}
	}
	before := readMetric(allocatedBytes)
	if objects <= fewObjects {
		debug.SetGCPercent(mostGCPercent)
	}
	return func() {
		if n := readMetric(allocatedBytes) - before; n > leastBytes && n > readMetric(liveBytes)/leastShare {
			runtime.GC()
		}
		debug.SetGCPercent(c.percent)
		c.counted += readMetric(allocatedBytes) - before
	}
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
