//go:build !race

package filters

import (
	"net/netip"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/lifecycle"
)

func TestFiltersAllocateNothing(t *testing.T) {
	env := &Env{Parts: lifecycle.NewSet(), Route: &config.Route{
		Allow: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}, Deny: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")},
		CORS: &shop, Bearer: &config.Bearer{File: tokenFile(t, "a")}, RateLimit: &config.RateLimit{Requests: 50, Per: time.Hour, Header: "X-Key"},
	}}
	chain, faults := Build(env, nil)
	if err := lifecycle.NewRegistry(t.Context()).Install(env.Parts); err != nil || faults != nil || len(chain.Steps) != 6 {
		t.Fatal(err, faults, chain.Checks)
	}
	signedIn := &filter.Request{Method: []byte("GET"), Header: filter.Header(fields("Origin: https://shop.test", "Authorization: Bearer a", "X-Key: k"))}
	for _, r := range []*filter.Request{signedIn, preflight("https://shop.test")} {
		r.Client, r.Time, r.Reply = ip("10.0.0.1"), time.Now(), make(filter.Header, 0, 16)
		caller := new(testCaller)
		r.Caller = caller
		resp := &filter.Response{Status: 401, Header: make(filter.Header, 0, 16)}
		if n := testing.AllocsPerRun(100, func() {
			caller.state.Reset()
			for _, f := range chain.Steps {
				r.Reply = r.Reply[:0]
				f.Filter.Request(r)
			}
			for _, editor := range chain.Editors {
				resp.Header = resp.Header[:0]
				editor.Editor.Response(r, resp)
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", r.Method, n)
		}
	}
}
