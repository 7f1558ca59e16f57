package translate

import (
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const (
	ownSignIn = "n/auth-url: 'https://$host/oauth2/auth'"
	hasToken  = " | X-Token: right"
)

// sharedService replaces the Service two/b by one that lists namespaces in share-auth.
func sharedService(namespaces string) string {
	return "Service two/b metadata: {annotations: { g/share-auth: '" + namespaces + "'}}, spec: {ports: [{name: web, port: 80}]}"
}

func TestSignInOnTheOwnHost(t *testing.T) {
	app, proxy := newIngress("one/app", ownSignIn, "h.test / a"), newIngress("one/proxy", "", "h.test /oauth2 b")
	closed := map[string]string{"http://h.test/" + hasToken: "503"}
	runRows(t, map[string]row{
		"the Service with the path is asked": {
			objects:   []string{app, proxy},
			responses: map[string]string{"http://h.test/x": "401 one/b /oauth2/auth", "https://h.test/x" + hasToken: "200 one/a", "http://h.test/oauth2/start": "200 one/b"},
		},
		"each host has its own": {
			objects: []string{
				newIngress("one/app", "n/auth-url: '$scheme://$http_host/oauth2/auth?allowed_groups=x'", "h.test / a", "*.w.test / b"),
				newIngress("one/proxy", "", "h.test /oauth2 b", "*.w.test =/oauth2/auth a"),
			},
			responses: map[string]string{"http://h.test/": "401 one/b /oauth2/auth?allowed_groups=x", "http://x.w.test/": "401 one/a"},
		},
		"the host by its name": {
			objects:   []string{newIngress("one/app", "n/auth-url: 'https://h.test/oauth2/auth'", "h.test / a", "other.test / a"), proxy},
			responses: map[string]string{"http://h.test/": "401 one/b", "http://other.test/": "401 one/b"},
		},
		"a rewritten path": {
			objects:   []string{app, newIngress("one/proxy", "n/rewrite-target: /$2", "h.test /oauth2(/|$)(.*) b")},
			responses: map[string]string{"http://h.test/": "401 one/b /auth"},
		},
		"a guest has the path": {
			objects:   []string{newIngress("one/app", ownSignIn+", g/share-host: two", "h.test / a"), newIngress("two/proxy", "", "h.test /oauth2 b")},
			responses: map[string]string{"http://h.test/": "401 two/b"},
		},
		"but cannot take it from the namespace's own": {
			objects:   []string{newIngress("one/app", ownSignIn+", g/share-host: two", "h.test / a"), proxy, newIngress("two/proxy", "", "h.test =/oauth2/auth b")},
			responses: map[string]string{"http://h.test/": "401 one/b"},
		},
		"an open / does not stand in for the guest's": {
			objects: []string{
				newIngress("one/site", "g/share-host: two", "h.test / a"), newIngress("one/app", ownSignIn, "h.test +/admin a"), newIngress("two/proxy", "", "h.test /oauth2 b"),
			},
			responses: map[string]string{"http://h.test/admin": "401 two/b"},
		},
		"a canary has the same guard": {
			objects:   []string{app, proxy, newIngress("one/next", ownSignIn+", n/canary: 'true', n/canary-by-header: X-New", "h.test / b")},
			responses: map[string]string{"http://h.test/x | X-New: always": "401", "http://h.test/x | X-New: always" + hasToken: "200 one/b /x"},
		},
		"the path falls to the guarded route": {objects: []string{app}, responses: closed, events: []string{"app: falls to Ingress/one/app, which has a guard"}},
		"a stranger's path does not count": {
			objects: []string{app, newIngress("two/proxy", "", "h.test /oauth2 b")}, responses: closed, events: []string{"proxy: belongs to", "app: has a guard"},
		},
		"the path redirects": {
			objects: []string{app, newIngress("one/proxy", "n/temporal-redirect: 'https://a.test'", "h.test /oauth2 b")}, responses: closed, events: []string{"app: does not proxy"},
		},
		"a location has the path": {
			objects:   []string{app, newIngress("one/proxy", "n/server-snippet: 'location = /oauth2/auth { deny all; }'", "h.test /oauth2 b")},
			responses: closed, events: []string{"app: no Ingress sends"},
		},
		"a rewrite has the path": {
			objects:   []string{app, newIngress("one/proxy", "n/server-snippet: 'rewrite ^/oauth2/auth /oauth2/v2/auth;'", "h.test /oauth2 b")},
			responses: closed, events: []string{"app: no Ingress sends"},
		},
		"an open / does not stand in for a path that nginx would choose": {
			objects: []string{
				newIngress("one/site", "", "h.test / a", "h.test /oauth b", "other.test / a", "other.test /oauth2/.* b"),
				newIngress("one/app", ownSignIn, "h.test +/admin a", "other.test +/admin a"),
			},
			responses: map[string]string{"http://h.test/admin": "503", "http://other.test/admin": "503"}, events: []string{"site: no wildcards", "app: no Ingress sends h.test", "app: no Ingress sends other.test"},
		},
		"a client cannot spell the Host": {
			objects: []string{app, proxy}, responses: map[string]string{"http://H.test.:81/": "401 one/b /oauth2/auth  127.0.0.1 h.test"},
		},
		"the path's own Host is sent": {
			objects:   []string{app, newIngress("one/proxy", "n/configuration-snippet: 'proxy_set_header Host sso.test;'", "h.test /oauth2 b")},
			responses: map[string]string{"http://h.test/": "401 one/b /oauth2/auth  127.0.0.1 sso.test"},
		},
		"a guest's path is behind its address list": {
			objects:   []string{newIngress("one/app", ownSignIn+", g/share-host: two", "h.test / a"), newIngress("two/proxy", officeOnly, "h.test /oauth2 b")},
			responses: closed, events: []string{"app: has a guard"},
		},
	})
}

func TestAQuestionGoesAroundNoGuardOfAnotherNamespace(t *testing.T) {
	const shares = "g/share-host: one"
	asks := func(path, more string) string {
		return newIngress("one/app", "n/auth-url: 'https://h.test"+path+"'"+more, "h.test +/app a", "mine.test / a")
	}
	site, closed := newIngress("two/site", shares, "h.test / b"), map[string]string{"http://mine.test/" + hasToken: "503"}
	needsConsent := func(objects ...string) row {
		return row{objects: objects, responses: closed, events: []string{"app: " + shareAuth}}
	}
	asked := map[string]string{"http://mine.test/": "401 two/b"}
	runRows(t, map[string]row{
		"an open Service of a shared host": {objects: []string{site, asks("/auth", "")}, responses: asked},
		"a host that is not shared": {
			objects: []string{newIngress("two/site", "", "h.test / b"), asks("/auth", "")}, responses: closed, events: []string{"app: belongs to", "app: " + shareAuth},
		},
		"client certificates": needsConsent(authoritySecret(t, "two/ca", gwtest.NewAuthority(t)), newIngress("two/site", shares+", "+clientsOf+"ca", "h.test / b"), asks("/auth", "")),
		"a location":          needsConsent(newIngress("two/site", shares+", "+serverSnippet("location /admin { deny all; }"), "h.test / b"), asks("//admin", "")),
		"another spelling":    needsConsent(site, newIngress("two/admin", officeOnly, "h.test +/admin b"), asks("/x/../admin", "")),
		"another Host":        needsConsent(site, asks("/auth", ", n/auth-snippet: 'proxy_set_header Host inner.test;'")),
		"its owner's consent": {objects: []string{sharedService("one"), site, newIngress("two/admin", officeOnly, "h.test +/admin b"), asks("/auth", "")}, responses: asked},
	})
}

func TestInputHeadersAreEditedBeforeTheQuestion(t *testing.T) {
	rows := map[string]row{}
	for annotation, want := range map[string]string{
		"n/configuration-snippet: 'more_clear_input_headers X-Token;'":           "401 one/b",
		`n/server-snippet: 'more_set_input_headers "X-Token: wrong";'`:           "401 one/b",
		`n/configuration-snippet: 'proxy_set_header X-Token "";'`:                "200 one/a",
		`n/configuration-snippet: 'more_clear_input_headers x-real-ip X-Token;'`: "401 one/b /auth  127.0.0.1",
	} {
		rows[annotation] = row{
			objects: []string{newIngress("one/app", "n/auth-url: 'http://b/auth', "+annotation, "h.test / a")}, responses: map[string]string{"http://h.test/" + hasToken: want},
		}
	}
	runRows(t, rows)
}

func TestOnlyAQuestionReachesAPrivateAuthHost(t *testing.T) {
	settings := newSettings(t)
	settings.PrivateAuthHosts = []string{"sso.corp.test"}
	app := newIngress("one/app", "n/auth-url: 'https://sso.corp.test/auth', n/mirror-target: 'https://sso.corp.test$request_uri'", "h.test / a")
	result, err := Translate(newCluster(t, app), settings, Validate)
	gwtest.Must(t, err)
	r, pools := result.Config.Routes[0], result.Config.Pools
	gwtest.Equal(t, "the question is kept to public addresses", pools[r.ForwardAuth.Pool].Discovery.PublicOnly, false)
	gwtest.Equal(t, "the copy is", pools[r.Mirror.Pool].Discovery.PublicOnly, true)
}

func TestSignInRedirectAndQuestion(t *testing.T) {
	rows := map[string]row{}
	for annotations, want := range map[string]string{
		"n/auth-signin: 'https://$host/oauth2/start?rd=$escaped_request_uri'":                                                  "302 https://h.test/oauth2/start?rd=%2Fx%3Fa%3D1%26b",
		"n/auth-signin: 'https://sso.test/start'":                                                                              "302 https://sso.test/start?rd=http://h.test%2Fx%3Fa%3D1%26b",
		"n/auth-signin: 'https://sso.test/?v=1', n/auth-signin-redirect-param: next":                                           "302 https://sso.test/?v=1&next=http://h.test%2Fx%3Fa%3D1%26b",
		"n/auth-signin: '/in?rd=$scheme://$best_http_host$request_uri&rm=$request_method'":                                     "302 /in?rd=http://h.test%2Fx%3Fa%3D1%26b&rm=GET",
		"n/auth-response-headers: 'Set-Cookie,X-User'":                                                                         "401 one/b /auth  127.0.0.1 b http://h.test/x?a=1&b GET /x?a=1&b",
		"n/auth-snippet: 'proxy_set_header Host $http_host;'":                                                                  "401 one/b /auth  127.0.0.1 h.test",
		"n/auth-request-redirect: $uri, n/auth-snippet: 'proxy_set_header X-Note $http_host; proxy_set_header Host sso.test;'": "401 one/b /auth h.test 127.0.0.1 sso.test http://h.test/x?a=1&b GET /x",
	} {
		rows[annotations] = row{
			objects:   []string{newIngress("one/app", "n/auth-url: 'http://b:80/auth', "+annotations, "h.test / a")},
			responses: map[string]string{"http://h.test/x?a=1&b | X-Original-URL: /open | X-Real-IP: 192.0.2.1": want, "http://h.test/" + hasToken: "200 one/a"},
		}
	}
	rows["a variable that gw lacks costs only the redirect"] = row{
		objects:   []string{newIngress("one/app", "n/auth-url: 'http://b/auth', n/auth-signin: 'https://sso.test/?n=$auth_resp_count'", "h.test / a")},
		responses: map[string]string{"http://h.test/": "401"}, events: []string{"app: $auth_resp_count"},
	}
	runRows(t, rows)
}

func TestSharedSignIn(t *testing.T) {
	app := newIngress("one/app", "n/auth-url: 'http://b.two.svc.cluster.local/auth'", "h.test / a")
	asked, closed := map[string]string{"http://h.test/": "401 two/b", "http://h.test/" + hasToken: "200 one/a"}, map[string]string{"http://h.test/" + hasToken: "503"}
	runRows(t, map[string]row{
		"with the namespace": {objects: []string{sharedService("three, one"), app}, responses: asked},
		"with all":           {objects: []string{sharedService("*"), app}, responses: asked},
		"with another":       {objects: []string{sharedService("three"), app}, responses: closed, events: []string{"app: " + shareAuth}},
		"it is no leave to mirror": {
			objects:   []string{sharedService("*"), newIngress("one/app", "n/mirror-target: 'http://b.two$request_uri'", "h.test / a")},
			responses: map[string]string{"http://h.test/": "200"}, events: []string{"app: no ReferenceGrant"},
		},
		"a Secret": {
			objects:   []string{"Secret two/users metadata: {annotations: { g/share-auth: one}}," + users, newIngress("one/app", basicAuth+"two/users", "h.test / a")},
			responses: map[string]string{"http://h.test/": "401", "http://h.test/" + signsIn: "200"},
		},
	})
}
