package e2e_test

import (
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestUploadKeepsItsOriginAndAckThroughAReload(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, before, after string
		withOrigin, stored  bool
		status              int
	}{
		{name: "origin", before: "ack: queued", after: "ack: stored", withOrigin: true, status: 202},
		{name: "delivered", before: "ack: delivered", after: "ack: stored", status: 200},
		{name: "stored", before: "ack: stored", after: "ack: delivered", stored: true, status: 202},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			dir, sink, origin := t.TempDir(), gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
			receiver, header, before := sink, "", tc.before
			if tc.withOrigin {
				receiver, header = origin, "|Gw-Origin: "+origin.Address
				before += ", origins: ['" + origin.Address + "']"
			}
			if tc.stored {
				sink.StatusCode.Store(503)
			}
			g, _ := gwtest.Startf(t, storingConfig, dir, sink.Address, before)
			conn := gwtest.Dial(t, g.Address())
			conn.Send(gwtest.CRLF("POST /signals HTTP/1.1|Host: a|Expect: 100-continue|Content-Length: 2" + header + "||"))
			gwtest.Equal(t, "interim status", conn.ReadResponse().StatusCode, 100)
			gwtest.Reloadf(t, g, storingConfig, dir, sink.Address, tc.after)
			gwtest.Equal(t, "status", conn.Send("{}").ReadResponse().StatusCode, tc.status)
			if size := g.Metric("gw_signals_spool_bytes"); (size > 0) != tc.stored {
				t.Errorf("%v bytes on the disk; want any: %v", size, tc.stored)
			}
			sink.StatusCode.Store(200)
			gwtest.AwaitSignalCounts(g, 1, 0, 0)
			receiver.Await(t, 1)
		})
	}
}
