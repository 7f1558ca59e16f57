package config

import (
	"fmt"
	"testing"
)

func TestWarnings(t *testing.T) {
	for name, tc := range map[string]struct {
		route Route
		want  string
	}{
		"plain route":            {Route{}, "[]"},
		"star":                   {Route{CORS: &CORS{Expose: []string{"*"}}}, "[]"},
		"names with credentials": {Route{CORS: &CORS{Expose: []string{"ETag"}, Credentials: true}}, "[]"},
		"another header removed": {Route{ResponseHeaders: HeaderRules{Remove: []string{"Server"}}}, "[]"},
		"star with credentials": {
			Route{CORS: &CORS{Expose: []string{"ETag", "*"}, Credentials: true}},
			`[warning: routes[0].cors.expose[1]: a browser ignores "*" in a request with credentials: name each header]`},
		"mirror to its own pool": {
			Route{Pool: "app", Mirror: &Mirror{Pool: "app"}},
			"[warning: routes[0].pool: is also a mirror of this route, so each command runs there twice]"},
		"Date removed": {
			Route{ResponseHeaders: HeaderRules{Remove: []string{"date"}}},
			"[warning: routes[0].response_headers.remove[0]: gw adds its own Date to a response that has none]"},
	} {
		cfg := Config{Routes: []Route{tc.route}}
		if got := fmt.Sprint(cfg.Warnings()); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestWarningsAboutSeveralRoutes(t *testing.T) {
	signIn, guard := Route{Path: "/oauth2", Pool: "sso"}, &ForwardAuth{Pool: "sso"}
	tokens := Route{Bearer: &Bearer{File: "/srv/conf/tokens"}, ErrorPages: map[string]string{"404": "/srv/www/404.html"}}
	for name, tc := range map[string]struct {
		routes []Route
		want   string
	}{
		"no hosts":           {[]Route{signIn, {ForwardAuth: guard}}, ""},
		"a host hides it":    {[]Route{signIn, {Host: "a.test", ForwardAuth: guard}}, "routes[1].forward_auth"},
		"both have the host": {[]Route{signIn, {Host: "A.test", Path: "/oauth2", Pool: "sso"}, {Host: "a.test", ForwardAuth: guard}}, ""},
		"another path":       {[]Route{signIn, {Host: "a.test", Path: "/o", ForwardAuth: guard}}, ""},
		"a served secret":    {[]Route{tokens, {Files: &Files{Dir: "/srv"}}}, "routes[1].files.dir"},
		"an error page":      {[]Route{tokens, {Files: &Files{Dir: "/srv/www"}}}, ""},
		"another subfolder":  {[]Route{tokens, {Path: "/con", Files: &Files{Dir: "/srv"}}}, ""},
	} {
		got := ""
		for _, w := range (&Config{Routes: tc.routes}).Warnings() {
			got += w.Key
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestHTTPProbeBehindATCPListenerIsAWarning(t *testing.T) {
	for want, probe := range []*Probe{{Type: "tcp"}, {}} {
		cfg := Config{Listeners: map[string]Listener{"db": {TCP: &TCP{Pool: "db"}}}, Pools: map[string]Pool{"db": {Probe: probe}}}
		cfg.SetDefaults()
		if got := cfg.Warnings(); len(got) != want {
			t.Errorf("got %v, want %d warnings", got, want)
		}
	}
}
