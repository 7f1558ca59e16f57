package e2e_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/pires/go-proxyproto"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/internal/statedir"
)

// tcpConfig takes the keys of a listener, its tcp block, its pool and the top level.
type tcpConfig struct{ endpoints, listener, tcp, pool, top string }

func (c tcpConfig) yaml() string {
	return fmt.Sprintf("listeners: {main: {address: '127.0.0.1:0', tcp: {pool: db, %s}, %s}}\npools: {db: {endpoints: [%s], %s}}\n%s",
		c.tcp, c.listener, c.endpoints, c.pool, c.top)
}

func echoBytes(c *gwtest.RawConn) { _, _ = io.Copy(c.Conn, c.In) }

func wantEcho(t *testing.T, c *gwtest.RawConn) *gwtest.RawConn {
	t.Helper()
	gwtest.Equal(t, "the echo", c.Send("ping").ReadN(4), "ping")
	return c
}

func wantReset(t *testing.T, c *gwtest.RawConn) {
	t.Helper()
	if rest, err := io.ReadAll(c.In); len(rest) > 0 || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %.100q and %v, want a reset", rest, err)
	}
}

// wantRefusal takes a reset that comes before the dial has returned, too.
func wantRefusal(t *testing.T, address string) {
	t.Helper()
	if conn, err := net.Dial("tcp", address); err == nil {
		wantReset(t, gwtest.WrapConn(t, conn))
	} else if !errors.Is(err, syscall.ECONNRESET) {
		t.Error(err)
	}
}

func awaitEnded(g *gwtest.Gateway, n float64, outcome string) {
	g.AwaitMetric(n, "gw_tcp_connections_ended_total", `outcome="`+outcome+`"`)
}

func closedPort(t *testing.T) string {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	gwtest.Must(t, err)
	defer ln.Close()
	return "127.0.0.2:" + fmt.Sprint(ln.Addr().(*net.TCPAddr).Port) // where no other test listens
}

func TestTCPCarriesEveryByteAndEachHalfClose(t *testing.T) {
	gwtest.Cases(t, map[string]string{"at once": "", "in pieces of many sizes": "pieces"}, func(t *testing.T, kind string) {
		sent := make([]byte, 12<<20)
		_, _ = rand.Read(sent)
		endpoint := gwtest.RawUpstream(t, func(c *gwtest.RawConn) {
			all, _ := io.ReadAll(c.Send("hello").In)
			_, _ = c.Write(all)
		})
		g := gwtest.Start(t, tcpConfig{endpoints: endpoint, top: "log: {access: true}"}.yaml())
		c := gwtest.Dial(t, g.Address())
		gwtest.Equal(t, "the greeting", c.ReadN(5), "hello")
		for rest, size := sent, 1; len(rest) > 0; size = size*7%300_007 + 1 {
			if kind == "" {
				size = len(rest)
			}
			n, err := c.Write(rest[:min(size, len(rest))])
			gwtest.Must(t, err)
			rest = rest[n:]
		}
		gwtest.Must(t, c.Conn.(*net.TCPConn).CloseWrite())
		if got, err := io.ReadAll(c.In); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("%d of %d bytes came back, error %v", len(got), len(sent), err)
		}
		awaitEnded(g, 1, "closed")
		g.AwaitMetric(float64(len(sent)), "gw_tcp_received_bytes_total", `listener="main"`, `pool="db"`)
		g.AwaitMetric(float64(len(sent)+5), "gw_tcp_sent_bytes_total")
		for _, gauge := range []string{"gw_tcp_connections", "gw_connections", "gw_endpoint_inflight", "gw_endpoint_connections", "gw_memory_bytes"} {
			g.AwaitMetric(0, gauge)
		}
		gwtest.Await(t, "the access log", func() bool { return strings.Contains(g.Log(), `"message":"connection"`) })
		gwtest.Contains(t, g.Log(), `"client":"127.0.0.1"`, `"pool":"db","outcome":"closed","bytes":12582917,"request_bytes":12582912`, `"endpoint":"`+endpoint)
	})
}

