package proxy

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/gw/gw/internal/proto/wire"
)

func TestOnlyWhatAgreesWithTheClientIsCredible(t *testing.T) {
	for client, lines := range map[string]map[string]bool{
		"192.0.2.1": {
			"X-Real-IP: 192.0.2.1":                          true,
			"x-real-ip: 192.0.2.1:4711":                     true,
			"X_Real_IP: ::ffff:192.0.2.1":                   true,
			"X_Forwarded_For: 192.0.2.1":                    true,
			"Forwarded: For=192.0.2.1;proto=https":          true,
			`Forwarded: by=a; for="192.0.2.1:80"`:           true,
			"X-Forwarded-Port: 443":                         true,
			"X-Real-IP: 192.0.2.9":                          false,
			"X-Real-IP: ":                                   false,
			"X-Real-IP: 192.0.2.1, 10.0.0.1":                false,
			"X-Real-IP: 192.0.2.1%, 10.0.0.1":               false,
			"X-Real-IP: 192.0.2.1:,10.0.0.1":                false,
			"X-Real-IP: [192.0.2.1],10.0.0.1":               false,
			"X.Forwarded.For: 10.0.0.1":                     false,
			"X_Forwarded_Proto: https":                      false,
			"X-Forwarded_Host: other.test":                  false,
			"Forwarded: ":                                   false,
			"Forwarded: host=other.test":                    false,
			"Forwarded: for=unknown":                        false,
			"Forwarded: for=10.0.0.1, for=192.0.2.1":        false,
			"Forwarded: for=192.0.2.1;for=10.0.0.1":         false,
			"Forwarded: host=other.test, for=192.0.2.1":     false,
			`Forwarded: a=";for=192.0.2.1;";for="10.0.0.1"`: false,
		},
		"2001:db8::1": {
			"X-Real-IP: 2001:DB8:0::1":            true,
			`Forwarded: for="[2001:db8::1]"`:      true,
			`Forwarded: for="[2001:db8::1]:4711"`: true,
			"X-Real-IP: 2001:db8::1:80":           false,
		},
	} {
		addr := netip.MustParseAddr(client)
		for line, want := range lines {
			name, value, _ := strings.Cut(line, ": ")
			f := wire.NewField(name, value)
			if got := namesClient(&f, addr); got != want || f.Kind != wire.ForwardedOther {
				t.Errorf("%s: namesClient = %v, of kind %d", line, got, f.Kind)
			}
			if want && testing.AllocsPerRun(10, func() { namesClient(&f, addr) }) > 0 {
				t.Errorf("%s: allocates", line)
			}
		}
	}
}

func FuzzCredible(f *testing.F) {
	f.Add(`for="[::1]:80";by=a, for=192.0.2.1`)
	f.Fuzz(func(t *testing.T, value string) {
		for _, name := range []string{"Forwarded", "X-Real-IP"} {
			field := wire.NewField(name, value)
			if namesClient(&field, netip.MustParseAddr("192.0.2.1")) && namesClient(&field, netip.MustParseAddr("10.0.0.1")) {
				t.Errorf("%s: %q agrees with two clients", name, value)
			}
		}
	})
}
