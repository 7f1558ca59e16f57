package suggest

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"on", "pool", "pools", "endpoints", "max_batch"}
	for text, want := range map[string]string{
		"endpionts": "endpoints", "maxBatch": "max_batch", "MAX-BATCH": "max_batch", "pol": "pool", "poolss": "pools", "upstream": "", "xy": "", "": "",
	} {
		if got := Nearest(text, names); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
