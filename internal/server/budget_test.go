package server

import (
	"testing"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
)

func TestShutWindowDoesNotKeepTheBudgetFromOthers(t *testing.T) {
	const size = 1 << 20
	s := http2Server(t, func(req *Request) {
		if req.Memory.Take(budget.Bodies, size) != nil {
			responseWith(req, 503, "")
			return
		}
		req.Client.Head(&wire.Response{Status: 200, Length: wire.Unknown}, time.Hour)
		if req.Client.Write([]byte("a"), true) == nil {
			_ = req.Client.End(nil)
		}
	})
	s.Gate.Budget.SetLimits(budget.Limits{budget.Bodies: size})
	stalled := dialHTTP2(t, s, initialWindow(0))
	stalled.head(1, http2Post, true)
	stalled.want("1 head 200")

	other := dialHTTP2(t, s, initialWindow(0))
	got := ""
	for id := uint32(1); id <= 5 && got == ""; id += 2 { // a busy machine can outlast one wait for room
		other.head(id, http2Post, true)
		if frame := other.next(); frame[1:] == " head 200" {
			got = frame
		}
	}
	if got == "" {
		t.Fatal("a client that reads nothing keeps the whole budget")
	}
	stalled.want("1 reset CANCEL")
}
