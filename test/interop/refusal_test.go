package interop

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// A refusal comes while the client is still sending. The client must get all of
// it, and its next command must work.
func TestClientsReadARefusalOfALargeUpload(t *testing.T) {
	tooLarge, forbidden := message{"too-large", largeCommand.body}, message{"forbidden", largeCommand.body}
	app := http.NewServeMux()
	app.HandleFunc("/", echoCommand)
	app.HandleFunc("/forbidden", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "not for you", http.StatusForbidden) })
	g := startGateway(t, fmt.Sprintf(`
pools: {app: {endpoints: ["h2c://%s"]}}
routes:
  - {name: limited, path: /too-large, pool: app, max_request_bytes: 1KiB}
  - {name: commands, pool: app}
`, gwtest.Upstream(t, app.ServeHTTP)))
	check := func(t *testing.T, send sender, ways ...way) {
		for _, w := range ways {
			t.Run(w.name, func(t *testing.T) {
				got := send(t, g, w, []message{tooLarge, forbidden, smallCommand})
				if got[0].Status != http.StatusRequestEntityTooLarge || !strings.Contains(got[0].Body, `"outcome":"body_too_large"`) {
					t.Errorf("gw's refusal came as %d %q", got[0].Status, got[0].Body)
				}
				if got[1].Status != http.StatusForbidden || got[1].Body != "not for you\n" {
					t.Errorf("the endpoint's refusal came as %d %q", got[1].Status, got[1].Body)
				}
				checkResponses(t, []message{smallCommand}, got[2:])
			})
		}
	}
	t.Run("Go", func(t *testing.T) { check(t, goClient, http1, h2) })
	t.Run("curl", func(t *testing.T) {
		check(t, curlClient(t, "--http1.1"), http1)
		check(t, curlClient(t, "--http2"), h2)
	})
	t.Run("Node", func(t *testing.T) {
		node, client := program(t, "node", "nodejs"), testdata(t, "client.mjs")
		check(t, scripted(node, client, "fetch"), http1)
		check(t, scripted(node, client, "http2"), h2)
	})
	t.Run("httpx", func(t *testing.T) {
		check(t, scripted(python(t, "httpx, h2", "python3-httpx python3-h2"), testdata(t, "client.py"), "httpx"), http1, h2)
	})
	t.Run("Java", func(t *testing.T) {
		check(t, scripted(program(t, "java", "default-jdk-headless"), testdata(t, "Client.java"), "HTTP_2"), http1, h2)
	})
}
