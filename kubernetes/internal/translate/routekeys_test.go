package translate

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/gwtest"
)

// withKeys writes the route annotation for newIngress.
func withKeys(keys string) string { return fmt.Sprintf("g/route: %q", keys) }

// keyedRoute is an HTTPRoute for r.test with the route annotation, and its Gateway.
func keyedRoute(keys, rules string) []string {
	return []string{
		"Gateway one/web spec: {gatewayClassName: gw, listeners: [{name: http, port: 80, protocol: HTTP}]}",
		"HTTPRoute one/r metadata: {annotations: { " + withKeys(keys) + "}}, spec: {parentRefs: [{name: web}], hostnames: [r.test], rules: [" + rules + "]}",
	}
}

func secretWith(name, key, text string) string {
	return fmt.Sprintf("Secret %s data: {%s: %s}", name, key, base64.StdEncoding.EncodeToString([]byte(text)))
}

const (
	token     = "a-token-of-some-length"
	withToken = " | Authorization: Bearer " + token
	toA       = "{backendRefs: [{name: a, port: 80}]}"
)

// leafKeys lists the keys below a type that hold a value.
func leafKeys(prefix string, t reflect.Type) (keys []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.PkgPath() != reflect.TypeFor[config.Route]().PkgPath() {
		return []string{prefix}
	}
	for f := range t.Fields() {
		if name := f.Tag.Get("key"); name != "" {
			keys = append(keys, leafKeys(strings.TrimPrefix(prefix+"."+name, "."), f.Type)...)
		}
	}
	return keys
}

func TestEveryRouteKeyIsEitherAllowedOrRefused(t *testing.T) {
	allowed, refused := slices.Concat(tenantKeys, serviceKeys, slices.Collect(maps.Keys(secretKeys))), slices.Collect(maps.Keys(refusedKeys))
	all := leafKeys("", reflect.TypeFor[config.Route]())
	isBelow := func(key, block string) bool { return strings.HasPrefix(key+".", block+".") }
	for _, key := range all {
		if slices.Contains(allowed, key) == slices.ContainsFunc(refused, func(block string) bool { return isBelow(key, block) }) {
			t.Errorf("put %s in one list of routekeys_list.go: is it safe in the hands of any namespace?", key)
		}
	}
	for _, listed := range slices.Concat(allowed, refused) {
		if !slices.ContainsFunc(all, func(key string) bool { return isBelow(key, listed) }) {
			t.Errorf("%s is no route key", listed)
		}
	}
}

func TestNoAllowedKeyNamesAFile(t *testing.T) {
	for _, key := range tenantKeys {
		block := reflect.TypeFor[config.Route]()
		for name := range strings.SplitSeq(key, ".") {
			for block.Kind() != reflect.Struct {
				block = block.Elem()
			}
			fields := reflect.VisibleFields(block)
			f := fields[slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Tag.Get("key") == name })]
			if f.Tag.Get("file") == "true" {
				t.Errorf("%s names a file", key)
			}
			block = f.Type
		}
	}
}

