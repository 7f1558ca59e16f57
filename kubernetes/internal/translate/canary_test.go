package translate

import (
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestCanary(t *testing.T) {
	main := newIngress("one/main", "", "h.test / a")
	canary := func(name, annotations string) string {
		return newIngress(name, "n/canary: 'true', "+annotations, "h.test / b")
	}
	runRows(t, map[string]row{
		"header, then cookie, then weight": {
			objects: []string{canary("one/next", "n/canary-by-header: X-New, n/canary-by-cookie: new, n/canary-weight: '100'"), main},
			responses: map[string]string{
				"http://h.test/": "200 one/b", "http://h.test/ | X-New: never": "200 one/a", "http://h.test/ | Cookie: new=never": "200 one/a",
				"http://h.test/ | Cookie: new=never | X-New: always": "200 one/b",
			},
		},
		"a header's value": {
			objects:   []string{main, canary("one/next", "n/canary-by-header: X-New, n/canary-by-header-value: beta")},
			responses: map[string]string{"http://h.test/ | X-New: always": "200 one/a", "http://h.test/ | X-New: beta": "200 one/b"},
		},
		"it has the guards of the main one": {
			objects:   []string{newIngress("one/main", officeOnly, "h.test / a"), canary("one/next", "n/canary-by-cookie: new")},
			responses: map[string]string{"http://h.test/ | Cookie: new=always": "403"},
		},
		"it is closed if it asks for others": {
			objects:   []string{main, canary("one/next", "n/canary-weight: '100', "+officeOnly)},
			responses: map[string]string{"http://h.test/": "200 one/a"},
			events:    []string{"next: asks for others"},
		},
		"with no ready pod it takes no request": {
			objects:   []string{main, "EndpointSlice one/b metadata: {labels: {kubernetes.io/service-name: b}}", canary("one/next", "n/canary-weight: '100', n/canary-by-header: X-New")},
			responses: map[string]string{"http://h.test/": "200 one/a", "http://h.test/ | X-New: always": "200 one/a"},
		},
		"not from another namespace": {
			objects:   []string{newIngress("one/main", "g/share-host: two", "h.test / a"), canary("two/next", "n/canary-weight: '100'")},
			responses: map[string]string{"http://h.test/": "200 one/a"},
			events:    []string{"next: no Ingress of this namespace"},
		},
	})
}

func TestCanaryWithAffinityGoesByCookieAndNotByAddress(t *testing.T) {
	_, g := serve(t, newCluster(t,
		newIngress("one/main", "n/affinity: cookie, n/session-cookie-name: route", "h.test / a"),
		newIngress("one/next", "n/canary: 'true', n/canary-weight: '50'", "h.test / b"),
	), newSettings(t))
	sides := map[string]bool{}
	for range 40 {
		first := gwtest.NewRequest(t, "GET", "http://"+g.Addr(httpListener).String(), nil)
		first.Host, first.Close = "h.test", true
		resp, err := http.DefaultTransport.RoundTrip(first)
		gwtest.Must(t, err)
		gwtest.Must(t, resp.Body.Close())
		again := "http://h.test/ | Cookie: " + resp.Cookies()[0].Name + "=" + resp.Cookies()[0].Value
		side := send(t, g, again)
		gwtest.Equal(t, "the side of one client", send(t, g, again), side)
		sides[side] = true
	}
	gwtest.Equal(t, "sides that one address has reached", len(sides), 2)
}
