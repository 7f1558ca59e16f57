//go:build !race

package e2e_test

import (
	"io"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestTCPMessageAllocatesNothing(t *testing.T) {
	endpoint, _ := frugalUpstream(t)
	c := gwtest.Dial(t, gwtest.Start(t, tcpConfig{endpoints: endpoint}.yaml()).Address())
	message := []byte("{}")
	answer := make([]byte, len(c.Send("{}").ReadHead()+c.ReadN(2)))
	allocations := testing.AllocsPerRun(500, func() {
		_, _ = c.Write(message)
		if _, err := io.ReadFull(c.In, answer); err != nil {
			t.Fatal(err)
		}
	})
	gwtest.Equal(t, "allocations", allocations, 0)
}
