package filters

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

func TestRefusalsAreCountedByAddressAndRunOut(t *testing.T) {
	l := newLimiter(config.RateLimit{Requests: 2, Per: 2 * time.Second, Header: "X-Key", MaxClients: 64})
	client, now := netip.MustParseAddr("2001:db8::1"), time.Now()
	for i, want := range []time.Duration{0, time.Second, 2 * time.Second} {
		l.countRefusal(client, now)
		if got := l.refusalWait(netip.MustParseAddr("2001:db8::2"), now); got != want {
			t.Errorf("after %d refusals the /64 waits %v, want %v", i+1, got, want)
		}
	}
	if other, later := l.refusalWait(netip.MustParseAddr("192.0.2.1"), now), l.refusalWait(client, now.Add(2*time.Second)); other != 0 || later != 0 {
		t.Errorf("another address waits %v, and this one later %v", other, later)
	}
	if testing.AllocsPerRun(10, func() { l.countRefusal(client, now); l.refusalWait(client, now) }) > 0 {
		t.Error("it allocates")
	}
}

func TestRespellingAKeyGivesNoNewBucket(t *testing.T) {
	field := wire.NewField
	for name, tc := range map[string]struct {
		header       string
		first, again wire.Fields
	}{
		"scheme":     {"Authorization", wire.Fields{field("Authorization", "Bearer t")}, wire.Fields{field("Authorization", "bEARER   t")}},
		"spare bits": {"Authorization", wire.Fields{field("Authorization", "Basic YTpiYw==")}, wire.Fields{field("Authorization", "basic YTpiYz")}},
		"JWT":        {"X-Key", wire.Fields{field("X-Key", "e30.e30."+strings.Repeat("A", 86))}, wire.Fields{field("X-Key", "e31.e32=."+strings.Repeat("A", 43)+strings.Repeat("B", 43))}},
		"underscore": {"X-Key", wire.Fields{field("X-Key", "k")}, wire.Fields{field("X_Key", "k")}},
		"repeated":   {"X-Key", wire.Fields{field("X-Key", "1"), field("X-Key", "k")}, wire.Fields{field("X-Key", "2"), field("X_Key", "k")}},
	} {
		l := newLimiter(config.RateLimit{Requests: 1, Per: time.Hour, Header: tc.header, MaxClients: 64})
		client, now := netip.MustParseAddr("192.0.2.1"), time.Now()
		_, first := l.allow(l.key(client, clientValue(new(State), tc.first, tc.header)), now)
		if _, again := l.allow(l.key(client, clientValue(new(State), tc.again, tc.header)), now); !first || again {
			t.Errorf("%s: allowed %v, then %v", name, first, again)
		}
	}
}

func FuzzKeysThatDifferStayApart(f *testing.F) {
	f.Add("token1", "token2")
	f.Add("eu.east.1", "eu.east.2")
	f.Fuzz(func(t *testing.T, a, b string) {
		value := func(text string) string {
			return string(clientValue(new(State), wire.Fields{wire.NewField("K", text)}, "K"))
		}
		if value(a) == value(b) && a != b && len(a) < signatureDigits && len(b) < signatureDigits {
			t.Errorf("%q and %q share a limit", a, b)
		}
	})
}
