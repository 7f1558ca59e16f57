package e2e_test

import (
	"fmt"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestErrorPageIsForBrowsersAndForGatewaysOwnErrors(t *testing.T) {
	t.Parallel()
	_, c := gwtest.Startf(t, `
pools: {down: {endpoints: [%q]}, busy: {endpoints: [%q]}}
routes:
  - {path: /down, pool: down, error_pages: {503: %[3]q}}
  - {path: /busy, pool: busy, error_pages: {503: %[3]q}}`,
		gwtest.RefusingAddress(t), gwtest.NewRecorder(t, 503).Address, gwtest.File(t, "down.html", "\ufeff<h1>Back soon</h1>"))
	page := c.Want(503, "GET /down", "", "Accept: TEXT/HTML,*/*;q=0.8")
	gwtest.Equal(t, "page", page.Text, "<h1>Back soon</h1>")
	gwtest.HasHeaders(t, page.Header, "Content-Type: text/html; charset=utf-8|Vary: Accept|Retry-After: 1")
	for _, accept := range []string{"*/*", "text/html;q=0"} {
		gwtest.HasHeaders(t, c.Want(503, "GET /down", "", "Accept: "+accept).Header, "Content-Type: application/problem+json|Vary: Accept")
	}
	if got := c.Want(503, "GET /busy", "", "Accept: text/html").Text; got == page.Text {
		t.Errorf("an endpoint's own error became the page %q", got)
	}
}

func TestBadErrorPagesAreFaults(t *testing.T) {
	t.Parallel()
	g, _ := gwtest.Startf(t, "routes: [{respond: {}}]")
	gwtest.Contains(t, fmt.Sprint(g.ReloadYAML("routes: [{respond: {}, error_pages: {5xx: a.html}}]")), "from 400 to 599")
	gwtest.Contains(t, fmt.Sprint(g.ReloadYAML("routes: [{respond: {}, error_pages: {503: gone.html}}]")), "error_pages.503", "/gone.html")
}
