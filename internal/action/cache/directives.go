package cache

import (
	"bytes"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

// maxSeconds stands for any larger number of seconds (RFC 9111, section 1.2.2).
const maxSeconds = 1 << 31

// directives are those of Cache-Control (RFC 9111, section 5.2; RFC 5861) that a shared cache acts on.
type directives struct {
	// noStore stands for private too. With a list of names, that and no-cache count as they do without.
	noStore, noCache, public, mustRevalidate, mustUnderstand bool

	maxAge, sharedMaxAge, whileRevalidate, ifError period
}

// period is a directive's number of seconds. One that is invalid counts as 0, and of several the least.
type period struct {
	stated bool
	time.Duration
}

func (p *period) set(value []byte) {
	d, _ := parseSeconds(bytes.Trim(value, `"`))
	if !p.stated || d < p.Duration {
		p.stated, p.Duration = true, d
	}
}

// readDirectives reads the fields of a name.
func readDirectives(fields wire.Fields, name string) (d directives) {
	for i := range fields {
		if wire.EqualFold(fields[i].Name, name) {
			d.read(fields[i].Value)
		}
	}
	return d
}

func (d *directives) read(list []byte) {
	for len(list) > 0 {
		var item []byte
		var closed bool
		item, list, closed = cutQuotedItem(list)
		name, value, _ := bytes.Cut(item, []byte("="))
		name = wire.Trim(name)
		switch {
		case !closed: // the quote may hide any directive
			d.noStore = true
		case wire.HasPrefixFold(name, "no-store"), wire.HasPrefixFold(name, "private"): // also as "private; max-age=60"
			d.noStore = true
		case wire.HasPrefixFold(name, "no-cache"):
			d.noCache = true
		case wire.EqualFold(item, "public"):
			d.public = true
		case wire.EqualFold(name, "must-revalidate"), wire.EqualFold(name, "proxy-revalidate"):
			d.mustRevalidate = true
		case wire.EqualFold(name, "must-understand"):
			d.mustUnderstand = true
		case wire.EqualFold(name, "max-age"):
			d.maxAge.set(value)
		case wire.EqualFold(name, "s-maxage"):
			d.sharedMaxAge.set(value)
		case wire.EqualFold(name, "stale-while-revalidate"):
			d.whileRevalidate.set(value)
		case wire.EqualFold(name, "stale-if-error"):
			d.ifError.set(value)
		}
	}
}

// cutQuotedItem splits the first item off a list whose items may quote a comma. closed is false if a quote has no end.
func cutQuotedItem(list []byte) (item, rest []byte, closed bool) {
	quoted := false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == ',' && !quoted:
			return wire.Trim(list[:i]), list[i+1:], true
		}
	}
	return wire.Trim(list), nil, !quoted
}

func parseSeconds(digits []byte) (d time.Duration, ok bool) {
	var seconds int64
	for _, c := range digits {
		if c < '0' || c > '9' {
			return 0, false
		}
		seconds = min(seconds*10+int64(c-'0'), maxSeconds)
	}
	return time.Duration(seconds) * time.Second, len(digits) > 0
}
