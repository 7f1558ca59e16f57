package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestClientAddressCannotBeForged(t *testing.T) {
	const (
		claims  = "X-Forwarded-For: 192.0.2.66|X-Forwarded-For: 192.0.2.1, 10.0.0.2|X-Forwarded-Proto: https|X-Forwarded-Host: outer|X-Forwarded-Port: 1|Forwarded: for=x|X-Real-IP: y|X_Forwarded_For: z|Client-Cert: :AA==:"
		refused = "|Got-X-Forwarded-Proto: http|Got-X-Forwarded-Host: app.test|Got-X-Forwarded-Port|Got-Forwarded|Got-X-Real-IP|Got-X_Forwarded_For|Got-Client-Cert"
		kept    = "|Got-X-Forwarded-Proto: https|Got-X-Forwarded-Host: outer|Got-X-Forwarded-Port: 1|Got-Forwarded|Got-X-Real-IP|Got-X_Forwarded_For|Got-Client-Cert"
		chain   = "192.0.2.66, 192.0.2.1, 10.0.0.2, "
		proxied = "proxy_protocol: true, trusted_proxies: [127.0.0.1, 10.0.0.0/8]"
		v2      = "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c\xc0\x00\x02\x09\x7f\x00\x00\x01\x00\x01\x00\x02"
	)
	type row struct{ listener, opening, client, shows string }
	gwtest.Cases(t, map[string]row{
		"stranger":              {"", "", "127.0.0.1", "127.0.0.1" + refused},
		"trusted proxy":         {"trusted_proxies: [127.0.0.1, 10.0.0.0/8]", "", "192.0.2.1", chain + "127.0.0.1" + kept},
		"PROXY v1":              {proxied, "PROXY TCP6 2001:db8::1 ::1 1 2\r\n", "2001:db8::1", "2001:db8::1" + refused},
		"PROXY v2":              {proxied, v2, "192.0.2.9", "192.0.2.9" + refused},
		"PROXY of a proxy":      {proxied, "PROXY TCP4 10.0.0.3 127.0.0.1 1 2\r\n", "192.0.2.1", chain + "10.0.0.3" + kept},
		"PROXY from a stranger": {"proxy_protocol: true, trusted_proxies: [10.0.0.0/8]", "PROXY TCP4 10.0.0.3 127.0.0.1 1 2\r\n", "127.0.0.1", "127.0.0.1" + refused},
	}, func(t *testing.T, tc row) {
		g := gwtest.StartEcho(t, gwtest.Keys{Listener: tc.listener, Route: fmt.Sprintf("allow: [%q]", tc.client)})
		a := gwtest.Dial(t, g.Address()).Send(tc.opening).Ask("GET /", strings.Split(claims, "|")...)
		gwtest.Equal(t, "status", a.StatusCode, 200)
		gwtest.HasHeaders(t, a.Header, "Got-X-Forwarded-For: "+tc.shows)
	})
}
