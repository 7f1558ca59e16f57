package gateway_test

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// changingConfig is a config that changes at random, in one place at a time.
type changingConfig struct {
	top    string
	pools  map[string]string
	routes []string
}

func (c changingConfig) yaml() string {
	text := c.top + "\npools:\n"
	for _, name := range slices.Sorted(maps.Keys(c.pools)) {
		text += fmt.Sprintf("  %s: {%s}\n", name, c.pools[name])
	}
	return text + "routes:\n  - {" + strings.Join(append(slices.Clip(c.routes), "path: /end, pool: a"), "}\n  - {") + "}\n"
}

func (c changingConfig) changed(random *rand.Rand, endpoints []string, tokens string) changingConfig {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	c.pools, c.routes = maps.Clone(c.pools), slices.Clone(c.routes)
	at := random.IntN(len(c.routes) + 1)
	switch n := random.IntN(12); {
	case n == 0:
		c.top = pick("", "limits: {max_inflight: 100}")
	case n == 1:
		delete(c.pools, "c")
	case n < 4:
		c.pools[pick("a", "b", "c")] = "endpoints: [" + pick(endpoints...) + "]" + pick("", ", affinity: {cookie: at}", ", transport: {payload_max_bytes: 1}")
	case n < 7 && len(c.routes) > 5:
		c.routes = slices.Delete(c.routes, at, min(at+2, len(c.routes)))
	default:
		route := pick("", "", "host: one.test, ", "host: '*.test', ") + "path: " + pick("/", "/a", "/a/b") + pick("", "", ", name: n"+pick("1", "2", "3")) + ", " +
			pick("pool: a", "pool: b", "pool: c", "pool: b, strip_prefix: true", "split: [{pool: a, weight: 0}, {pool: b}]", "respond: {status: 410}") +
			pick("", "", "", ", tenant: other", ", deny: [127.0.0.0/8]", ", allow: [127.0.0.0/8]", ", compress: {}", ", rate_limit: {requests: 1000000}",
				", bearer: {file: "+tokens+"}", ", forward_auth: {pool: a, copy_headers: [X-User]}", ", response_headers: {set: {X-Route: here}}")
		c.routes = slices.Insert(c.routes, at, route)
	}
	return c
}

// behavior lists what a gateway does with some requests, and which routes and pools it reports.
func behavior(t *testing.T, g *gwtest.Gateway) (lines []string) {
	client := gwtest.NewClient(t, "http://"+g.Address())
	for _, host := range []string{"one.test", "two.test", "other"} {
		for _, path := range []string{"/", "/a", "/a/b", "/end"} {
			r := client.Do("GET "+path, "", "Host: "+host, "Authorization: Bearer first", "X-User: forged", "X-Original-URL: /a", `If-Match: "v-gw-gzip"`)
			lines = append(lines, fmt.Sprint(host, path, r.StatusCode, r.Header["Got"], r.Header["X-Route"], r.Header["Set-Cookie"]))
		}
	}
	_, page := g.Admin("/status")
	return append(lines, regexp.MustCompile(`"(name|pool)": ?"[^"]*"`).FindAllString(strings.Split(page, `"health":{`)[0], -1)...)
}

func TestReloadsEndAsAFreshStartDoes(t *testing.T) {
	var endpoints []string
	for n := range 2 {
		endpoints = append(endpoints, gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Got", fmt.Sprint(n, r.URL, r.Header["X-User"], r.Header["X-Original-Url"], r.Header["If-Match"], r.Header["Authorization"]))
			w.Header().Set("X-User", "known")
			_, _ = io.WriteString(w, "served")
		}))
	}
	random, tokens := rand.New(rand.NewPCG(3, 4)), gwtest.File(t, "tokens", "first")
	cfg := changingConfig{pools: map[string]string{"a": "endpoints: [" + endpoints[0] + "]", "b": "endpoints: [" + endpoints[1] + "]"}}
	reloaded, accepted := gwtest.Start(t, cfg.yaml()), 0
	for step := 0; step < 200 && !t.Failed(); step++ {
		gwtest.Must(t, os.WriteFile(tokens, []byte([]string{"first", "second"}[random.IntN(2)]), 0o600))
		gwtest.Must(t, reloaded.SetEndpoints([]string{"a", "b"}[random.IntN(2)], nil)) // until the next reload
		next := cfg.changed(random, endpoints, tokens)
		if reloaded.ReloadYAML(next.yaml()) != nil {
			continue
		}
		cfg, accepted = next, accepted+1
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			if got, want := behavior(t, reloaded), behavior(t, gwtest.Start(t, cfg.yaml())); !slices.Equal(got, want) {
				t.Errorf("%s\ngot  %q\nwant %q", cfg.yaml(), got, want)
			}
		})
	}
	if accepted < 80 {
		t.Errorf("only %d configs were accepted", accepted)
	}
}

func TestReloadBuildsOnlyWhatHasChanged(t *testing.T) {
	const routes = 1000
	cfg := &config.Config{
		Listeners: map[string]config.Listener{"main": {Address: "127.0.0.1:0"}}, Admin: config.Admin{Address: "127.0.0.1:0"}, Pools: map[string]config.Pool{},
	}
	add := func() *config.Config {
		name := fmt.Sprint("app-", len(cfg.Routes))
		cfg.Pools[name] = config.Pool{Endpoints: []config.Endpoint{{Address: "127.0.0.1:1"}}}
		cfg.Routes = append(cfg.Routes, config.Route{Name: name, Host: name + ".test", Pool: name})
		return cfg
	}
	for range routes {
		add()
	}
	g, err := gateway.Start(cfg, gateway.Options{Log: io.Discard})
	gwtest.Must(t, err)
	defer func() { _ = g.Shutdown(t.Context()) }()
	// Building a route and its pool takes hundreds. The router is made anew, and a snapshot may fall into the count.
	if each := testing.AllocsPerRun(10, func() { gwtest.Must(t, g.Reload(func() (*config.Config, error) { return add(), nil })) }) / routes; each > 50 {
		t.Errorf("a reload makes %.0f allocations for each route that has not changed", each)
	}
}
