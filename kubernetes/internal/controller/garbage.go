package controller

import (
	"runtime"
	"runtime/metrics"
)

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func allocatedBytes() uint64 { return readMetric("/gc/heap/allocs:bytes") }

// collectGarbageSince follows a change that has left much garbage. Otherwise the collector would run during the
// next one, slow it down, and take both of its configs for the size of the heap. A small change is left to it.
func collectGarbageSince(allocated uint64) {
	const leastBytes, leastShare = 4 << 20, 8
	if n := allocatedBytes() - allocated; n > leastBytes && n > readMetric("/gc/heap/live:bytes")/leastShare {
		runtime.GC()
	}
}