func TestRouteAnnotation(t *testing.T) {
	tokens := secretWith("one/keys", "bearer-tokens", token+"\n")
	signer := hmac.New(sha256.New, []byte(token))
	signer.Write([]byte(`{"n": 1}`))
	const jwtSecret = "0123456789abcdef0123456789abcdef"
	encode := base64.RawURLEncoding.EncodeToString
	claims := encode([]byte(`{"alg":"HS256"}`)) + "." + encode([]byte(`{"iss":"me","aud":"shop","sub":"ann","exp":4000000000}`))
	jwtSigner := hmac.New(sha256.New, []byte(jwtSecret))
	jwtSigner.Write([]byte(claims))

	runRows(t, map[string]row{
		"rewrites and headers join those of the Ingress": {
			objects:   []string{newIngress("one/i", withKeys("strip_prefix: true\nrequest_headers: {set: {X-Note: '$${a}'}}"), "h.test +/api a")},
			responses: map[string]string{"http://h.test/api/x | Proxy: p": "200 one/a /x ${a} 127.0.0.1"},
		},
		"they replace those of a rule, and leave its redirect alone": {
			objects: keyedRoute("{rewrite_path: /new, request_headers: {set: {x-note: mine}}, sticky: {cookie: c}}",
				"{filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Note, value: old}]}}, "+
					"{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /old}}}], backendRefs: [{name: a, port: 80}]}, "+
					"{matches: [{path: {value: /moved}}], filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]}"),
			responses: map[string]string{"http://r.test/x": "200 one/a /new mine", "http://r.test/moved": "302 https://r.test/moved"},
		},
		"a token, on both kinds": {
			objects: append(keyedRoute("bearer: {secret: keys}", toA), tokens,
				newIngress("one/open", "", "h.test / a"), newIngress("one/i", withKeys("bearer: {secret: keys}"), "h.test /admin a", "h.test "+acmeChallenges+" b")),
			responses: map[string]string{
				"http://r.test/": "401", "http://r.test/" + withToken: "200", "http://h.test/admin" + withToken: "200",
				"http://h.test/admin": "401", "http://h.test/admin.php": "401", "http://h.test" + acmeChallenges + "/x": "200 one/b",
			},
		},
		"a password, a signature and a JSON Web Token": {
			objects: []string{
				"Secret one/users" + users, secretWith("one/hook", "hmac-secrets", token),
				secretWith("one/jwt", "jwks.json", `{"keys": [{"kty": "oct", "k": "`+encode([]byte(jwtSecret))+`"}]}`),
				newIngress("one/basic", withKeys("basic: {secret: users}"), "basic.test / a"),
				newIngress("one/hook", withKeys("{hmac: {scheme: github, secret: hook}, signal: {ack: queued}}"), "hook.test / a"),
				newIngress("one/jwt", withKeys("jwt: {secret: jwt, issuer: me, audience: shop, claims: {X-Note: sub}}"), "jwt.test / a"),
			},
			responses: map[string]string{
				"http://basic.test/": "401", "POST http://hook.test/": "401", "http://jwt.test/": "401",
				fmt.Sprintf("POST http://hook.test/ | X-Hub-Signature-256: sha256=%x", signer.Sum(nil)): "202",
				"http://jwt.test/ | Authorization: Bearer " + claims + "." + encode(jwtSigner.Sum(nil)): "200 one/a / ann",
			},
		},
		"a sign-in service and a mirror are Services": {
			objects:   keyedRoute("{forward_auth: {service: 'b:80', path: /auth}, mirror: {service: 'b:80', share: 0.5}}", toA),
			responses: map[string]string{"http://r.test/": "401", "http://r.test/ | X-Token: right": "200 one/a"},
		},
		"an action needs no backend": {
			objects:   append(keyedRoute("respond: {body: away}", "{}"), newIngress("one/i", withKeys("redirect: {to: 'https://new.test'}"), "h.test / none")),
			responses: map[string]string{"http://r.test/": "200 away", "http://h.test/": "308 https://new.test"},
		},
		"a rewrite leads around no guard": {
			objects: []string{
				tokens, newIngress("one/guard", "n/use-regex: 'true', "+withKeys("bearer: {secret: keys}"), "h.test /admin.* a"),
				newIngress("one/i", withKeys("strip_prefix: true"), "h.test +/a-longer-path a"),
				newIngress("one/acme", withKeys("{rewrite_path: /x, bearer: {secret: keys}}"), "h.test +"+acmeChallenges+" a"),
			},
			responses: map[string]string{"http://h.test/a-longer-path/x": "200", "http://h.test/a-longer-path/admin": "401", "http://h.test" + acmeChallenges: "401"},
		},
		"a canary with a guard of its own is closed": {
			objects: []string{
				tokens, newIngress("one/main", "", "h.test / a"),
				newIngress("one/canary", "n/canary: 'true', n/canary-weight: '100', "+withKeys("bearer: {secret: keys}"), "h.test / b"),
			},
			responses: map[string]string{"http://h.test/": "200 one/a"},
			events:    []string{"canary: asks for others"},
		},
		"every fault is named": {
			objects:   keyedRoute("{tenant: two, compres: {}, cors: {max_age: soon}}", toA),
			responses: map[string]string{"http://r.test/": "500"},
			events:    []string{"r: tenant: is refused", `r: did you mean "compress"?`, "r: cors.max_age"},
		},
	})
}

func TestFaultInTheRouteAnnotationClosesItsRoutes(t *testing.T) {
	rows := map[string]row{}
	for keys, event := range map[string]string{
		"[":                                        "line 1",
		"- compress: {}":                           "must be one block",
		"pool: two/a:80":                           "pool: is refused",
		"files: {dir: /}":                          "files: is refused",
		"bearer: {file: /etc/hostname}":            "write secret: NAME",
		"bearer: {env: PATH}":                      "names a variable",
		"bearer: {secret: two/keys}":               "a Secret of this namespace",
		"bearer: {secret: keys}":                   "there is no Secret one/keys",
		"bearer: {secret: users}":                  "needs the key bearer-tokens",
		"bearer: {secret: large}":                  "at most 64 KiB",
		"bearer: {}":                               "needs file or env",
		"bearer.file: /etc/hostname":               "is no key",
		"bearer.forward: true":                     "bearer.forward",
		"<<: {handler: unavailable}":               "handler: is refused",
		"jwt: {jwks_url: 'http://a.two/keys'}":     "names an address",
		"mirror: {pool: 'two/a:80'}":               "write service: NAME:PORT",
		"mirrors: [{service: 'a.two:80'}]":         "a Service of this namespace",
		"signal: {ack: queued, also: [other]}":     "names another route",
		"signal: {ack: queued, queue_bytes: 1GiB}": "may be at most",
		"signal: {}":                               "needs a volume",
		"idempotency: {}":                          "needs the store",
		"rate_limit: {requests: 1, shared: yes}":   "needs the store",
		"rate_limit: {requests: 0}":                "rate_limit.requests",
		"deny: [10.0.0.0/8]":                       "another annotation sets it too",
		"respond: {body: '${PATH}'}":               "has no variables",
		"respond: {body: " + strings.Repeat("x", maxRouteKeyBytes) + "}":                                     "is too large",
		"cors: {origins: &a [a, a, a, a, a, a], methods: &b [*a, *a, *a, *a, *a], expose: [*b, *b, *b, *b]}": "is too large",
	} {
		rows[fmt.Sprintf("%.50s", keys)] = row{
			objects: []string{
				"Secret one/users" + users, secretWith("two/keys", "bearer-tokens", token), secretWith("one/large", "bearer-tokens", strings.Repeat(token+"\n", 4000)),
				newIngress("one/open", "", "h.test / a"), newIngress("one/i", "n/denylist-source-range: 10.0.0.0/8, "+withKeys(keys), "h.test +/admin a"),
			},
			responses: map[string]string{"http://h.test/": "200", "http://h.test/admin": "503"},
			events:    []string{"i: " + event},
		}
	}
	runRows(t, rows)
}

