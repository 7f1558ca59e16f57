package interop

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// gateway is a running gw. The addresses are host:port.
type gateway struct {
	*process
	plain, secure, admin string
	cert                 certificate
}

// launch starts gw. When the test ends, it must drain and exit 0.
func launch(t *testing.T, args ...string) *gateway {
	t.Helper()
	g := &gateway{process: start(t, exec.Command(gwBinary, args...))}
	t.Cleanup(func() {
		if !g.end(syscall.SIGTERM) {
			t.Error("gw did not exit 0 on SIGTERM")
		}
	})
	g.admin = g.await(t, `"address":"([^"]+)".*"admin port open"`)
	return g
}

func (g *gateway) listener(t *testing.T, name string) string {
	t.Helper()
	return g.await(t, `"address":"([^"]+)".*"listener":"`+name+`".*"listening"`)
}

// startGateway runs gw with a plain and a TLS listener, and these pools and routes.
func startGateway(t *testing.T, poolsAndRoutes string) *gateway {
	t.Helper()
	cert := newCertificate(t)
	g := launch(t, "run", "-c", gwtest.File(t, "gw.yaml", fmt.Sprintf(`
listeners:
  plain: {address: "127.0.0.1:0"}
  secure: {address: "127.0.0.1:0", tls: {cert: %q, key: %q}}
admin: {address: "127.0.0.1:0"}
%s`, cert.certFile, cert.keyFile, poolsAndRoutes)))
	g.plain, g.secure, g.cert = g.listener(t, "plain"), g.listener(t, "secure"), cert
	return g
}

// inFrontOf runs gw with one route to one endpoint.
func inFrontOf(t *testing.T, endpoint string) *gateway {
	t.Helper()
	return startGateway(t, fmt.Sprintf("pools: {app: {endpoints: [%q]}}\nroutes: [{pool: app}]\n", endpoint))
}

// endpointStatus is part of what the admin port says of an endpoint.
type endpointStatus struct {
	Address, State              string
	Attempts, Failures, Retries int
	Inflight                    int
}

// endpoint returns the zero value for an address that is in no pool.
func (g *gateway) endpoint(t *testing.T, address string) endpointStatus {
	t.Helper()
	var report struct {
		Pools []struct{ Endpoints []endpointStatus }
	}
	gwtest.Must(t, json.Unmarshal([]byte(get(t, "http://"+g.admin+"/status")), &report))
	for _, pool := range report.Pools {
		for _, e := range pool.Endpoints {
			if strings.HasSuffix(e.Address, address) {
				return e
			}
		}
	}
	return endpointStatus{}
}

// way is one of the ways in which a client reaches gw.
type way struct {
	name        string
	secure, two bool
}

var (
	http1    = way{name: "http1"}
	http1TLS = way{name: "http1 over TLS", secure: true}
	h2c      = way{name: "h2c", two: true}
	h2       = way{name: "h2", secure: true, two: true}
)

// client returns a client that speaks only w, and gw's URL for it.
func (g *gateway) client(t *testing.T, w way) (*http.Client, string) {
	transport := newTransport(t, w)
	if !w.secure {
		return newClient(transport), "http://" + g.plain
	}
	transport.TLSClientConfig = g.cert.trusted()
	return newClient(transport), "https://" + g.secure
}

func newTransport(t *testing.T, w way) *http.Transport {
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64, ExpectContinueTimeout: patience}
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(!w.two)
	transport.Protocols.SetHTTP2(w == h2)
	transport.Protocols.SetUnencryptedHTTP2(w == h2c)
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// newClient returns a client that shows redirects and does not follow them.
func newClient(transport *http.Transport) *http.Client {
	return &http.Client{
		Transport: transport, Timeout: patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// response has been read to its end.
type response struct {
	Status          int
	Header, Trailer http.Header
	Body            string
}

func call(client *http.Client, method, url string, header http.Header, body io.Reader) (response, error) {
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		return response{}, err
	}
	for name, values := range header {
		request.Header[name] = values
	}
	request.Host = header.Get("Host")
	resp, err := client.Do(request)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return response{resp.StatusCode, resp.Header, resp.Trailer, string(data)}, err
}

// get returns the body of a response that must be 200.
func get(t *testing.T, url string) string {
	t.Helper()
	got, err := call(newClient(&http.Transport{DisableKeepAlives: true}), http.MethodGet, url, nil, nil)
	gwtest.Must(t, err)
	if got.Status != http.StatusOK {
		t.Fatalf("GET %s: %d %s", url, got.Status, got.Body)
	}
	return got.Body
}

// says responds to every request with text.
func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}
