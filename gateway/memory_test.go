package gateway

import (
	"math"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
)

func TestBufferBytes(t *testing.T) {
	for name, c := range map[string]struct {
		stated, signalRequest config.Size
		memory, want          int64
	}{
		"no memory limit":      {0, 4 << 20, math.MaxInt64, 128 << 20},
		"a small container":    {0, 4 << 20, 256 << 20, 64 << 20},
		"stated":               {200 << 20, 4 << 20, 256 << 20, 200 << 20},
		"large signal request": {0, 100 << 20, math.MaxInt64, 200 << 20},
	} {
		cfg := &config.Config{Limits: config.Limits{BufferBytes: c.stated}, Routes: []config.Route{
			{MaxRequestBytes: 1 << 30}, {MaxRequestBytes: c.signalRequest, Signal: &config.Signal{}},
		}}
		if got := bufferBytes(cfg, c.memory); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestDefaultSharesFitTheMemoryLimit(t *testing.T) {
	const mib = 1 << 20
	all := []config.Route{{Signal: &config.Signal{QueueBytes: 64 * mib}, MaxRequestBytes: 4 * mib}, {Idempotency: &config.Idempotency{}}}
	for name, c := range map[string]struct {
		routes []config.Route
		want   budget.Limits
	}{
		"every feature": {all, budget.Limits{
			budget.Bodies: 100 * mib, budget.Responses: 40 * mib, budget.Queues: 64 * mib, budget.Requests: 40 * mib, budget.Connections: 40 * mib,
		}},
		"no route can use the queues' and responses' shares": {make([]config.Route, 5000), budget.Limits{
			budget.Bodies: 100 * mib, budget.Responses: 40 * mib, budget.Queues: 40 * mib, budget.Requests: 80 * mib, budget.Connections: 80 * mib,
		}},
	} {
		if got := shareMemory(&config.Config{Routes: c.routes}, 400*mib+int64(len(c.routes))*routeBytes); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
