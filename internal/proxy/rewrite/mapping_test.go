package rewrite

import (
	"bytes"
	"strings"
	"testing"
)

// browserHost returns the host of a URL on app.test, as the WHATWG URL parser finds it.
func browserHost(url []byte) string {
	text := strings.NewReplacer("\t", "", `\`, "/").Replace(strings.ToLower(string(url)))
	text = strings.TrimPrefix(strings.TrimPrefix(text, "http:"), "https:")
	if !strings.HasPrefix(text, "//") {
		return "app.test"
	}
	host := strings.TrimLeft(text, "/") + "/"
	return host[:strings.IndexAny(host, "/?#")]
}

func FuzzMapBack(f *testing.F) {
	f.Add("//evil.test/", "/v2?a")
	f.Add("/app/x", "/v2/\t/evil.test")
	f.Add("/app;a=b", "s=1; Path=/v2; Domain=.inner")
	f.Add("/", "http://inner:80/v2//a")
	f.Add("/app", "..//evil.test/")
	f.Add("/app/a", "http://app.test/app/%2e%2e/a")
	f.Fuzz(func(t *testing.T, path, value string) {
		if !strings.HasPrefix(path, "/") || strings.Contains(path, "?") {
			return
		}
		for _, m := range []Mapping{
			{Prefix: []byte("/app"), Replacement: slash, SentPath: slash},
			{Prefix: []byte("/app"), Replacement: []byte("/v2"), SentPath: []byte("/v2/a")},
			{Replacement: []byte("/v2"), SentPath: []byte("/v2" + path)},
			{Templated: true, SentPath: []byte("/v2")},
		} {
			m.Scheme, m.Host, m.Path = "http", []byte("app.test"), []byte(path)
			m.Pool, m.Endpoint, m.SentHost = NewPool(nil), "10.0.0.1:9001", []byte("inner")
			if to, ok := m.endpointURL([]byte(value)); ok && !m.Templated && !bytes.HasPrefix(to, append([]byte("http://inner"), m.Replacement...)) {
				t.Errorf("Destination %q became %q, which is outside the route", value, to)
			}
			m.conditionURLs([]byte(value))
			url := m.location([]byte(value))
			if host := browserHost(url); host != "app.test" && host != browserHost([]byte(value)) {
				t.Errorf("Location %q became %q, which leads to another site", value, url)
			}
			if cookie := m.cookie([]byte(value)); bytes.Count(cookie, []byte(";")) > strings.Count(value, ";") {
				t.Errorf("Set-Cookie %q became %q, with a further attribute", value, cookie)
			}
		}
	})
}
