package cache

import (
	"net/http"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

const (
	// A heuristic lifetime is a tenth of the time since Last-Modified (RFC 9111, section 4.2.2), up to a day.
	heuristicShare, maxHeuristic = 10, 24 * time.Hour
	maxAge                       = maxSeconds * time.Second
)

// freshness says for how long a response may be used (RFC 9111, section 4.2).
type freshness struct {
	received   time.Time
	initialAge time.Duration
	lifetime   time.Duration
	// implied is set if the response states no lifetime. A route's ttl then takes the heuristic's place.
	implied bool
	// How long it may be used once it is stale.
	whileRevalidate, ifError time.Duration
}

func readFreshness(fields wire.Fields, d *directives, sent, received time.Time) freshness {
	date, dated := readDate(fields, "date")
	if !dated {
		date = received
	}
	f := freshness{received: received, initialAge: statedAge(fields, received.Sub(sent))}
	// Date is rounded down, which would otherwise take up to a second off each lifetime.
	f.initialAge = min(max(f.initialAge, received.Sub(date.Add(time.Second))), maxAge)
	pragma := readDirectives(fields, "pragma")
	switch {
	case d.noCache:
	case d.sharedMaxAge.stated:
		f.lifetime = d.sharedMaxAge.Duration
	case d.maxAge.stated:
		f.lifetime = d.maxAge.Duration
	case hasField(fields, "expires"):
		if expires, valid := readDate(fields, "expires"); valid {
			f.lifetime = min(max(expires.Sub(date), 0), maxAge)
		}
	case pragma.noCache:
	default:
		f.implied = true
		if modified, valid := readDate(fields, "last-modified"); valid {
			f.lifetime = min(max(date.Sub(modified), 0)/heuristicShare, maxHeuristic)
		}
	}
	if !d.noCache && !d.mustRevalidate {
		f.whileRevalidate, f.ifError = d.whileRevalidate.Duration, d.ifError.Duration
	}
	return f
}

// statedAge is the age that another cache has given a response. One that is not a single number makes it stale.
func statedAge(fields wire.Fields, delay time.Duration) (age time.Duration) {
	found := false
	for _, f := range fields {
		if !wire.EqualFold(f.Name, "age") {
			continue
		}
		stated, valid := parseSeconds(f.Value)
		if found || !valid {
			return maxAge
		}
		age, found = stated+delay, true
	}
	return age
}

func (f *freshness) age(now time.Time) time.Duration {
	return min(f.initialAge+max(now.Sub(f.received), 0), maxAge)
}

// left returns how much longer the response is fresh. Below 0, it is for how long it has been stale.
func (f *freshness) left(now time.Time, ttl time.Duration) time.Duration {
	if f.implied && ttl > 0 {
		return ttl - now.Sub(f.received)
	}
	return f.lifetime - f.age(now)
}

func readDate(fields wire.Fields, name string) (date time.Time, valid bool) {
	value, _ := fields.Named([]byte(name))
	return parseDate(value)
}

func parseDate(value []byte) (date time.Time, valid bool) {
	if len(value) == 0 {
		return time.Time{}, false
	}
	date, err := http.ParseTime(string(value))
	return date, err == nil
}

func hasField(fields wire.Fields, name string) bool {
	_, has := fields.Named([]byte(name))
	return has
}
