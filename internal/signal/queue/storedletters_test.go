package queue

import (
	"testing"
	"time"

	"github.com/gw/gw/config"
)

func TestHungLetterWriterKeepsMemoryWithinQueueBytes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const queueBytes, signals = 16 << 10, 400
		f := startStored(t, t.TempDir(), config.Signal{QueueBytes: queueBytes}, always(409))
		release := make(chan struct{})
		f.onDrop = func(Drop) { <-release } // holds the writer, as a pipe that is not read does
		f.send(Submission{}, numbers(0, signals)...)
		f.after(time.Minute)
		if held := f.Status().Bytes; held > queueBytes {
			t.Errorf("%d bytes are held", held)
		}
		close(release)
		f.after(time.Minute)
		f.wantLedger(0, signals, 0)
	})
}
