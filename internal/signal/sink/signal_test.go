package sink

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestUUIDHasTheDigitsOfBothHalves(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		high, low := r.Uint64(), r.Uint64()
		want := fmt.Sprintf("id %08x-%04x-%04x-%04x-%012x", high>>32, uint16(high>>16), uint16(high), low>>48, low&(1<<48-1))
		if got := string(AppendUUID([]byte("id "), high, low)); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}
