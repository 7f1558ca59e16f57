package interop

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/gw/gw/internal/gwtest"
)

// startShop runs examples/shop with every address moved to loopback, so that
// the test stands where the balancer does.
func startShop(t *testing.T, pools map[string]http.HandlerFunc) *gateway {
	t.Helper()
	example, err := os.ReadFile("../../examples/shop/gw.yaml")
	gwtest.Must(t, err)
	cert := newCertificate(t)
	text := strings.NewReplacer("shop.pem", cert.certFile, "shop.key", cert.keyFile, "delay: 15s", "delay: 0s").Replace(string(example))
	text = regexp.MustCompile(`address: \S+`).ReplaceAllString(text, "address: 127.0.0.1:0")
	text = regexp.MustCompile(`trusted_proxies: \[.*\]`).ReplaceAllString(text, "trusted_proxies: [127.0.0.0/8]")
	pool := regexp.MustCompile(`(\S+):\s+endpoints: \[.*\]`)
	if moved, all := len(pool.FindAllString(text, -1)), strings.Count(text, "endpoints:"); moved != all || all != len(pools) {
		t.Fatalf("the example has %d pools; the test can move %d and serves %d", all, moved, len(pools))
	}
	text = pool.ReplaceAllStringFunc(text, func(match string) string {
		name, _, _ := strings.Cut(match, ":")
		return fmt.Sprintf("%s:\n    endpoints: [%s]", name, gwtest.Upstream(t, pools[name]))
	})
	g := launch(t, "run", "-c", gwtest.File(t, "gw.yaml", text))
	g.plain, g.secure, g.cert = g.listener(t, "http"), g.listener(t, "https"), cert
	return g
}

func TestShopExample(t *testing.T) {
	g := startShop(t, map[string]http.HandlerFunc{
		"api": func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "%s for %s", r.URL, r.Header.Get("X-Forwarded-For"))
		},
		"chat": echoSocket, "web": says("web"), "web-canary": says("canary"),
	})
	fetch := func(t *testing.T, client *http.Client, url string, header http.Header) response {
		t.Helper()
		got, err := call(client, http.MethodGet, url, header, nil)
		gwtest.Must(t, err)
		return got
	}

	t.Run("HTTP goes to HTTPS", func(t *testing.T) {
		client, base := g.client(t, http1)
		got := fetch(t, client, base+"/api/orders?page=2", http.Header{"Host": {"shop.example.com"}})
		if got.Status != http.StatusPermanentRedirect || got.Header.Get("Location") != "https://shop.example.com/api/orders?page=2" {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("the API limits each client behind the balancer", func(t *testing.T) {
		client, base := g.client(t, h2)
		from := func(address string) response {
			return fetch(t, client, base+"/api/orders", http.Header{"X-Forwarded-For": {address}})
		}
		for n := 0; from("192.0.2.1").Status != http.StatusTooManyRequests; n++ {
			if n == 2000 {
				t.Fatal("no limit in 2000 requests")
			}
		}
		if got := from("192.0.2.2"); got.Body != "/orders for 192.0.2.2, 127.0.0.1" {
			t.Errorf("another client got %+v", got)
		}
	})
	t.Run("chat", func(t *testing.T) {
		client, base := g.client(t, http1TLS)
		converse(t, base+"/chat", &websocket.DialOptions{HTTPClient: client})
	})
	t.Run("a few shoppers get the canary and keep it", func(t *testing.T) {
		client, base := g.client(t, h2)
		shoppers := map[string]int{}
		for n := range 1000 {
			cookie := http.Header{"Cookie": {fmt.Sprint("theme=dark; session=", n)}}
			first, second := fetch(t, client, base+"/", cookie), fetch(t, client, base+"/cart", cookie)
			if first.Body != second.Body || first.Header.Get("Strict-Transport-Security") == "" {
				t.Fatalf("shopper %d got %+v, then %+v", n, first, second)
			}
			shoppers[first.Body]++
		}
		if canary := shoppers["canary"]; canary < 15 || canary > 100 || canary+shoppers["web"] != 1000 {
			t.Errorf("got %v, want about 50 on the canary", shoppers)
		}
	})
}
