package interop

import (
	"flag"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

var h2loadRequests = flag.Int("h2load.requests", 100_000, "how many requests h2load sends")

func TestH2loadCompletesEveryRequest(t *testing.T) {
	h2load := program(t, "h2load", "nghttp2-client")
	var served atomic.Int64
	g := inFrontOf(t, gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		served.Add(1)
		fmt.Fprint(w, "ok")
	}))
	n := *h2loadRequests
	out, err := exec.CommandContext(t.Context(), h2load,
		"--requests", strconv.Itoa(n), "--clients", "8", "--max-concurrent-streams", "32",
		"--connection-inactivity-timeout", "60s", "https://"+g.secure+"/").CombinedOutput()
	t.Logf("%s", out)
	gwtest.Must(t, err)
	for _, want := range []string{
		"Application protocol: h2",
		fmt.Sprintf("%d done, %d succeeded, 0 failed, 0 errored, 0 timeout", n, n),
		fmt.Sprintf("status codes: %d 2xx", n),
		fmt.Sprintf("(%d) data", n*len("ok")),
	} {
		if !strings.Contains(string(out), want) {
			t.Errorf("h2load did not say %q", want)
		}
	}
	if got := served.Load(); got != int64(n) {
		t.Errorf("the endpoint served %d requests, want %d", got, n)
	}
}
