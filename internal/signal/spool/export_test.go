package spool

import (
	"math/rand/v2"

	"github.com/rs/zerolog"
)

// MemoryDisk lets the tests that import the queue cut the power.
type MemoryDisk struct{ dir *memoryFolder }

func NewMemoryDisk() MemoryDisk { return MemoryDisk{newMemoryFolder()} }

func (d MemoryDisk) Open() (*Spool, error) { return open(d.dir, zerolog.Nop()) }

// Hang holds up every change and every sync until release.
func (d MemoryDisk) Hang() (release func()) { return d.dir.hang() }

// BeforeEachStep shows visit what a power loss would leave before each change
// and each sync, and whether signals are being copied forward. visit must neither use d nor wait.
func (d MemoryDisk) BeforeEachStep(r *rand.Rand, visit func(left MemoryDisk, copying bool)) {
	d.dir.before = func(int) error {
		visit(MemoryDisk{d.dir.afterPowerLoss(r)}, d.dir.files[copyName] != nil)
		return nil
	}
}
