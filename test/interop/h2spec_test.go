package interop

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/summerwind/h2spec/config"
	"github.com/summerwind/h2spec/generic"
	"github.com/summerwind/h2spec/hpack"
	"github.com/summerwind/h2spec/http2"
	"github.com/summerwind/h2spec/spec"

	"github.com/gw/gw/internal/gwtest"
)

func TestH2specPassesOverTLS(t *testing.T) {
	g := inFrontOf(t, gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // many of h2spec's requests are cut on purpose
		fmt.Fprint(w, "h2spec skips its flow-control cases for a response under five bytes")
	}))
	address := netip.MustParseAddrPort(g.secure)
	cfg := &config.Config{
		Host: address.Addr().String(), Port: int(address.Port()), Path: "/", TLS: true, Insecure: true,
		Timeout: 10 * time.Second, MaxHeaderLen: 4000,
	}
	var passed, skipped, failed int
	for _, group := range []*spec.TestGroup{generic.Spec(), http2.Spec(), hpack.Spec()} {
		group.Test(cfg) // it prints each case
		passed, skipped, failed = passed+group.PassedCount, skipped+group.SkippedCount, failed+group.FailedCount
	}
	if passed != 145 || skipped != 0 || failed != 0 {
		t.Errorf("%d cases passed, %d were skipped and %d failed; want 145 passed", passed, skipped, failed)
	}
}
