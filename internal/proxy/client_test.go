package proxy

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/gw/gw/internal/proto/networks"
	"github.com/gw/gw/internal/proto/wire"
)

var ip = netip.MustParseAddr

func fields(lines ...string) (fs wire.Fields) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		fs = append(fs, wire.NewField(name, value))
	}
	return fs
}

func networksOf(texts ...string) *networks.Set {
	var prefixes []netip.Prefix
	for _, text := range texts {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return networks.New(prefixes)
}

func TestClientIsTheFirstUntrustedFromTheRight(t *testing.T) {
	trusted := networksOf("10.0.0.0/8")
	for lists, want := range map[string]string{
		"":                              "10.0.0.1",
		"192.0.2.6, 192.0.2.1":          "192.0.2.1",
		"192.0.2.6|192.0.2.1|10.0.0.2":  "192.0.2.1",
		"192.0.2.1,,\t10.0.0.2 ,":       "192.0.2.1",
		"10.0.0.3, 10.0.0.2":            "10.0.0.3",
		"192.0.2.6, unknown, 10.0.0.2":  "10.0.0.2",
		"192.0.2.1:4711":                "192.0.2.1",
		"[2001:db8::1]:4711":            "2001:db8::1",
		"fe80::1%eth0, ::ffff:10.0.0.2": "fe80::1",
		"192.0.2.6, [":                  "10.0.0.1",
	} {
		fs := fields("X-Real-IP: 192.0.2.6")
		for list := range strings.SplitSeq(lists, "|") {
			fs = append(fs, wire.NewField("X-Forwarded-For", list))
		}
		if got, _ := clientAddress(ip("::ffff:10.0.0.1"), fs, trusted); got != ip(want) {
			t.Errorf("%q: got %s, want %s", lists, got, want)
		}
		if got, _ := clientAddress(ip("192.0.2.9"), fs, trusted); got != ip("192.0.2.9") {
			t.Errorf("%q: believed a stranger about %s", lists, got)
		}
	}
}

func FuzzClient(f *testing.F) {
	trusted := networksOf("10.0.0.0/8")
	f.Add("[::1]:80, 10.0.0.2")
	f.Fuzz(func(t *testing.T, forged string) {
		if got, _ := clientAddress(ip("10.0.0.1"), fields("X-Forwarded-For: "+forged), trusted); !got.IsValid() || got.Zone() != "" {
			t.Fatalf("got %s", got)
		}
		if got, _ := clientAddress(ip("10.0.0.1"), fields("X-Forwarded-For: "+forged+", 192.0.2.1"), trusted); got != ip("192.0.2.1") {
			t.Fatalf("a client passed for %s", got)
		}
	})
}

func BenchmarkClient(b *testing.B) {
	var prefixes []netip.Prefix
	for i := range 5000 {
		prefixes = append(prefixes, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 0}), 24))
	}
	trusted, peer, fs := networks.New(prefixes), ip("10.0.0.1"), fields("X-Forwarded-For: 192.0.2.1")
	for b.Loop() {
		clientAddress(peer, fs, trusted)
	}
}
