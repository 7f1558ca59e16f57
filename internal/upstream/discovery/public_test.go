package discovery

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/upstream/discovery/dnstest"
)

// A pool dials only the members that Follow reports. Here nothing is dialled but the test's own DNS server.
func TestPublicOnlyReportsNoInternalAddress(t *testing.T) {
	server := dnstest.Start(t)
	for record, public := range map[string]bool{
		"A 203.0.113.7": true, "AAAA 2001:db8::7": true, "AAAA 64:ff9b::203.0.113.7": true,
		"A 127.0.0.1": false, "A 0.0.0.0": false, "A 10.1.2.3": false, "A 169.254.1.1": false, "A 100.64.0.1": false, "A 224.0.0.1": false,
		"AAAA ::1": false, "AAAA fd00::1": false, "AAAA fe80::1": false, "AAAA ::ffff:10.0.0.1": false, "AAAA 64:ff9b::10.0.0.1": false,
	} {
		server.Set("app.test. A 192.0.2.1", "app.test. "+record, "_http._tcp.app.test. SRV 0 0 80 app.test.")
		for _, name := range []Name{app, {Host: "_http._tcp.app.test.", SRV: true}} {
			ctx, stop := context.WithCancel(t.Context())
			Follow(ctx, name, config.Discovery{Interval: time.Hour, Resolver: server.Addr, PublicOnly: true}, nil, func(members []Member, err error) {
				stop()
				refused := len(members) == 0 && err != nil && strings.Contains(err.Error(), "not a public address")
				if public && len(members) != 2 || !public && !refused {
					t.Errorf("%s as %s: got %v, %v", record, name.Host, members, err)
				}
			})
		}
	}
}