func TestTCPPassesAResetOnBothWays(t *testing.T) {
	t.Parallel()
	ended := make(chan error, 1)
	g := gwtest.Start(t, tcpConfig{endpoints: gwtest.RawUpstream(t, func(c *gwtest.RawConn) {
		c.Send(c.ReadN(4))
		if _, err := c.In.ReadByte(); err != nil {
			ended <- err
		}
		_ = c.Conn.(*net.TCPConn).SetLinger(0)
	})}.yaml())
	wantReset(t, wantEcho(t, gwtest.Dial(t, g.Address())).Send("x"))

	c := wantEcho(t, gwtest.Dial(t, g.Address()))
	gwtest.Must(t, c.Conn.(*net.TCPConn).SetLinger(0))
	gwtest.Must(t, c.Close())
	if err := gwtest.Receive(t, "end at the endpoint", ended); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the endpoint read %v", err)
	}
	awaitEnded(g, 2, "broken")
}

func TestTCPLeavesADeadEndpointAndEjectsIt(t *testing.T) {
	t.Parallel()
	dead := closedPort(t)
	g := gwtest.Start(t, tcpConfig{endpoints: dead + ", " + gwtest.RawUpstream(t, echoBytes), pool: "balance: round_robin, ejection: {failures: 2, time: 30s}"}.yaml())
	for range 8 {
		wantEcho(t, gwtest.Dial(t, g.Address()))
	}
	g.AwaitMetric(1, "gw_endpoint_state", dead, `state="ejected"`)
	g.AwaitMetric(8, "gw_endpoint_connections")

	gwtest.Reload(t, g, tcpConfig{endpoints: dead}.yaml())
	wantRefusal(t, g.Address())
	awaitEnded(g, 1, "unreachable")
}

func TestTCPBalancesByOpenConnections(t *testing.T) {
	t.Parallel()
	first, second := gwtest.RawUpstream(t, echoBytes), gwtest.RawUpstream(t, echoBytes)
	g := gwtest.Start(t, tcpConfig{endpoints: first}.yaml())
	for range 30 {
		wantEcho(t, gwtest.Dial(t, g.Address()))
	}
	gwtest.Reload(t, g, tcpConfig{endpoints: first + ", " + second}.yaml())
	g.AwaitMetric(30, "gw_endpoint_inflight", first)
	gwtest.Await(t, "the new endpoint to catch up", func() bool {
		wantEcho(t, gwtest.Dial(t, g.Address()))
		return g.Metric("gw_endpoint_inflight", second) >= 15
	})
}

func TestTCPSplitsByWeightAndHashesByAddress(t *testing.T) {
	t.Parallel()
	says := func(name string) string {
		return gwtest.RawUpstream(t, func(c *gwtest.RawConn) { c.Send(name) })
	}
	g, _ := gwtest.Startf(t, `
listeners: {main: {address: "127.0.0.1:0", tcp: {split: [{pool: a, weight: 0}, {pool: hashed}]}}}
pools: {a: {endpoints: [%s]}, hashed: {endpoints: [%s, %s, %s], balance: hash}}`, says("a"), says("b"), says("c"), says("d"))
	seen := map[string]bool{}
	for range 20 {
		seen[gwtest.Dial(t, g.Address()).ReadN(1)] = true
	}
	if len(seen) != 1 || seen["a"] || seen[""] {
		t.Errorf("one client reached %v", seen)
	}
}

func TestOnlyStreamIdleTimeoutCutsAnIdleTCPConnection(t *testing.T) {
	t.Parallel()
	endpoint := gwtest.RawUpstream(t, echoBytes)
	patient := gwtest.Start(t, tcpConfig{
		endpoints: endpoint, listener: "header_timeout: 1ms, body_timeout: 1ms, idle_timeout: 1ms", pool: "transport: {silence: 1ms, pool_ttl: 1ms, pool_idle: 1ms}",
	}.yaml())
	strict := gwtest.Start(t, tcpConfig{endpoints: endpoint, listener: "stream_idle_timeout: 600ms"}.yaml())
	kept := wantEcho(t, gwtest.Dial(t, patient.Address()))
	wantRefusal(t, strict.Address())
	awaitEnded(strict, 1, "idle")
	wantEcho(t, kept)
}

