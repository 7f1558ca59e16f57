package e2e_test

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/pires/go-proxyproto"

	"github.com/gw/gw/internal/gwtest"
)

func closeWithReset(t *testing.T, conn net.Conn) {
	t.Helper()
	gwtest.Must(t, errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close()))
}

// An endpoint that waits to write reads nothing, so neither way would ever move again.
func TestTCPConnectionEndsWhenItsClientLeavesItFullBothWays(t *testing.T) {
	t.Parallel()
	g := gwtest.Start(t, tcpConfig{endpoints: gwtest.RawUpstream(t, func(c *gwtest.RawConn) { _, _ = c.Write(make([]byte, 64<<20)) })}.yaml())
	c := gwtest.Dial(t, g.Address())
	go func() { _, _ = c.Write(make([]byte, 64<<20)) }()
	last, still := 0.0, 0
	gwtest.Await(t, "both ways to fill", func() bool {
		moved := g.Metric("gw_tcp_received_bytes_total") + g.Metric("gw_tcp_sent_bytes_total")
		if still++; moved != last {
			last, still = moved, 0
		}
		return still > 20 && g.Metric("gw_memory_bytes", `share="connections"`) >= 72<<10
	})
	closeWithReset(t, c.Conn)
	awaitEnded(g, 1, "broken")
	g.AwaitMetric(0, "gw_endpoint_connections")
}

// The kernel forgets the address of a peer that has reset, but still gives out its bytes.
func TestProxyHeaderNamesAClientThatHasReset(t *testing.T) {
	t.Parallel()
	told := make(chan string, 1)
	endpoint := gwtest.RawUpstream(t, func(c *gwtest.RawConn) {
		header, err := proxyproto.Read(c.In)
		if err != nil {
			told <- ""
			return
		}
		told <- fmt.Sprint(header.SourceAddr)
	})
	g := gwtest.Start(t, tcpConfig{endpoints: endpoint, pool: "transport: {proxy_protocol: true}"}.yaml())
	for range 50 {
		closeWithReset(t, gwtest.Dial(t, g.Address()).Send("write").Conn)
		if source := gwtest.Receive(t, "a header", told); source != "" && !strings.HasPrefix(source, "127.0.0.1:") {
			t.Fatalf("the endpoint was told of %s", source)
		}
	}
}

// A read stops at an urgent byte, and a splice cannot pass it.
func TestTCPCarriesWhatFollowsAnUrgentByte(t *testing.T) {
	gwtest.Cases(t, map[string]int{"copied": 10, "spliced": 1 << 20}, func(t *testing.T, size int) {
		before := strings.Repeat("x", size)
		g := gwtest.Start(t, tcpConfig{endpoints: gwtest.RawUpstream(t, func(c *gwtest.RawConn) {
			c.Send(c.ReadN(size + 4)[size:])
		})}.yaml())
		for range 10 {
			c := gwtest.Dial(t, g.Address()).Send(before)
			raw, err := c.Conn.(*net.TCPConn).SyscallConn()
			gwtest.Must(t, err)
			gwtest.Must(t, raw.Write(func(fd uintptr) bool {
				return !errors.Is(syscall.Sendto(int(fd), []byte("!"), syscall.MSG_OOB, nil), syscall.EAGAIN)
			}))
			if got := c.Send("rest").ReadN(4); got != "rest" {
				t.Fatalf("got %q", got)
			}
		}
	})
}
