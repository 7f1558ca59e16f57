package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestCheckedTokenStopsAtTheGateway(t *testing.T) {
	type row struct{ bearer, route, want string }
	gwtest.Cases(t, map[string]row{
		"by default": {},
		"forward":    {bearer: ", forward: true", want: "Bearer secret"},
		"replaced":   {route: ", request_headers: {set: {Authorization: Basic own}}", want: "Basic own"},
	}, func(t *testing.T, tc row) {
		g := gwtest.StartEcho(t, gwtest.Keys{Route: fmt.Sprintf("bearer: {file: %q%s}%s", gwtest.File(t, "tokens", "secret"), tc.bearer, tc.route)})
		a := gwtest.Dial(t, g.Address()).Ask("GET /", "authorization: Bearer secret")
		gwtest.Equal(t, "status", a.StatusCode, 200)
		gwtest.Equal(t, "Authorization", strings.Join(a.Header["Got-Authorization"], ","), tc.want)
	})
}

func TestCheckedTokenStaysOutOfTheEnvelope(t *testing.T) {
	gwtest.Cases(t, map[string]bool{"by default": false, "forward": true}, func(t *testing.T, forward bool) {
		bodies := make(chan string, 1)
		sink := gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			bodies <- string(body)
		})
		route := fmt.Sprintf("bearer: {file: %q, forward: %v}, signal: {envelope: {headers: [Authorization]}}", gwtest.File(t, "tokens", "secret"), forward)
		g := gwtest.Start(t, gwtest.Keys{Route: route}.YAML(sink))
		gwtest.Dial(t, g.Address()).Send("POST / HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer secret\r\nContent-Length: 2\r\n\r\n{}").ReadResponse()
		gwtest.Equal(t, "the token is in the envelope", strings.Contains(gwtest.Receive(t, "signal", bodies), "secret"), forward)
	})
}

func TestHeaderRulesCoverSpellingsAndTrailers(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		keys := gwtest.Keys{Route: "request_headers: {remove: [X-User], set: {X-Tenant: public}}, response_headers: {remove: [X-Debug]}"}
		r := p.Start(t, keys, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Trailer", "X-Debug, X-Sum")
			_, _ = fmt.Fprint(w, r.Header, r.Trailer)
			w.Header().Set("X-Debug", "inner")
			w.Header().Set("X-Sum", "1")
		})
		req := gwtest.NewRequest(t, "POST", r.URL, io.MultiReader(strings.NewReader("body")), "X_User: forged", "x.user: forged", "X_TENANT: forged", "My_Own: kept")
		req.Trailer = http.Header{"X-User": {"forged"}, "X_tenant": {"forged"}, "Z-Sum": {"kept"}}
		a := r.Open(req).ReadAll()
		if strings.Contains(a.Text, "forged") || strings.Count(a.Text, "kept") != 2 || !strings.Contains(a.Text, "X-Tenant:[public]") {
			t.Errorf("the endpoint got %s", a.Text)
		}
		gwtest.Equal(t, "the response's trailers", a.Trailer.Get("X-Debug")+a.Trailer.Get("X-Sum"), "1")
	})
}

func TestVaryKeepsAResponseFromOtherClients(t *testing.T) {
	const cors = "cors: {origins: [https://a.test]}, "
	type row struct{ route, endpoint, want string }
	gwtest.Cases(t, map[string]row{
		"untouched":           {"", "Accept, X-Forwarded-Proto", "Accept, X-Forwarded-Proto"},
		"set keeps Origin":    {cors + "response_headers: {set: {vary: Accept}}", "", "Origin, Accept"},
		"set keeps Cookie":    {"response_headers: {set: {Vary: Accept}}", "Cookie", "Cookie, Accept"},
		"remove keeps Origin": {cors + "response_headers: {remove: [Vary]}", "Origin, User-Agent", "Origin"},
		"remove and set":      {"response_headers: {remove: [Vary], set: {Vary: Accept}}", "User-Agent", "Accept"},
		"certificate":         {cors, "Accept, client-cert", "*"},
		"subject, removed":    {"response_headers: {remove: [Vary]}", "Client-Cert-Subject", "*"},
		"certificate, set":    {"response_headers: {set: {Vary: Client-Cert-Chain}}", "", "*"},
		"address":             {"", "X-Forwarded-For", "*"},
	}, func(t *testing.T, tc row) {
		endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
			if tc.endpoint != "" {
				w.Header().Set("Vary", tc.endpoint)
			}
		})
		g := gwtest.Start(t, gwtest.Keys{Route: tc.route}.YAML(endpoint))
		a := gwtest.Dial(t, g.Address()).Ask("GET /", "Origin: https://a.test")
		gwtest.Equal(t, "Vary", strings.Join(a.Header["Vary"], ", "), tc.want)
	})
}

func TestTrustedProxyPassesOnNoForgedAddress(t *testing.T) {
	t.Parallel()
	c := gwtest.Dial(t, gwtest.StartEcho(t, gwtest.Keys{Listener: "trusted_proxies: [127.0.0.1]"}).Address())
	for address, want := range map[string]int{"192.0.2.9": 0, "192.0.2.1": 3} {
		h := c.Ask("GET /", "X-Real-IP: "+address, "Forwarded: for="+address, "X_Forwarded_For: "+address, "X-Forwarded-For: 192.0.2.1").Header
		gwtest.Equal(t, "fields with "+address, len(h["Got-X-Real-Ip"])+len(h["Got-Forwarded"])+len(h["Got-X_forwarded_for"]), want)
	}
}

func TestRemovedHeaderLeavesInNoInterimResponse(t *testing.T) {
	t.Parallel()
	endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Debug", "inner")
		w.Header().Set("Link", "</a.css>")
		w.WriteHeader(http.StatusEarlyHints)
	})
	g := gwtest.Start(t, gwtest.Keys{Route: "response_headers: {remove: [X-Debug]}"}.YAML(endpoint))
	a := gwtest.Dial(t, g.Address()).Ask("GET /")
	gwtest.Equal(t, "status, Link and X-Debug", []string{a.Status, a.Header.Get("Link"), a.Header.Get("X-Debug")}, []string{"103 Early Hints", "</a.css>", ""})
}
