package config

import (
	"strings"
	"testing"
)

func TestClientAuthGoesWithClientCA(t *testing.T) {
	for _, tc := range []struct {
		ca, auth, want string
		fault          bool
	}{
		{"", "", "", false},
		{"ca.pem", "", "required", false},
		{"ca.pem", "optional", "optional", false},
		{"", "required", "required", true},
	} {
		secure := &ListenerTLS{Cert: "a", Key: "b", ClientCA: tc.ca, ClientAuth: tc.auth}
		c := &Config{
			Listeners: map[string]Listener{"x": {Address: ":1", TLS: secure}},
			Routes:    []Route{{Respond: &Respond{Status: 200}}},
		}
		c.SetDefaults()
		err := c.Validate()
		if got := c.Listeners["x"].TLS.ClientAuth; got != tc.want || (err != nil) != tc.fault {
			t.Errorf("%+v: client_auth is %q, and the error %v", tc, got, err)
		}
		if err != nil && !strings.Contains(err.Error(), "listeners.x.tls.client_auth: has no effect without client_ca") {
			t.Errorf("the fault does not name its cause: %v", err)
		}
	}
}

func TestHTTP3GoesWithNeitherProxyProtocolNorTCP(t *testing.T) {
	secure := &ListenerTLS{Cert: "a", Key: "b", HTTP3: true}
	for key, l := range map[string]Listener{
		"proxy_protocol": {Address: ":1", TLS: secure, ProxyProtocol: true},
		"tcp":            {Address: ":1", TLS: secure, TCP: &TCP{Pool: "app"}},
	} {
		c := &Config{Listeners: map[string]Listener{"x": l}}
		c.SetDefaults()
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), "listeners.x.tls.http3: does not go with "+key) {
			t.Errorf("with %s: %v", key, err)
		}
	}
}
