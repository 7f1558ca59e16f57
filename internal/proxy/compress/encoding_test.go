package compress

import (
	"io"
	"math/rand/v2"
	"runtime"
	"testing"
)

func TestEncoderTakesNoMoreThanItCountsAs(t *testing.T) {
	text := make([]byte, 1<<20)
	for i := range text {
		text[i] = 'a' + byte(rand.IntN(8))
	}
	liveHeap := func() int64 {
		runtime.GC()
		runtime.GC() // which empties the pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, e := range Encodings {
		before, encoder := liveHeap(), e.newEncoder()
		encoder.Reset(io.Discard)
		for start := 0; start < len(text); start += 64 << 10 {
			if _, err := encoder.Write(text[start:][:64<<10]); err != nil {
				t.Fatal(err)
			}
		}
		took := liveHeap() - before
		if took > encoderBytes {
			t.Errorf("%s takes %d bytes", e.name, took)
		}
		runtime.KeepAlive(encoder)
	}
	runtime.KeepAlive(text)
}
