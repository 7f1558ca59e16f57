package controller

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// changeGCPercent leaves room for the garbage of one change. The memory limit still holds.
const changeGCPercent = 60

// postponeCollection keeps the collector from running during a change, which it would make twice as slow,
// and whose two configs it would take for the size of the heap. resume collects at once if the change has left much.
func postponeCollection() (resume func()) {
	const leastBytes, leastShare = 4 << 20, 8
	const allocated, live, percent = "/gc/heap/allocs:bytes", "/gc/heap/live:bytes", "/gc/gogc:percent"
	before, usual := readMetric(allocated), int(readMetric(percent))
	if usual < 0 || usual >= changeGCPercent { // GOGC says so
		return func() {}
	}
	debug.SetGCPercent(changeGCPercent)
	return func() {
		if n := readMetric(allocated) - before; n > leastBytes && n > readMetric(live)/leastShare {
			runtime.GC()
		}
		debug.SetGCPercent(usual)
	}
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
