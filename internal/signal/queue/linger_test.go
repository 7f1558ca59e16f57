package queue

import (
	"testing"
	"time"

	"github.com/gw/gw/config"
)

func sizesOf(requests []request) (sizes [4]int) {
	for i, r := range requests {
		sizes[i] = len(r.numbers)
	}
	return sizes
}

func TestSignalsLingerOnDiskAndLeaveAsOneBatch(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startStored(t, t.TempDir(), config.Signal{Linger: time.Minute, MaxBatch: 1 << 20, MaxBatchBytes: 8 << 20}, always(204))
		for round := range 2 {
			for n := range 50 { // more than one read brings back
				f.send(Submission{}, numbers(round*50000+n*1000, round*50000+(n+1)*1000)...)
				want(t, "batches before the linger has passed", len(f.after(time.Second)), 0)
			}
			st := f.Status()
			want(t, "bytes in memory, signals that linger, and their age", [3]int{int(st.Bytes), int(st.Lingering), int(st.OldestAge)}, [3]int{0, 50000, 50})
			want(t, "batches", sizesOf(f.after(11*time.Second)), [4]int{50000})
		}
		f.wantTook(numbers(0, 100000)...)
	})
}

func TestLingeringEndsWithAFullBatchOrAClose(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startStored(t, t.TempDir(), config.Signal{Linger: time.Minute, MaxBatch: 10}, always(204))
		f.send(Submission{}, numbers(0, 7)...)
		f.send(Submission{}, numbers(7, 12)...)
		want(t, "the full batch", sizesOf(f.after(30*time.Second)), [4]int{10})
		f.send(Submission{}, 12)
		want(t, "its rest, by the time of the first of those", sizesOf(f.after(31*time.Second)), [4]int{3})
		f.send(Submission{}, 13, 14)
		f.closeWithin(time.Second)
		f.wantTook(numbers(0, 15)...)
	})
}

func TestLingeringEndsAtHalfOfTheTTL(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startStored(t, t.TempDir(), config.Signal{Linger: time.Minute, TTL: 70 * time.Second}, always(204))
		f.send(Submission{}, 1)
		want(t, "batches", len(f.after(34*time.Second)), 0)
		want(t, "batches", len(f.after(2*time.Second)), 1)
	})
}
