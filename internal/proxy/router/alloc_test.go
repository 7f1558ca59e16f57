//go:build !race

package router

import (
	"testing"

	"github.com/gw/gw/config"
)

func TestMatchAllocatesNothing(t *testing.T) {
	table := newTable(append([]config.Route{
		{Host: "*.example.com", Path: "/api", Headers: map[string]string{"X-A": "1"}, CORS: &config.CORS{}},
		{Hosts: []string{"q", "r"}, Path: "/", Query: values{"a": "1"}, Cookies: values{"c": "1"}, Methods: []string{"GET"}, Bearer: &config.Bearer{}},
		{Path: "/", Headers: values{"Upgrade": "websocket"}, Bearer: &config.Bearer{}},
		{Host: "[::1]", Path: "/a%2Fb"},
		{Path: "/secure", Redirect: &config.Redirect{Scheme: "https", Host: "h"}},
		{Path: "/events", Signal: &config.Signal{}, Bearer: &config.Bearer{}},
	}, site...), "")
	for _, line := range []string{
		"GET A.example.com:80 /api/x", "OPTIONS a.example.com /api", "GET [0::1] /a%2Fb/c", "GET h /Api/", "GET h /app/a%2Fb//../c;d", "GET h /api/../admin",
		"GET h //app;a=1/x", "GET h /secure", "GET q /?x;y&a=%31&_method=PUT", "POST h /events/1", "MOVE h /app/a",
	} {
		req := request(line, "X-A: 1", "Cookie: b=2; c=1", "Origin: o", "Upgrade: a, b/1", "Destination: http://h/events", "X-Forwarded-Host: q", "Forwarded: host=r", "Access-Control-Request-Method: PUT")
		var h Heir
		match := func() {
			if m, err := table.Match(req, false); err == nil && m.MayInherit() {
				_ = table.Inherit(&h, &m, req, false)
				_ = table.InheritAt(&h, &m, req, false, 0, req.Target)
			}
		}
		if n := testing.AllocsPerRun(100, match); n != 0 {
			t.Errorf("%s: %v allocations", line, n)
		}
	}
}