func TestReloadEndsOnlyTheTCPConnectionsThatItRefuses(t *testing.T) {
	first, second := gwtest.RawUpstream(t, echoBytes), gwtest.RawUpstream(t, echoBytes)
	cert := gwtest.NewAuthority(t).Issue(t, "db.test")
	type row struct {
		next string
		ends bool
	}
	gwtest.Cases(t, map[string]row{
		"another endpoint": {tcpConfig{endpoints: second, top: "health: {handover_grace: 1ms}"}.yaml(), false},
		"a wider allow":    {tcpConfig{endpoints: first, tcp: "allow: [127.0.0.0/8]"}.yaml(), false},
		"a narrower allow": {tcpConfig{endpoints: first, tcp: "allow: [10.0.0.0/8]"}.yaml(), true},
		"a deny":           {tcpConfig{endpoints: first, tcp: "deny: [127.0.0.1/32]"}.yaml(), true},
		"tls":              {tcpConfig{endpoints: first, listener: fmt.Sprintf("tls: {cert: %q, key: %q}", cert.CertFile, cert.KeyFile)}.yaml(), true},
		"routes":           {"routes: [{respond: {}}]", true},
	}, func(t *testing.T, row row) {
		g := gwtest.Start(t, tcpConfig{endpoints: first, tcp: "allow: [127.0.0.1/32]"}.yaml())
		c := wantEcho(t, gwtest.Dial(t, g.Address()))
		gwtest.Reload(t, g, row.next)
		if row.ends {
			wantReset(t, c)
			return
		}
		wantEcho(t, c)
		_, report := g.Admin("/status")
		gwtest.Lacks(t, report, "still has commands")
		g.AwaitMetric(1, "gw_tcp_connections")
	})
}

func TestListenerThatTurnsToTCPTakesNoMoreRequests(t *testing.T) {
	t.Parallel()
	const others = "\npools: {db: {endpoints: [%s]}}\nroutes: [{respond: {}}]"
	endpoint := gwtest.RawUpstream(t, echoBytes)
	g, _ := gwtest.Startf(t, "listeners: {main: {address: '127.0.0.1:0'}, web: {address: '127.0.0.1:0'}}"+others, endpoint)
	c := gwtest.Dial(t, g.Address())
	gwtest.Equal(t, "status", c.Ask("GET /").StatusCode, 200)
	gwtest.Reloadf(t, g, "listeners: {main: {address: '127.0.0.1:0', tcp: {pool: db}}, web: {address: '127.0.0.1:0'}}"+others, endpoint)
	gwtest.Equal(t, "the response", c.Send("GET / HTTP/1.1\r\nHost: a\r\n\r\n").ReadHead(), "")
	wantEcho(t, gwtest.Dial(t, g.Address()))
}

func TestTCPRefusesByAddressAndAtTheLimit(t *testing.T) {
	t.Parallel()
	cfg := tcpConfig{endpoints: gwtest.RawUpstream(t, echoBytes), tcp: "allow: [10.0.0.0/8]", top: "limits: {max_connections: 1}"}
	g := gwtest.Start(t, cfg.yaml())
	wantRefusal(t, g.Address())
	awaitEnded(g, 1, "forbidden")
	g.AwaitMetric(0, "gw_connections")
	g.AwaitMetric(0, "gw_endpoint_attempts_total")

	cfg.tcp = ""
	gwtest.Reload(t, g, cfg.yaml())
	c := wantEcho(t, gwtest.Dial(t, g.Address()))
	gwtest.Dial(t, g.Address()).WantClose()
	g.AwaitMetric(1, "gw_connections_refused_total")
	wantEcho(t, c)
}

// tellsProxyHeader sends the addresses in a connection's PROXY header as a line, and then echoes.
func tellsProxyHeader(c *gwtest.RawConn) {
	if header, err := proxyproto.Read(c.In); err == nil && header.Version == 2 {
		echoBytes(c.Send(fmt.Sprint(header.SourceAddr, " ", header.DestinationAddr, "\n")))
	}
}

