package gwtest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

// Systems give out the ports from 32768 on, to any socket that names none.
const leastFreePort, freePorts = 12000, 20000

var givenPorts sync.Map

// FreeAddress returns an address of loopback for a program that cannot report the port that
// it gets. It gives no port twice, and none that the system could give away meanwhile.
func FreeAddress(t *testing.T) string {
	t.Helper()
	var err error
	for range 100 {
		port := leastFreePort + rand.IntN(freePorts)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		var ln net.Listener
		if ln, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			Must(t, ln.Close())
			return ln.Addr().String()
		}
	}
	t.Fatalf("no free port: %v", err)
	return ""
}