func TestNoSignalRouteSizesTheGatewaysMemory(t *testing.T) {
	objects := newCluster(t, newIngress("one/i", "n/proxy-body-size: '0', g/signal: queued", "h.test / a"))
	result, err := Translate(objects, newSettings(t), Validate)
	gwtest.Must(t, err)
	gwtest.Equal(t, "max_request_bytes", result.Config.Routes[0].MaxRequestBytes, maxSignalRequestBytes)
}

// FuzzRouteAnnotation holds that no text fails the config, or makes it name a file or another namespace's pool.
func FuzzRouteAnnotation(f *testing.F) {
	for _, seed := range []string{"compress: {}", "bearer: {secret: keys}", "mirrors: [{service: 'a:80'}]", "a: &a {file: /x}\nbasic: *a", "signal: {ack: queued}"} {
		f.Add(seed)
	}
	settings := newSettings(f)
	f.Fuzz(func(t *testing.T, text string) {
		var objects Objects
		for _, object := range []string{
			"IngressClass /gw spec: {controller: " + ControllerName + "}", secretWith("one/keys", "bearer-tokens", token),
			"Service one/a spec: {ports: [{name: web, port: 80}]}", "Service two/a spec: {ports: [{name: web, port: 80}]}",
		} {
			objects.Put(parseObject(t, object, 0))
		}
		fuzzed := parseObject(t, withSpec(newIngress("one/fuzzed", "", "h.test / a"), "ingressClassName: gw"), 1)
		fuzzed.SetAnnotations(map[string]string{ownPrefix + routeAnnotation: text})
		objects.Put(fuzzed)
		result, err := Translate(&objects, settings, Validate)
		gwtest.Must(t, err)
		for name := range (&config.Config{Routes: result.Config.Routes}).PrivateFiles() {
			gwtest.Equal(t, "a file", name, "one/keys bearer-tokens")
		}
		for name := range result.Config.Pools {
			gwtest.Equal(t, name+" is the namespace's own", strings.HasPrefix(name, "one/"), true)
		}
	})
}

// tenantRouteKeys has each kind of key for the tenants' property test, and tries to name what is the namespace one's.
var tenantRouteKeys = []string{
	"public: true", "deny: [127.0.0.1]", "bearer: {secret: keys}", "basic: {secret: users}", "hmac: {scheme: github, secret: keys}", "client_cert: {}",
	"forward_auth: {service: 'b:80', path: /auth, copy_headers: [X-Note]}", "rate_limit: {requests: 1000000}", "cors: {origins: ['*']}",
	"strip_prefix: true", "rewrite_path: /admin", "rewrite_host: a.test", "request_headers: {set: {X-Note: mine}}", "compress: {min_bytes: 1B}",
	"cache: {ttl: 1h}", "sink: log", "mirror: {service: 'b:80'}", "respond: {status: 403}", "redirect: {to: 'https://new.test'}", "signal: {ack: queued}",
	"tenant: one", "host: a.test", "priority: 99999999", "pool: 'one/a:80'", "mirror: {pool: 'one/a:80'}", "forward_auth: {service: 'one/b:80'}",
	"basic: {file: 'one/users auth'}", "bearer: {secret: one/keys}", "[",
}

// drawRouteKeys returns the route annotation, with up to two lines, or "".
func drawRouteKeys(t *rapid.T) string {
	lines := rapid.SliceOfN(rapid.SampledFrom(tenantRouteKeys), 0, 2).Draw(t, "route keys")
	if len(lines) == 0 {
		return ""
	}
	return withKeys(strings.Join(lines, "\n"))
}

// checkOwnReferences fails if a route names a pool or a Secret of another namespace.
func checkOwnReferences(t *rapid.T, cfg *config.Config) {
	for _, r := range cfg.Routes {
		names := slices.Collect(maps.Keys((&config.Config{Routes: []config.Route{r}}).PrivateFiles()))
		for _, m := range r.AllMirrors() {
			names = append(names, m.Pool)
		}
		for _, name := range append(names, r.Pool) {
			if other := map[string]string{"one": "two/", "two": "one/"}[r.Tenant]; other != "" && strings.HasPrefix(name, other) {
				t.Fatalf("the route %s names %s", r.Name, name)
			}
		}
	}
}
