//go:build !race

// The simulation has one goroutine, so the race detector would only slow it.

package main

import (
	"os"
	"runtime"
	"strings"
	"testing"
)

func TestManualShowsTheTable(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the table is from amd64; math.Exp rounds differently elsewhere")
	}
	page, err := os.ReadFile("../../docs/balancing.md")
	if err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	if err := writeTable(&table, defaultSeed); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(strings.ReplaceAll(string(page), "\r\n", "\n"), table.String()) {
		t.Errorf("docs/balancing.md should show the output of `go run ./bench/sim`:\n%s", &table)
	}
}

func TestOneBadEndpointOfFourIsAlmostInvisible(t *testing.T) {
	for seed := range uint64(10) {
		got, err := simulate(slowScenario, "p2c", 4, seed)
		if err != nil {
			t.Fatal(err)
		}
		if calls := len(got.latencies); got.slow*400 > calls {
			t.Errorf("seed %d: %d of %d calls were slow, want under 0.25%%", seed, got.slow, calls)
		}
		if got, err = simulate(failingScenario, "p2c", 4, seed); err != nil {
			t.Fatal(err)
		}
		if got.errors > 8 {
			t.Errorf("seed %d: %d of %d calls failed, want at most 8", seed, got.errors, len(got.latencies))
		}
	}
}

func TestSlowTenthOfALargePoolStaysOutOfP99(t *testing.T) {
	for seed := range uint64(3) {
		got, err := simulate(slowScenario, "p2c", 1000, seed)
		if err != nil {
			t.Fatal(err)
		}
		if p99 := got.quantile(0.99); p99 > 2*normal {
			t.Errorf("seed %d: p99 is %v", seed, p99)
		}
	}
}
