package e2e_test

import (
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// A test that a timeout spares something has gw apply that timeout to other requests meanwhile.
// It does so twice, since a timeout may run late.

// outlastBodyTimeout returns once body_timeout has ended uploads that began after the call.
func outlastBodyTimeout(t *testing.T, g *gwtest.Gateway) {
	t.Helper()
	for range 2 {
		stalled := gwtest.Dial(t, g.Address()).Ask("POST /", "Content-Length: 1")
		gwtest.Equal(t, "status of a stalled upload", stalled.StatusCode, 408)
	}
}

// outlastCall returns once transport.call, or a Gw-Timeout in lines, has ended requests that began after the call.
// The endpoint must never respond to /silent.
func outlastCall(t *testing.T, g *gwtest.Gateway, lines ...string) {
	t.Helper()
	for range 2 {
		silent := gwtest.Dial(t, g.Address()).Ask("GET /silent", lines...)
		gwtest.Equal(t, "status of a silent endpoint", silent.StatusCode, 504)
	}
}
