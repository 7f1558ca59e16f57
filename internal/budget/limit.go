package budget

import (
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// MemoryLimit returns the lowest of Go's limit, the container's and the machine's memory.
func MemoryLimit() int64 {
	limit := debug.SetMemoryLimit(-1)
	outer, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err == nil && outer < uint64(limit) {
		return int64(outer)
	}
	return limit
}
