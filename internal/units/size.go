package units

import (
	"errors"
	"strconv"
	"strings"
)

var errSize = errors.New("not a size, such as 33554432, 32MiB or 64KB")

// sizeUnits has the binary units first, largest first, for FormatSize.
var sizeUnits = []struct {
	name  string
	bytes int64
}{
	{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},
	{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"KB", 1e3},
	{"Ti", 1 << 40}, {"Gi", 1 << 30}, {"Mi", 1 << 20}, {"Ki", 1 << 10},
	{"B", 1}, {"bytes", 1}, {"", 1},
}

// ParseSize reads a number of bytes, with or without a unit in any letter
// case. KB is 1,000 bytes and KiB is 1,024. A lone K, M or G is refused, since
// nginx reads it one way and Kubernetes the other.
func ParseSize(s string) (int64, error) {
	s = strings.TrimSpace(s)
	if strings.HasPrefix(s, "-") {
		return 0, errNegative
	}
	number, name, rest := cutTerm(s)
	if !isDecimal(number) || rest != "" {
		return 0, errSize
	}
	for _, u := range sizeUnits {
		if !strings.EqualFold(u.name, name) {
			continue
		}
		if u.bytes == 1 && strings.Contains(number, ".") {
			return 0, errSize
		}
		n, ok := scale(number, uint64(u.bytes))
		if !ok {
			return 0, errTooLarge
		}
		return n, nil
	}
	if name = strings.ToUpper(name); len(name) == 1 && strings.ContainsAny(name, "KMGT") {
		return 0, errors.New("ambiguous unit: write " + number + name + "iB or " + number + name + "B")
	}
	return 0, errSize
}

// FormatSize writes n in the first unit that divides it, binary before decimal.
func FormatSize(n int64) string {
	for _, u := range sizeUnits {
		if n != 0 && u.bytes > 1 && n%u.bytes == 0 {
			return strconv.FormatInt(n/u.bytes, 10) + u.name
		}
	}
	return strconv.FormatInt(n, 10)
}
