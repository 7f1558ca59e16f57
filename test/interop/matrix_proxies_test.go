package interop

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// proxyCase is one way for a proxy in front to reach gw.
type proxyCase struct {
	name     string
	way      way
	settings string // GW stands for the listener's address, and CA for its certificate
	listener string // more settings for gw's listener
}

// clientIP is not the proxy's address, so the endpoint can tell the two apart.
const clientIP = "127.0.0.2"

// testProxy sends every message through a proxy that startProxy starts on address.
func testProxy(t *testing.T, cases []proxyCase, startProxy func(t *testing.T, address, settings string) *process) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			config, s := matrixPools(t, func(w http.ResponseWriter, r *http.Request) {
				if via := r.Header.Get("Via"); !strings.HasPrefix(via, c.way.version()+" gw") {
					t.Errorf("%s came with Via %q, want version %s", r.URL.Path, via, c.way.version())
				}
				if from := r.Header.Get("X-Forwarded-For"); strings.HasPrefix(from, clientIP) != (c.listener != "") {
					t.Errorf("%s came from %q to a listener with %q", r.URL.Path, from, c.listener)
				}
				echoCommand(w, r)
			})
			cert, listener := newCertificate(t), c.listener
			if c.way.secure {
				listener += fmt.Sprintf(", tls: {cert: %q, key: %q}", cert.certFile, cert.keyFile)
			}
			g := launch(t, "run", "-c", gwtest.File(t, "gw.yaml", fmt.Sprintf(
				"listeners: {public: {address: \"127.0.0.1:0\"%s}}\nadmin: {address: \"127.0.0.1:0\"}\n%s", listener, config)))
			address := gwtest.FreeAddress(t)
			settings := strings.NewReplacer("GW", g.listener(t, "public"), "CA", cert.certFile).Replace(c.settings)
			startProxy(t, address, settings).awaitPort(t, address)

			transport := newTransport(t, http1)
			transport.DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(clientIP)}}).DialContext
			checkResponses(t, allMessages, sendWithGo(t, newClient(transport), "http://"+address, allMessages))
			s.checkSignal(t)
		})
	}
}

const (
	trustingHeaders     = ", trusted_proxies: [127.0.0.1/32]"
	trustingProxyHeader = trustingHeaders + ", proxy_protocol: true"
)

const haproxyInFront = `
defaults
	mode http
	timeout connect 1m
	timeout client 1m
	timeout server 1m
listen front
	bind %s
	%s
`

func TestMatrixBehindHAProxy(t *testing.T) {
	haproxy := program(t, "haproxy", "haproxy")
	testProxy(t, []proxyCase{
		{name: "defaults", way: http1, settings: "server gw GW"},
		{name: "http1 over TLS", way: http1TLS, settings: "server gw GW ssl ca-file CA alpn http/1.1"},
		{name: "h2c", way: h2c, settings: "server gw GW proto h2"},
		{name: "h2", way: h2, settings: "server gw GW ssl ca-file CA alpn h2"},
		{name: "X-Forwarded-For", way: http1, settings: "option forwardfor\nserver gw GW", listener: trustingHeaders},
		{name: "PROXY v1", way: http1, settings: "server gw GW send-proxy", listener: trustingProxyHeader},
		{name: "PROXY v2 and h2", way: h2, settings: "server gw GW send-proxy-v2 ssl ca-file CA alpn h2", listener: trustingProxyHeader},
	}, func(t *testing.T, address, settings string) *process {
		config := gwtest.File(t, "haproxy.cfg", fmt.Sprintf(haproxyInFront, address, settings))
		return start(t, exec.Command(haproxy, "-db", "-f", config))
	})
}

// nginxInFront takes the proxy's address and its location's settings.
const nginxInFront = `
client_max_body_size 0;
server {
	listen %s;
	location / { %s }
}
`

func TestMatrixBehindNginx(t *testing.T) {
	const unbuffered = "proxy_http_version 1.1; proxy_request_buffering off; proxy_buffering off; "
	testProxy(t, []proxyCase{
		{name: "defaults", way: http10, settings: "proxy_pass http://GW;"},
		{name: "http1.0 over TLS", way: http10TLS, settings: "proxy_pass https://GW;"},
		{name: "http1", way: http1, settings: unbuffered + "proxy_pass http://GW;"},
		{name: "http1 over TLS", way: http1TLS, settings: unbuffered + "proxy_pass https://GW;"},
		// grpc_pass is how nginx speaks HTTP/2 onwards, whatever the content.
		{name: "h2c", way: h2c, settings: "grpc_pass grpc://GW;"},
		{name: "h2", way: h2, settings: "grpc_pass grpcs://GW;"},
		{name: "X-Forwarded-For", way: http10, settings: "proxy_set_header X-Forwarded-For $remote_addr; proxy_pass http://GW;", listener: trustingHeaders},
	}, func(t *testing.T, address, settings string) *process {
		return startNginx(t, fmt.Sprintf(nginxInFront, address, settings))
	})
}
