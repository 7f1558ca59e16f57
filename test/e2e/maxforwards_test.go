package e2e_test

import (
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestMaxForwards(t *testing.T) {
	type row struct {
		request, keys string
		status        int
		shows, body   string
	}
	gwtest.Cases(t, map[string]row{
		"OPTIONS counts down": {"OPTIONS /|Max-Forwards: 10", "", 200, "Got-Max-Forwards: 9", ""},
		"TRACE counts down":   {"TRACE /|max-forwards: 1", "", 200, "Got-Max-Forwards: 0", ""},
		"none is added":       {"OPTIONS /", "", 200, "Got-Line: OPTIONS /|Got-Max-Forwards", ""},
		"another method":      {"GET /|Max-Forwards: 0", "", 200, "Got-Max-Forwards: 0", ""},
		"no number":           {"OPTIONS /|Max-Forwards: -1", "", 200, "Got-Max-Forwards: -1", ""},
		"OPTIONS ends here":   {"OPTIONS /|Max-Forwards: 0", "", 200, "Got-Line|Content-Length: 0", ""},
		"asterisk ends here":  {"OPTIONS *|Max-Forwards: 00", "", 200, "Got-Line|Content-Length: 0", ""},
		"guards come first":   {"TRACE /|Max-Forwards: 0", "deny: [127.0.0.1]", 403, "Got-Line", ""},
		"TRACE ends here, and shows no secret": {"TRACE /a?b|Via: 1.1 front|Cookie: s=1|X-Api-Key: k|Max-Forwards: 0", "", 200,
			"Got-Line|Content-Type: message/http", "TRACE /a?b HTTP/1.1|Host: app.test|Via: 1.1 front|Max-Forwards: 0||"},
	}, func(t *testing.T, tc row) {
		lines := strings.Split(tc.request, "|")
		a := gwtest.Dial(t, gwtest.StartEcho(t, gwtest.Keys{Route: tc.keys}).Address()).Ask(lines[0], lines[1:]...)
		gwtest.Equal(t, "status", a.StatusCode, tc.status)
		gwtest.HasHeaders(t, a.Header, tc.shows)
		if tc.status == 200 {
			gwtest.Equal(t, "body", a.Text, gwtest.CRLF(tc.body))
		}
	})
}
