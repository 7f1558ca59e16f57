package server

import (
	"net"
	"slices"
	"testing"
	"time"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/task"
)

func TestReclaimTakesTheLongestIdleFirst(t *testing.T) {
	gate := Gate{CloseIdleEndpoint: func(time.Duration) bool { return false }}
	var closed []string
	conns := map[string]*conn{}
	for _, name := range []string{"first", "busy again", "second", "just opened"} {
		since := time.Now().Add(-time.Minute)
		if name == "just opened" {
			since = time.Now().Add(time.Hour) // however slowly the test runs
		}
		conns[name] = new(conn)
		gate.markIdle(conns[name], since)
	}
	gate.markBusy(conns["busy again"])
	for gate.reclaim() {
		for name, c := range conns {
			if c.unwanted.Swap(false) {
				closed = append(closed, name)
			}
		}
	}
	if want := []string{"first", "second"}; !slices.Equal(closed, want) || gate.Reclaimed.Load() != 2 {
		t.Errorf("closed %q and counted %d, want %q", closed, gate.Reclaimed.Load(), want)
	}
}

func TestCommandsLeaveTheReserve(t *testing.T) {
	idleEndpoints := 0
	gate := Gate{CloseIdleEndpoint: func(time.Duration) bool {
		idleEndpoints--
		return idleEndpoints >= 0
	}}
	gate.Descriptors.Store(1024)
	req := Request{Peer: &Peer{conn: &conn{connState: connState{server: &Server{Options: Options{Gate: &gate}}}}}}
	for _, tc := range []struct {
		open, inflight int64
		idleEndpoints  int
		want           bool
	}{{895, 500, 0, true}, {896, 32, 0, true}, {896, 33, 0, false}, {896, 33, 1, true}} {
		gate.Open.Store(tc.open)
		idleEndpoints = tc.idleEndpoints
		if got := req.HasDescriptor(tc.inflight); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
	gate.markIdle(new(conn), time.Now().Add(-time.Minute))
	if !req.HasDescriptor(33) {
		t.Error("an idle client did not give way")
	}
}

func TestEndpointConnectionsCountAtOnce(t *testing.T) {
	var gate Gate
	gate.Descriptors.Store(1024)
	gate.Open.Store(895)
	gate.countAgain = time.Now().Add(time.Hour)
	endpoint, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var c netloop.Socket
	dial := func() (net.Conn, error) { return net.Dial("tcp", endpoint.Addr().String()) }
	if err := c.Dial(nil, dial); err != nil {
		t.Fatal(err)
	}
	if !gate.short(new(task.Task)) {
		t.Error("a client may take the descriptor that an endpoint's connection has")
	}
	c.Close()
	c.Close()
	_ = endpoint.Close()
	if err := c.Dial(nil, dial); err == nil || netloop.Dialled() != 0 || gate.short(new(task.Task)) {
		t.Errorf("after two closes and a dial with the error %v, %d connections count", err, netloop.Dialled())
	}
}
