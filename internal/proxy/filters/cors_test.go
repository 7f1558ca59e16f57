package filters

import (
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/proto/wire"
)

var (
	open = config.CORS{Origins: []string{"*"}, MaxAge: time.Minute}
	shop = config.CORS{
		Origins: []string{"https://Shop.test"}, Methods: []string{"GET", "PUT"}, Headers: []string{"X-A"},
		Expose: []string{"X-B"}, Credentials: true, MaxAge: time.Minute,
	}
)

func brief(fs wire.Fields) string {
	var lines []string
	for _, f := range fs {
		lines = append(lines, string(f.Name)+": "+string(f.Value))
	}
	return strings.ReplaceAll(strings.Join(lines, "|"), "Access-Control-", "")
}

func preflight(origin string) *filter.Request {
	return &filter.Request{Method: []byte("OPTIONS"), Header: filter.Header(fields(
		"Origin: "+origin, "access-control-request-method: DELETE", "Access-Control-Request-Headers: authorization"))}
}

func TestPreflightGrantsThePolicy(t *testing.T) {
	const vary = "Vary: Origin, Request-Method, Request-Headers"
	for _, tc := range []struct {
		cfg          config.CORS
		origin, want string
	}{
		{open, "https://a.test", vary + "|Allow-Origin: *|Allow-Methods: DELETE|Max-Age: 60|Allow-Headers: authorization"},
		{shop, "https://shop.test", vary + "|Allow-Origin: https://shop.test|Allow-Credentials: true|Allow-Methods: GET, PUT|Max-Age: 60|Expose-Headers: X-B|Allow-Headers: X-A"},
		{shop, "https://shop.test.other.test", vary},
		{shop, "null", vary},
	} {
		if got := corsOf(tc.cfg).preflight(preflight(tc.origin), nil); brief(got) != tc.want {
			t.Errorf("%s: got %s", tc.origin, brief(got))
		}
	}
	plain := &filter.Request{Method: []byte("OPTIONS"), Header: filter.Header(fields("Origin: https://a.test"))}
	if isPreflight(plain) {
		t.Error("an ordinary OPTIONS was taken for a preflight")
	}
}

func TestDecorateReplacesTheEndpointsPolicy(t *testing.T) {
	for _, tc := range []struct {
		cfg                config.CORS
		origin, vary, want string
	}{
		{open, "", "Accept", "Vary: Accept|Allow-Origin: *"},
		{shop, "", "Accept", "Vary: Accept|Vary: Origin"},
		{shop, "https://other.test", "*", "Vary: *"},
		{shop, "https://shop.test", "Accept, origin", "Vary: Accept, origin|Allow-Origin: https://shop.test|Allow-Credentials: true|Expose-Headers: X-B"},
	} {
		response := fields("access-control-allow-origin: *", "Vary: "+tc.vary, "Access-Control-Allow-Credentials: true")
		if got := brief(corsOf(tc.cfg).decorate([]byte(tc.origin), response)); got != tc.want {
			t.Errorf("%q: got %s, want %s", tc.origin, got, tc.want)
		}
	}
}
