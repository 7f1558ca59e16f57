package translate

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const (
	fromAll     = "allowedRoutes: {namespaces: {from: All}}"
	passthrough = "protocol: TLS, tls: {mode: Passthrough}"
)

// freePort is for a Gateway's listener, whose port the system cannot pick.
func freePort(t *testing.T) string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	gwtest.Must(t, err)
	defer socket.Close()
	_, port, _ := net.SplitHostPort(socket.Addr().String())
	return port
}

func TestTLSRoutes(t *testing.T) {
	ca, port := gwtest.NewAuthority(t), freePort(t)
	tlsRoute := func(name, annotations, host, service string) string {
		return fmt.Sprintf("TLSRoute %s metadata: {annotations: { %s}}, spec: {parentRefs: [{namespace: one, name: web}], hostnames: ['%s'], rules: [{%s}]}", name, annotations, host, to(service))
	}
	result, g := serve(t, newCluster(t, append(append(secureService(t, "one/s", ca), secureService(t, "two/s", ca)...),
		fmt.Sprintf("Gateway one/web spec: {gatewayClassName: gw, listeners: [{name: shared, port: 443, %s, %s}, {name: own, port: %s, %[1]s}, {name: ends, port: 443, hostname: e.test, protocol: TLS}]}", passthrough, fromAll, port),
		newIngress("one/shop", "g/share-host: two", "shop.test / a"), newIngress("two/blog", "", "blog.w.test / a"),
		tlsRoute("one/wild", "", "*.w.test", "s"), tlsRoute("two/db", "", "db.w.test", "s"), tlsRoute("two/guest", "", "shop.test", "s"),
		tlsRoute("one/lost", "", "lost.w.test", "none"), tlsRoute("one/guarded", officeOnly, "office.w.test", "s"),
	)...), newSettings(t))
	for request, want := range map[string]string{
		"https a.w.test": "200 one/s a.w.test", "https db.w.test": "200 two/s", "https blog.w.test": "200 two/a", "https shop.test": "200 one/a",
		"https lost.w.test": "refused", "https office.w.test": "refused", "https other.test": "404",
		portPrefix + port + " a.w.test": "200 one/s", portPrefix + port + " other.test": "refused",
	} {
		socket, host, _ := strings.Cut(request, " ")
		if got := sendAs(t, g, socket, host, host, new(tls.Certificate)); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
	gwtest.Contains(t, describeConditions(&result.Report), "wild Accepted=True", "guest Accepted=False", "guarded Accepted=False",
		"lost Accepted=True", "lost ResolvedRefs=False/BackendNotFound", "web.ends Accepted=False/UnsupportedValue")
}

func TestTCPRoutes(t *testing.T) {
	ca, plain, verified, closed := gwtest.NewAuthority(t), freePort(t), freePort(t), freePort(t)
	tcpRoute := func(name, annotations, listener, service string) string {
		return fmt.Sprintf("TCPRoute %s metadata: {annotations: { %s}}, spec: {parentRefs: [{namespace: one, name: web, sectionName: %s}], rules: [{%s}]}", name, annotations, listener, to(service))
	}
	result, g := serve(t, newCluster(t, append(secureService(t, "one/s", ca), authorityMap("one/ca", ca), verifiedBy("one/p", "s", "ca", "hostname: pod.test"),
		fmt.Sprintf("Gateway one/web spec: {gatewayClassName: gw, listeners: [{name: plain, port: %s, protocol: TCP, %s}, {name: verified, port: %s, protocol: TCP}, {name: closed, port: %s, protocol: TCP}]}",
			plain, fromAll, verified, closed),
		"Gateway two/rival spec: {gatewayClassName: gw, listeners: [{name: tcp, port: "+plain+", protocol: TCP}]}",
		tcpRoute("one/old", "", "plain", "a"), tcpRoute("two/new", "", "plain", "a"), tcpRoute("one/tls", "", "verified", "s"),
		tcpRoute("one/guarded", "g/route: 'allow: [10.0.0.0/8]'", "closed", "a"), tcpRoute("one/next", "", "closed", "a"),
	)...), newSettings(t))
	for port, want := range map[string]string{plain: "one/a", verified: "one/s pod.test", closed: ""} {
		got := gwtest.NewClient(t, "http://"+g.Addr(portPrefix+port).String()).Do("GET /", "")
		gwtest.Equal(t, "reset on "+port, got.Err != nil, want == "")
		gwtest.Contains(t, got.Text, want)
	}
	gwtest.Contains(t, describeConditions(&result.Report), "new Accepted=True", "guarded Accepted=False", "rival.tcp Accepted=False/PortUnavailable")
}
