package units

import (
	"math"
	"testing"
	"time"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "250ms": 250 * time.Millisecond, "1m30s": 90 * time.Second, "1.5s": 1500 * time.Millisecond, ".5h": 30 * time.Minute,
		"1 min": time.Minute, "15sec": 15 * time.Second, " 2 Minutes ": 2 * time.Minute, "1h 5 m": 65 * time.Minute,
		"2d": 48 * time.Hour, "3µs": 3000, "9223372036854775807ns": math.MaxInt64,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]error{
		"": errDuration, "s": errDuration, ".s": errDuration, "1.2.3s": errDuration, "1,5s": errDuration, "1 week": errDuration,
		"30": errNoUnit, "1m30": errNoUnit, "1 000 ms": errNoUnit, "-1s": errNegative,
		"9223372036854775808ns": errTooLarge, "99999999999999999999s": errTooLarge, "106751d106751d": errTooLarge,
	} {
		if got, err := ParseDuration(text); err != want { //nolint:errorlint // fixed values, never wrapped
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "33554432": 32 << 20, "32MiB": 32 << 20, "64KB": 64000, "1.5 gib": 3 << 29, "2Mi": 2 << 20, "7 B": 7} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "MiB", "-1", "10m", "1.000", "1,000", "1MiB2", "9999999TiB"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}

func TestParseDurationAllocatesNothing(t *testing.T) {
	for _, header := range [][]byte{[]byte("1 Min 2.5s"), []byte("soon")} {
		if n := testing.AllocsPerRun(100, func() { _, _ = ParseDuration(string(header)) }); n != 0 {
			t.Errorf("%s: %v allocations", header, n)
		}
	}
}

func BenchmarkParseDuration(b *testing.B) {
	for b.Loop() {
		_, _ = ParseDuration("250ms")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1h2m3.004s", "2 minutes", "1.5MiB", "64000"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDuration(text); err == nil {
			if again, _ := ParseDuration(FormatDuration(d)); d < 0 || again != d {
				t.Errorf("%v came back as %v", d, again)
			}
			// Go rounds each fraction through a float.
			if gos, err := time.ParseDuration(text); err == nil && (gos-d).Abs() > time.Duration(len(text)) {
				t.Errorf("got %v, Go gets %v", d, gos)
			}
		}
		if n, err := ParseSize(text); err == nil {
			if again, _ := ParseSize(FormatSize(n)); n < 0 || again != n {
				t.Errorf("%v came back as %v", n, again)
			}
		}
	})
}
