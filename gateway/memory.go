package gateway

import (
	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/observe/status"
)

// defaultBufferBytes is limits.buffer_bytes where memory is plentiful.
const defaultBufferBytes = 128 << 20

// routeBytes is about what a route takes with no traffic.
const routeBytes = 8 << 10

// shareMemory cuts what the config leaves of that much memory into shares. By default
// they add up to 65% of it: with less to spare, the collector falls behind a flood.
// Requests and connections get what the config's other shares do not need.
func shareMemory(cfg *config.Config, memory int64) budget.Limits {
	memory -= min(int64(len(cfg.Routes))*routeBytes, memory/2)
	tenth := memory / 10
	bodies := bufferBytes(cfg, memory)
	limits := budget.Limits{budget.Bodies: bodies, budget.Responses: min(tenth, 2*bodies), budget.Queues: tenth}
	var queues, responses int64
	for i := range cfg.Routes {
		r := &cfg.Routes[i]
		if r.Signal != nil {
			limits[budget.Queues] = max(limits[budget.Queues], int64(r.Signal.QueueBytes))
			queues = limits[budget.Queues]
		}
		if r.Idempotency != nil || r.Await != nil || r.Compress != nil {
			responses = limits[budget.Responses]
		}
	}
	half := max((memory/4+4*tenth-bodies-queues-responses)/2, tenth)
	limits[budget.Requests], limits[budget.Connections] = half, half
	return limits
}

// bufferBytes returns the limit on request bodies that cfg has in a process with that much memory.
func bufferBytes(cfg *config.Config, memory int64) int64 {
	size := int64(cfg.Limits.BufferBytes)
	if size == 0 {
		size = min(defaultBufferBytes, memory/4)
	}
	for i := range cfg.Routes {
		if r := &cfg.Routes[i]; r.Signal != nil {
			size = max(size, 2*int64(r.MaxRequestBytes)) // packed and unpacked
		}
	}
	return size
}

func (g *Gateway) resources() status.Resources {
	gate, bodies := &g.gate, g.gate.Budget.Usage(budget.Bodies)
	var shares [budget.NumShares]status.MemoryShare
	for s := range budget.NumShares {
		shares[s] = status.MemoryShare{Name: s.String(), Usage: gate.Budget.Usage(s)}
	}
	return status.Resources{
		Memory:      shares,
		BufferBytes: bodies.Used, MaxBufferBytes: bodies.Max,
		BufferEvicted: bodies.Evicted, BufferRefused: bodies.Refused,
		MaxDescriptors: gate.Descriptors.Load(), ReservedDescriptors: gate.Reserve(),
		DescriptorShortages: gate.Shortages.Load(), ReclaimedConnections: gate.Reclaimed.Load(),
	}
}
