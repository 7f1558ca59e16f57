package upstream

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

func TestOneBadPathEjectsNoEndpointThatRespondsToOthers(t *testing.T) {
	crashes := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/crash" {
			reset(w, r)
		}
	}
	for others, most := range map[bool]uint64{true: 0, false: 2} {
		p := start(t, config.Pool{Balance: "round_robin", Ejection: config.Ejection{Time: 30 * time.Second}},
			serve(t, crashes).addr, serve(t, crashes).addr, serve(t, crashes).addr, serve(t, crashes).addr)
		for i := 0; others && i < 4; i++ {
			p.ask("GET").is(t, 200, "")
		}
		for range 32 {
			transaction := newTrip("POST")
			transaction.Request.Target = []byte("/crash")
			p.do(transaction)
		}
		var ejections uint64
		for _, e := range p.state().Endpoints {
			ejections += e.Ejections
		}
		same(t, "ejections", ejections, most)
	}
}

func TestLimitThatRanOutDuringAPauseBlamesNobody(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		after    time.Duration
		failures uint64
	}{
		"response, on time": {wire.ErrTimeout, 10*time.Second + ms, 1},
		"response, late":    {wire.ErrTimeout, 11 * time.Second, 0},
		"dial, on time":     {context.DeadlineExceeded, 2*time.Second + ms, 1},
		"dial, late":        {context.DeadlineExceeded, 3 * time.Second, 0},
	} {
		p := start(t, config.Pool{}, dead(t, 1)...)
		began, transaction := time.Now(), newTrip("GET")
		transaction.Deadline, transaction.Sent = began.Add(10*time.Second), c.after > 10*time.Second
		if !p.Choose(transaction, began, nil, nil) {
			t.Fatal("no endpoint")
		}
		transaction.blame(p.Pool, began, began.Add(c.after), c.err, true)
		transaction.release()
		same(t, name, p.state().Endpoints[0].Failures, c.failures)
	}
}
