package gateway

import (
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/observe/status"
)

// defaultBufferBytes is limits.buffer_bytes where memory is plentiful.
const defaultBufferBytes = 128 << 20

// memoryLimit returns the lowest of Go's limit, the container's and the machine's memory.
func memoryLimit() int64 {
	limit := debug.SetMemoryLimit(-1)
	outer, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err == nil && outer < uint64(limit) {
		return int64(outer)
	}
	return limit
}

// shareMemory cuts that much memory into shares. By default they add up to five
// eighths of it, which leaves the rest to the config, the collector and the kernel.
func shareMemory(cfg *config.Config, memory int64) budget.Limits {
	bodies := bufferBytes(cfg, memory)
	queues := memory / 8
	for i := range cfg.Routes {
		if signal := cfg.Routes[i].Signal; signal != nil {
			queues = max(queues, int64(signal.QueueBytes))
		}
	}
	return budget.Limits{
		budget.Bodies:    bodies,
		budget.Requests:  memory / 8,
		budget.Responses: min(memory/8, 2*bodies),
		budget.Queues:    queues,
	}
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
	return status.Resources{
		BufferBytes: bodies.Used, MaxBufferBytes: bodies.Max,
		BufferEvicted: bodies.Evicted, BufferRefused: bodies.Refused,
		MaxDescriptors: gate.Descriptors.Load(), ReservedDescriptors: gate.Reserve(),
		DescriptorShortages: gate.Shortages.Load(), ReclaimedConnections: gate.Reclaimed.Load(),
	}
}
