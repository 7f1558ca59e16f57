package interop

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// testEndpoint sends every message, from clients of both versions, to an endpoint
// in testdata that must be reached by w. command returns the line that starts it.
func testEndpoint(t *testing.T, w way, command func(address string, cert certificate) []string) {
	cert, address, batches := newCertificate(t), gwtest.FreeAddress(t), gwtest.File(t, "batches", "")
	line := command(address, cert)
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir = testdata(t, ".")
	cmd.Env = append(os.Environ(), "BATCHES="+batches, "PYTHONDONTWRITEBYTECODE=1")
	endpoint := start(t, cmd)
	t.Cleanup(func() { endpoint.end(syscall.SIGINT) }) // a kill would leave its workers behind
	endpoint.awaitPort(t, address)

	pool := fmt.Sprintf("{endpoints: [%q]}", address)
	if w.secure {
		pool = fmt.Sprintf("{endpoints: [%q], tls: {ca: %q}}", "https://"+address, cert.certFile)
	} else if w.two {
		pool = fmt.Sprintf("{endpoints: [%q]}", "h2c://"+address)
	}
	g := startGateway(t, fmt.Sprintf("pools: {app: %s, sink: %[1]s}%s", pool, matrixRoutes))

	for n, from := range []way{http1, h2} {
		client, base := g.client(t, from)
		responses := sendWithGo(t, client, base, allMessages)
		checkResponses(t, allMessages, responses)
		if got := responses[0].Header.Get("X-Version"); !strings.HasPrefix(got, w.version()) {
			t.Errorf("gw spoke version %q to the endpoint, want %s", got, w.version())
		}
		want := strings.Repeat(matrixSignal, n+1)
		var got []byte
		endpoint.until(t, "the signal", func() bool {
			var err error
			got, err = os.ReadFile(batches)
			gwtest.Must(t, err)
			return len(got) >= len(want)
		})
		if string(got) != want {
			t.Errorf("the endpoint got the batches %q, want %q", got, want)
		}
	}
}

func TestMatrixEndpointNode(t *testing.T) {
	node := program(t, "node", "nodejs")
	for module, ways := range map[string][]way{"http": {http1, http1TLS}, "http2": {h2c, h2}} {
		for _, w := range ways {
			t.Run(w.name, func(t *testing.T) {
				testEndpoint(t, w, func(address string, cert certificate) []string {
					line := []string{node, "endpoint.mjs", module, address}
					if w.secure {
						line = append(line, cert.certFile, cert.keyFile)
					}
					return line
				})
			})
		}
	}
}

func TestMatrixEndpointPython(t *testing.T) {
	for _, c := range []struct {
		name, server, debianPackage string
		way                         way
		args                        []string
	}{
		// This worker closes the connection after each response.
		{"gunicorn", "gunicorn", "gunicorn", http1, []string{"endpoint:wsgi"}},
		{"gunicorn with threads", "gunicorn", "gunicorn", http1, []string{"--threads", "4", "endpoint:wsgi"}},
		{"gunicorn over TLS", "gunicorn", "gunicorn", http1TLS, []string{"endpoint:wsgi"}},
		{"hypercorn http1", "hypercorn", "python3-hypercorn", http1, []string{"endpoint:asgi"}},
		{"hypercorn h2c", "hypercorn", "python3-hypercorn", h2c, []string{"endpoint:asgi"}},
		{"hypercorn h2", "hypercorn", "python3-hypercorn", h2, []string{"endpoint:asgi"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			interpreter := python(t, c.server, c.debianPackage)
			testEndpoint(t, c.way, func(address string, cert certificate) []string {
				line := []string{interpreter, "-m", c.server, "--bind", address}
				if c.way.secure {
					line = append(line, "--certfile", cert.certFile, "--keyfile", cert.keyFile)
				}
				return append(line, c.args...)
			})
		})
	}
}
