package main

import "testing"

func TestMedian(t *testing.T) {
	for want, values := range map[float64][]float64{0: nil, 7: {7}, 2: {9, 1, 2}, 2.5: {3, 1, 100, 2}} {
		if got := median(values); got != want {
			t.Errorf("median(%v) = %v, want %v", values, got, want)
		}
	}
}

func TestPercentiles(t *testing.T) {
	var values []float64
	for v := 2000.0; v > 0; v-- {
		values = append(values, v)
	}
	var got tally
	if got.setLatencies(values); got != (tally{P50: 1000, P99: 1980, P999: 1998}) {
		t.Errorf("got %+v", got)
	}
}

func TestFlatTellsALeakFromWarmUpAndNoise(t *testing.T) {
	for name, tc := range map[string]struct {
		at   func(i int) float64
		want bool
	}{
		"warm-up": {func(i int) float64 { return float64(min(i, 20)) * 5 }, true},
		"spikes":  {func(i int) float64 { return 100 + 500*float64(i%10/9) }, true},
		"leak":    {func(i int) float64 { return 100 + float64(i) }, false},
	} {
		series := make([]float64, 100)
		for i := range series {
			series[i] = tc.at(i)
		}
		if early, late := drift(series); flat(early, late, 5) != tc.want {
			t.Errorf("%s: from %v to %v, want flat = %v", name, early, late, tc.want)
		}
	}
}

func TestMediansKeepEveryError(t *testing.T) {
	got := medians([]figures{{cpu: 30, errorCount: 0}, {cpu: 10, errorCount: 4}, {cpu: 12, errorCount: 0}})
	if got[cpu] != 12 || got[errorCount] != 4 {
		t.Errorf("got %v", got)
	}
}
