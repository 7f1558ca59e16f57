//go:build !portable

package netloop

import (
	"bytes"
	"crypto/rand"
	"io"
	"testing"
	"time"

	"github.com/gw/gw/internal/task"
)

func TestTunnelSplicesBulkAfterEarlyBytesAndGivesThePipeBack(t *testing.T) {
	a, client := connect(t)
	b, endpoint := connect(t)
	sent := make([]byte, 8<<20)
	_, _ = rand.Read(sent)
	const early = 70 << 10 // more than one read, so that a pipe could open before they are used up
	a.Unread(bytes.Clone(sent[:early]))
	go func() { _, _ = client.Write(sent[early:]) }()
	received := make(chan []byte, 1)
	go func() {
		got := make([]byte, len(sent))
		_, _ = io.ReadFull(endpoint, got)
		received <- got
	}()

	var tunnel Tunnel
	tunnel.Open(a, b, time.Minute)
	defer tunnel.Close()
	own := new(task.Task)
	defer own.Close()
	own.Start(a.Loop(), nil)
	own.Stop()
	spliced := false
	for tunnel.Carry(own) {
		spliced = spliced || tunnelPipes.Load() > 0
		if _, moved := tunnel.Moved(); moved == int64(len(sent)) && tunnelPipes.Load() == 0 {
			break
		}
		own.Block()
	}
	must(t, tunnel.Err())
	if same := bytes.Equal(<-received, sent); !same || !spliced {
		t.Errorf("the same bytes: %t; through a pipe: %t", same, spliced)
	}
}