func TestEndpointLearnsTheClientFromAProxyHeader(t *testing.T) {
	type row struct{ listener, tcp, header, want string }
	const behind = "proxy_protocol: true, trusted_proxies: "
	gwtest.Cases(t, map[string]row{
		"direct":             {},
		"trusted balancer":   {behind + "[127.0.0.1/32]", "allow: [192.0.2.0/24]", "PROXY TCP4 192.0.2.1 10.0.0.1 4711 5432\r\n", "192.0.2.1:4711 10.0.0.1:5432"},
		"IPv6":               {behind + "[127.0.0.1/32]", "", "PROXY TCP6 2001:db8::1 2001:db8::2 1 2\r\n", "[2001:db8::1]:1 [2001:db8::2]:2"},
		"untrusted balancer": {behind + "[10.0.0.0/8]", "deny: [192.0.2.0/24]", "PROXY TCP4 192.0.2.1 10.0.0.1 4711 5432\r\n", ""},
		"balancer's check":   {behind + "[127.0.0.1/32]", "", "PROXY UNKNOWN\r\n", ""},
	}, func(t *testing.T, row row) {
		g := gwtest.Start(t, tcpConfig{gwtest.RawUpstream(t, tellsProxyHeader), row.listener, row.tcp, "transport: {proxy_protocol: true}", ""}.yaml())
		c := gwtest.Dial(t, g.Address())
		if row.want == "" {
			row.want = fmt.Sprint(c.LocalAddr(), " ", c.RemoteAddr())
		}
		gwtest.Equal(t, "what came", c.Send(row.header+"early").ReadN(len(row.want)+6), row.want+"\nearly")
	})
}

func TestProbeSendsAProxyHeaderOfItsOwn(t *testing.T) {
	t.Parallel()
	probed := make(chan string, 1)
	endpoint := gwtest.RawUpstream(t, func(c *gwtest.RawConn) {
		if header, err := proxyproto.Read(c.In); err == nil && header.Command.IsLocal() {
			probed <- c.ReadHead()
		}
	})
	gwtest.Start(t, tcpConfig{endpoints: endpoint, pool: "transport: {proxy_protocol: true}, probe: {path: /up, interval: 1h}"}.yaml())
	gwtest.Contains(t, gwtest.Receive(t, "probe", probed), "GET /up ")
}

func TestTCPEndsTLSAndBeginsItAgain(t *testing.T) {
	t.Parallel()
	ca := gwtest.NewAuthority(t)
	cert := ca.Issue(t, "db.test", "127.0.0.1")
	endpoint := gwtest.RawUpstream(t, func(c *gwtest.RawConn) {
		secure := tls.Server(proxyproto.NewConn(c.Conn), &tls.Config{Certificates: []tls.Certificate{cert.Certificate}})
		all, _ := io.ReadAll(secure)
		_, _ = fmt.Fprint(secure, len(all), " from ", secure.RemoteAddr())
		_ = secure.Close()
	})
	g := gwtest.Start(t, tcpConfig{
		endpoints: "'https://" + endpoint + "'", pool: fmt.Sprintf("tls: {ca: %q}, transport: {proxy_protocol: true}", ca.CertFile),
		listener: fmt.Sprintf("tls: {cert: %q, key: %q, client_ca: %q}", cert.CertFile, cert.KeyFile, ca.CertFile),
	}.yaml())
	dial := func(own ...tls.Certificate) *tls.Conn {
		return tls.Client(gwtest.Dial(t, g.Address()), &tls.Config{RootCAs: ca.Pool, ServerName: "db.test", NextProtos: []string{"h2"}, Certificates: own})
	}
	if _, err := io.ReadAll(dial()); err == nil {
		t.Error("a client with no certificate got through")
	}
	c := dial(ca.Issue(t, "worker").Certificate)
	_, err := c.Write(make([]byte, 3<<20))
	gwtest.Must(t, errors.Join(err, c.CloseWrite()))
	got, err := io.ReadAll(c)
	gwtest.Must(t, err)
	gwtest.Equal(t, "the answer", string(got), fmt.Sprint(3<<20, " from ", c.LocalAddr()))
	gwtest.Equal(t, "the protocol", c.ConnectionState().NegotiatedProtocol, "")
	g.AwaitMetric(1, "gw_endpoint_attempts_total")
}

