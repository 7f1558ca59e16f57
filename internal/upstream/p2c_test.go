package upstream

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/config"
)

func TestDrawsAndHealthyAboveReachThePicker(t *testing.T) {
	// Under a long decay each failure costs one point, so ten bring an endpoint down to 990.
	const untilUnhealthy = 2 * (1 + 10)
	for name, tc := range map[string]struct {
		draws, healthyAbove int
		shunned             bool
	}{
		"many draws and a high bar": {100, 990, true},
		"one draw":                  {1, 990, false},
		"the default bar":           {100, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			goodOnce := func() *server {
				var used atomic.Bool
				return serve(t, func(w http.ResponseWriter, _ *http.Request) {
					if used.Swap(true) {
						w.WriteHeader(http.StatusServiceUnavailable)
					}
				})
			}
			a, b := goodOnce(), goodOnce()
			p := start(t, config.Pool{
				Balance:  "p2c_classic",
				P2C:      config.P2C{Decay: 24 * time.Hour, Draws: tc.draws, HealthyAbove: tc.healthyAbove},
				Ejection: config.Ejection{Failures: 1000},
			}, a.addr, b.addr, serve(t, respond(200, "")).addr, serve(t, respond(200, "")).addr)
			for range 400 { // one pair in six is of the two that fail
				p.ask("GET")
			}
			if calls := a.calls.Load() + b.calls.Load(); (calls <= untilUnhealthy) != tc.shunned {
				t.Errorf("the failing endpoints got %d calls", calls)
			}
		})
	}
}
