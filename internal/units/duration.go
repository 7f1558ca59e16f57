// Package units reads and writes durations and sizes as people spell them.
package units

import (
	"errors"
	"math"
	"math/bits"
	"strings"
	"time"
)

// The errors are fixed values, so that text from a client costs no allocation
// and does not escape.
var (
	errDuration = errors.New("not a duration, such as 250ms, 1m30s or 2 min")
	errNoUnit   = errors.New("a duration needs a unit, such as ms, s or min")
	errNegative = errors.New("must not be negative")
	errTooLarge = errors.New("too large")
)

// ParseDuration reads Go's spellings (1m30s, 1.5s) and Flink's (1 min, 15sec,
// 2 minutes) in any letter case. It refuses a negative duration, and a number
// without a unit unless it is 0. It allocates nothing.
func ParseDuration(s string) (time.Duration, error) {
	s = strings.TrimSpace(s)
	if s == "0" {
		return 0, nil
	}
	if strings.HasPrefix(s, "-") {
		return 0, errNegative
	}
	var total int64
	for first := true; first || s != ""; first = false {
		number, name, rest := cutTerm(s)
		if !isDecimal(number) {
			return 0, errDuration
		}
		if name == "" {
			return 0, errNoUnit
		}
		unit, ok := durationUnit(name)
		if !ok {
			return 0, errDuration
		}
		term, ok := scale(number, uint64(unit))
		if !ok || term > math.MaxInt64-total {
			return 0, errTooLarge
		}
		total, s = total+term, rest
	}
	return time.Duration(total), nil
}

// FormatDuration writes d in Go's spelling without parts that are zero: 2m, not 2m0s.
func FormatDuration(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = s[:len(s)-2]
	}
	if strings.HasSuffix(s, "h0m") {
		s = s[:len(s)-2]
	}
	return s
}

var durationUnits = []struct {
	unit  time.Duration
	names []string
}{
	{time.Millisecond, []string{"ms", "milli", "millis", "millisecond", "milliseconds"}},
	{time.Second, []string{"s", "sec", "secs", "second", "seconds"}},
	{time.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{time.Hour, []string{"h", "hour", "hours"}},
	{24 * time.Hour, []string{"d", "day", "days"}},
	{time.Microsecond, []string{"us", "µs", "micro", "micros", "microsecond", "microseconds"}},
	{time.Nanosecond, []string{"ns", "nano", "nanos", "nanosecond", "nanoseconds"}},
}

func durationUnit(name string) (time.Duration, bool) {
	for _, u := range durationUnits {
		for _, n := range u.names {
			if strings.EqualFold(n, name) {
				return u.unit, true
			}
		}
	}
	return 0, false
}

// cutTerm splits a number and its unit from the start of s.
func cutTerm(s string) (number, unit, rest string) {
	const numeric = "0123456789."
	rest = strings.TrimLeft(s, numeric)
	number = s[:len(s)-len(rest)]
	rest = strings.TrimLeft(rest, " ")
	end := strings.IndexAny(rest, numeric+" ")
	if end < 0 {
		end = len(rest)
	}
	return number, rest[:end], strings.TrimLeft(rest[end:], " ")
}

func isDecimal(number string) bool {
	return number != "" && number != "." && strings.Count(number, ".") <= 1
}

// scale multiplies a decimal number by unit in integers, rounding down.
func scale(number string, unit uint64) (int64, bool) {
	whole, fraction, _ := strings.Cut(number, ".")
	var n, part uint64
	for i := range len(whole) {
		if n > math.MaxInt64/10 {
			return 0, false
		}
		n = n*10 + uint64(whole[i]-'0')
	}
	for i := len(fraction) - 1; i >= 0; i-- {
		part = (part + uint64(fraction[i]-'0')*unit) / 10
	}
	high, low := bits.Mul64(n, unit)
	return int64(low + part), high == 0 && low <= math.MaxInt64-part
}