func TestDrainLetsTCPConnectionsGoOnUntilItsTimeIsUp(t *testing.T) {
	t.Parallel()
	g := gwtest.Start(t, tcpConfig{endpoints: gwtest.RawUpstream(t, echoBytes), top: "shutdown: {timeout: 1h}"}.yaml())
	leaves, stays := wantEcho(t, gwtest.Dial(t, g.Address())), wantEcho(t, gwtest.Dial(t, g.Address()))
	ctx, timeUp := context.WithCancel(t.Context())
	defer timeUp()
	stopped := make(chan error, 1)
	go func() { stopped <- g.Shutdown(ctx) }()
	gwtest.AwaitPage(t, g, "/readyz", 503)
	gwtest.Must(t, wantEcho(t, leaves).Close())
	awaitEnded(g, 1, "closed")
	wantEcho(t, stays)
	timeUp()
	wantReset(t, stays)
	gwtest.Must(t, gwtest.Receive(t, "end of the drain", stopped))
}

// The next process waits for the spools and the state folder.
func TestIdleTCPConnectionDoesNotKeepTheStateFolderInADrain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	g, _ := gwtest.Startf(t, `
listeners: {main: {address: "127.0.0.1:0", tcp: {pool: db}}, web: {address: "127.0.0.1:0"}}
pools: {db: {endpoints: [%s]}}
routes: [{name: events, pool: db, signal: {}}]
state_dir: %q
shutdown: {timeout: 1h}`, gwtest.RawUpstream(t, echoBytes), dir)
	isFree := func() bool {
		folder, err := statedir.Open(dir, 0)
		if err == nil {
			folder.Close()
		}
		return err == nil
	}
	c := wantEcho(t, gwtest.Dial(t, g.Address()))
	gwtest.Equal(t, "free while gw serves", isFree(), false)
	stopped := make(chan error, 1)
	go func() { stopped <- g.Shutdown(t.Context()) }()
	gwtest.Await(t, "the state folder", isFree)
	gwtest.Must(t, wantEcho(t, c).Close())
	gwtest.Must(t, gwtest.Receive(t, "end of the drain", stopped))
}

func TestRemovedTCPListenerDrains(t *testing.T) {
	t.Parallel()
	g := gwtest.Start(t, tcpConfig{endpoints: gwtest.RawUpstream(t, echoBytes)}.yaml())
	c := wantEcho(t, gwtest.Dial(t, g.Address()))
	gwtest.Reload(t, g, "listeners: {web: {address: '127.0.0.1:0'}}\nroutes: [{respond: {}}]\nshutdown: {timeout: 10ms}")
	wantReset(t, c)
}

func TestStalledTCPReaderIsCountedInMemory(t *testing.T) {
	t.Parallel()
	ca := gwtest.NewAuthority(t)
	cert := ca.Issue(t, "db.test")
	const size = 64 << 20
	g := gwtest.Start(t, tcpConfig{
		endpoints: gwtest.RawUpstream(t, func(c *gwtest.RawConn) { _, _ = c.Write(make([]byte, size)) }),
		listener:  fmt.Sprintf("tls: {cert: %q, key: %q}", cert.CertFile, cert.KeyFile),
	}.yaml())
	c := tls.Client(gwtest.Dial(t, g.Address()), &tls.Config{RootCAs: ca.Pool, ServerName: "db.test"})
	gwtest.Must(t, c.Handshake())
	gwtest.Await(t, "a counted buffer", func() bool { return g.Metric("gw_memory_bytes", `share="connections"`) > 20<<10 })
	n, err := io.Copy(io.Discard, c)
	gwtest.Must(t, err)
	gwtest.Equal(t, "bytes", n, size)
	g.AwaitMetric(20<<10, "gw_memory_bytes", `share="connections"`)
}
