//nolint:errcheck // a failed write of the test's client shows in what it reads next
package server

import (
	"testing"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

func TestHTTP2ClientThatReadsNothingIsDropped(t *testing.T) {
	t.Parallel()
	failed := make(chan struct{})
	c := dialHTTP2(t, http2Server(t, func(req *Request) {
		defer close(failed)
		req.Client.Head(&wire.Response{Status: 200, Length: wire.Unknown}, time.Hour)
		piece, sent := make([]byte, 64<<10), 0
		for sent < 1<<28 && req.Client.Write(piece, true) == nil {
			sent += len(piece)
		}
		if sent >= 1<<28 {
			t.Error("gw took more than a socket holds")
		}
	}, func(s *Settings) { s.BodyTimeout = 100 * time.Millisecond }), initialWindow(1<<30))
	c.WriteWindowUpdate(0, 1<<30)
	c.head(1, http2Post, true)
	c.send()
	select {
	case <-failed:
	case <-time.After(http2Patience):
		t.Error("the response still waits")
	}
}
