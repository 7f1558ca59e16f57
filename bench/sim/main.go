// Command sim compares the pickers in a seeded discrete-event simulation over
// the real pool, and prints the table in docs/balancing.md.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

const defaultSeed = 1

var (
	policies = []string{"p2c", "p2c_classic", "min_fail_count", "round_robin", "hash"}
	sizes    = []int{2, 4, 50, 1000}
)

func main() {
	seed := flag.Uint64("seed", defaultSeed, "seed of the random numbers")
	flag.Parse()
	if err := writeTable(os.Stdout, *seed); err != nil {
		fmt.Fprintln(os.Stderr, "sim:", err)
		os.Exit(1)
	}
}

func writeTable(w io.Writer, seed uint64) error {
	var b strings.Builder
	fmt.Fprintf(&b, "| Scenario | Endpoints | `%s` |\n", strings.Join(policies, "` | `"))
	fmt.Fprintf(&b, "|---|%s\n", strings.Repeat("--:|", len(policies)+1))
	for _, s := range scenarios {
		for _, n := range sizes {
			fmt.Fprintf(&b, "| %s | %d |", s.name, n)
			for _, policy := range policies {
				t, err := simulate(s, policy, n, seed)
				if err != nil {
					return err
				}
				fmt.Fprintf(&b, " %s |", s.figure(t))
			}
			b.WriteByte('\n')
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func p99(t tally) string {
	return fmt.Sprintf("%.1f", float64(t.quantile(0.99))/float64(time.Millisecond))
}

func mean(t tally) string {
	var sum time.Duration
	for _, d := range t.latencies {
		sum += d
	}
	return fmt.Sprintf("%.2f", float64(sum)/float64(len(t.latencies))/float64(time.Millisecond))
}

func errorsPerMillion(t tally) string {
	return fmt.Sprint(int64(t.errors) * 1_000_000 / int64(len(t.latencies)))
}

func slowCalls(t tally) string { return fmt.Sprint(t.slow) }
