package cache

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

func FuzzDirectives(f *testing.F) {
	f.Add(`max-age="5", x="a,\"b", s-maxage=99999999999999999999`)
	f.Add(`a="\`)
	f.Fuzz(func(t *testing.T, list string) {
		var d directives
		d.read([]byte(list + ", private"))
		if !d.noStore {
			t.Errorf("%q hides the directive that follows it", list)
		}
		for _, p := range []period{d.maxAge, d.sharedMaxAge, d.whileRevalidate, d.ifError} {
			if p.Duration < 0 || p.Duration > maxAge {
				t.Errorf("%q gives %v", list, p.Duration)
			}
		}
	})
}

func FuzzFreshness(f *testing.F) {
	f.Add("Wed, 01 Jan 2020 00:00:00 GMT", "Fri, 31 Dec 9999 00:00:00 GMT", "7")
	f.Add("Sat, 01 Jan 0000 00:00:00 GMT", "0", "99999999999999999999")
	f.Fuzz(func(t *testing.T, date, expires, age string) {
		now := time.Now()
		fields := wire.Fields{wire.NewField("Date", date), wire.NewField("Expires", expires), wire.NewField("Age", age)}
		got := readFreshness(fields, new(directives), now, now)
		if got.implied || got.age(now) < 0 || got.left(now.Add(maxAge), time.Hour) > 0 {
			t.Errorf("%+v", got)
		}
	})
}

func FuzzSelectorsDifferAsTheirRequestsDo(f *testing.F) {
	f.Add("1", "2", "1\x01b\x012", "")
	f.Fuzz(func(t *testing.T, a1, b1, a2, b2 string) {
		selector := func(a, b string) []byte {
			var fields wire.Fields
			for name, values := range map[string]string{"a": a, "b": b} {
				for value := range strings.SplitSeq(values, "\n") {
					fields = append(fields, wire.NewField(name, value))
				}
			}
			return appendSelector(nil, []string{"a", "b"}, fields)
		}
		if same := a1 == a2 && b1 == b2; bytes.Equal(selector(a1, b1), selector(a2, b2)) != same {
			t.Errorf("%q and %q against %q and %q", a1, b1, a2, b2)
		}
	})
}
