package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// passwordFilter does all that a filter can, as the request's X-Do says.
type passwordFilter struct{}

func (passwordFilter) Traits() filter.Traits {
	return filter.Traits{Guard: true, Supplies: []string{"X-User"}, Consumes: []string{"X-Do"}}
}

func (passwordFilter) Request(r *filter.Request) filter.Verdict {
	switch string(r.Header.Get("x-do")) {
	case "admit":
		r.Forward.Set("X-User", []byte("ann"))
		r.Forward.Set("X-Broken", []byte("a\r\nX-Injected: 1"))
		return filter.Admit()
	case "read":
		body, _ := r.Body()
		r.Forward.Set("X-Size", fmt.Append(nil, len(body)))
		return filter.Admit()
	case "respond":
		r.Reply.Set("Location", []byte("/login"))
		return filter.Answer(http.StatusFound, []byte("sign in"))
	case "refuse":
		return filter.Refuse(http.StatusPaymentRequired, "pay first")
	}
	return filter.Verdict{}
}

func (passwordFilter) Response(_ *filter.Request, resp *filter.Response) {
	resp.Header.Set("X-Edited", fmt.Append(nil, resp.Status, resp.Local))
}

var passwordOptions = gateway.Options{Filters: map[string]filter.Filter{"password": passwordFilter{}}}

func TestProgramsFilterJudgesAndEdits(t *testing.T) {
	t.Parallel()
	g := gwtest.StartWith(t, fmt.Sprintf(`
pools: {app: {endpoints: [%q]}}
routes:
  - {name: private, path: /private, filters: [password], max_request_bytes: 200KB, pool: app}
  - {name: open, pool: app}`, gwtest.Upstream(t, gwtest.Echo)), passwordOptions)
	for _, protocol := range []string{"h1", "h2c"} {
		r := &gwtest.Chain{Gateway: g, T: t, Client: gwtest.HTTPClient(t, protocol, nil), URL: "http://" + g.Address()}
		brief := func(a gwtest.Response, names ...string) string {
			text := fmt.Sprint(a.StatusCode, " ", a.Header.Get("X-Edited"))
			for _, name := range names {
				text += fmt.Sprint(" ", a.Header.Values(name))
			}
			return text
		}
		got := r.Ask("GET", "/private", nil, "X-Do: admit", "X-User: root", "X_User: root")
		gwtest.Equal(t, "admitted", brief(got, "Got-X-User", "Got-X_user", "Got-X-Do", "Got-X-Broken", "Got-X-Injected"), "200 200 false [ann] [] [] [] []")
		gwtest.Equal(t, "another route to the pool", brief(r.Ask("GET", "/", nil, "X-User: root"), "Got-X-User"), "200  []")

		got = r.Ask("GET", "/private", nil, "X-Do: respond")
		gwtest.Equal(t, "responded", brief(got, "Location")+got.Text, "302 302 true [/login]sign in")
		got = r.Ask("GET", "/private", nil, "X-Do: refuse")
		gwtest.Equal(t, "refused", brief(got)+got.Text, `402 402 true{"title":"Payment Required","status":402,"outcome":"refused","detail":"pay first (filter: password)"}`+"\n")
		gwtest.Equal(t, "undecided", brief(r.Ask("GET", "/private", nil)), "500 500 true")
		gwtest.Equal(t, "another spelling", r.Ask("GET", "/PRIVATE", nil).StatusCode, 400)

		body := strings.Repeat("x", 150_000)
		got = r.Ask("POST", "/private", strings.NewReader(body), "X-Do: read")
		gwtest.Equal(t, "a body that was read", brief(got, "Got-X-Size"), "200 200 false [150000]")
		gwtest.Equal(t, "its echo", got.Text, body)
		unsized := struct{ *strings.Reader }{strings.NewReader(body + body)}
		gwtest.Equal(t, "one past the limit", brief(r.Ask("POST", "/private", unsized, "X-Do: read")), "413 413 true")
	}
}

func TestCheckAndExplainKnowTheProgramsFilters(t *testing.T) {
	cfg := &config.Config{
		Listeners: map[string]config.Listener{"main": {Address: ":8080"}},
		Routes:    []config.Route{{Path: "/admin", Filters: []string{"password"}, Respond: &config.Respond{}}},
	}
	if err := gateway.Check(cfg); err == nil || !strings.Contains(err.Error(), `routes[0].filters[0]: this program has no filter named "password"`) {
		t.Errorf("without the filter: %v", err)
	}
	if err := passwordOptions.Check(cfg); err != nil {
		t.Error(err)
	}
	if text, err := passwordOptions.Explain(cfg, "", "GET", "/admin", nil); !strings.Contains(text, "passes password, from route /admin") {
		t.Errorf("got %q and %v", text, err)
	}
	cfg.Pools = map[string]config.Pool{"app": {Endpoints: []config.Endpoint{{Address: "127.0.0.1:1"}}}}
	cfg.Routes = append(cfg.Routes, config.Route{Host: "app.test", Pool: "app"})
	gwtest.Contains(t, fmt.Sprint(passwordOptions.InheritedGuards(cfg)), `route "app.test/" (routes[1]) inherits password from route "/admin"`)
}
