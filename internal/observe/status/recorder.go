package status

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
)

// Histogram counts values by size. It must not be changed, since others may share its lists.
type Histogram struct {
	Bounds []float64 `json:"bounds"` // rising upper bounds
	Counts []uint64  `json:"counts"` // not cumulative; one more than Bounds
	Sum    float64   `json:"sum"`
	// Fine counts the same values in narrow buckets, for quantiles. It has the
	// middle and the count of each bucket that is not empty, in rising order.
	Fine [][2]float64 `json:"fine,omitempty"`
}

// Quantile returns the value that a part q of all values do not exceed, or 0 if there are none.
func (h Histogram) Quantile(q float64) float64 {
	var rank float64
	for _, bucket := range h.Fine {
		rank += q * bucket[1]
	}
	var value float64
	for _, bucket := range h.Fine {
		value = bucket[0]
		rank -= bucket[1]
		if rank <= 0 {
			break
		}
	}
	return value
}

// scale is the buckets of a kind of Recorder.
type scale struct {
	unit   float64
	bounds []int64 // as reported
	fine   []int64 // as counted; each of bounds is among them
	// first is where the search in fine begins, by a value's length in bits.
	first [65]int
	empty Histogram
}

func newScale(unit float64, bounds, fine []int64) *scale {
	s := &scale{unit: unit, bounds: bounds, fine: fine}
	for length := 1; length < 64; length++ {
		s.first[length], _ = slices.BinarySearch(fine, 1<<(length-1))
	}
	s.empty = Histogram{Bounds: make([]float64, len(bounds)), Counts: make([]uint64, len(bounds)+1)}
	for i, bound := range bounds {
		s.empty.Bounds[i] = float64(bound) / unit
	}
	return s
}

var durationScale = newScale(1e9, []int64{
	1e5, 25e4, 5e5, 1e6, 25e5, 5e6, 1e7, 25e6, 5e7, 1e8, 25e7, 5e8, 1e9, 25e8, 5e9, 1e10, 3e10, 6e10, 12e10,
}, fineDurations())

// fineDurations runs from 1µs to a day. The middle of a bucket is within 7% of all its values.
func fineDurations() (bounds []int64) {
	for unit := int64(10); unit <= 1e11; unit *= 10 {
		for _, n := range []int64{100, 110, 120, 130, 145, 160, 180, 200, 225, 250, 275, 300, 330, 360, 400, 450, 500, 550, 600, 650, 720, 800, 900} {
			bounds = append(bounds, n*unit)
		}
	}
	return bounds
}

// Recorder fills a Histogram from many goroutines with no lock.
type Recorder struct {
	scale  *scale
	counts atomic.Pointer[[]atomic.Uint64] // made for the first value, so that an idle route is small
	newSum atomic.Int64                    // since the last Histogram: nanoseconds would overflow in days

	mu  sync.Mutex // guards sum
	sum float64
}

// NewRecorder counts values under rising bounds, and reports them divided by
// unit: 1e9 turns nanoseconds into seconds.
func NewRecorder(unit float64, bounds ...int64) *Recorder {
	return &Recorder{scale: newScale(unit, bounds, bounds)}
}

// NewDurationRecorder counts nanoseconds, and reports buckets from 100µs to the default call time.
func NewDurationRecorder() *Recorder { return &Recorder{scale: durationScale} }

// Record counts a value n times.
func (r *Recorder) Record(value int64, n int) {
	fine := r.scale.fine
	if r.counts.Load() == nil {
		r.counts.CompareAndSwap(nil, new(make([]atomic.Uint64, len(fine)+1)))
	}
	i := r.scale.first[bits.Len64(uint64(value))]
	for i < len(fine) && value > fine[i] {
		i++
	}
	(*r.counts.Load())[i].Add(uint64(n))
	r.newSum.Add(value * int64(n))
}

// Histogram returns the counts so far.
func (r *Recorder) Histogram() Histogram {
	s := r.scale
	h, counts := s.empty, r.counts.Load()
	if counts == nil {
		return h
	}
	h.Counts = slices.Clone(h.Counts)
	for i := range *counts {
		n := (*counts)[i].Load()
		if n == 0 {
			continue
		}
		low, high := s.fine[max(i-1, 0)], s.fine[min(i, len(s.fine)-1)]
		h.Fine = append(h.Fine, [2]float64{float64(low+high) / 2 / s.unit, float64(n)})
		reported := len(s.bounds)
		if i < len(s.fine) {
			reported, _ = slices.BinarySearch(s.bounds, high)
		}
		h.Counts[reported] += n
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sum += float64(r.newSum.Swap(0))
	h.Sum = r.sum / s.unit
	return h
}

var overheadBounds = []int64{1e4, 25e3, 5e4, 1e5, 25e4, 5e5, 1e6, 25e5, 1e7, 1e8, 1e9}

var overheadScale = newScale(1e9, overheadBounds, overheadBounds)

// NewOverheadRecorder counts nanoseconds, and reports buckets from 10µs to 1s.
func NewOverheadRecorder() *Recorder { return &Recorder{scale: overheadScale} }
