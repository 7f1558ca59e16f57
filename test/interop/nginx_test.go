package interop

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// nginxFrame takes the contents of the http block.
const nginxFrame = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr notice;
events { worker_connections 1024; }
http {
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	%s
}
`

func startNginx(t *testing.T, httpBlock string) *process {
	t.Helper()
	config := gwtest.File(t, "nginx.conf", fmt.Sprintf(nginxFrame, httpBlock))
	return start(t, exec.Command(program(t, "nginx", "nginx-light"), "-p", t.TempDir(), "-e", "stderr", "-c", config))
}

const nginxConfig = `
keepalive_requests 100;
upstream app { server %s; keepalive 128; }
server {
	listen %s http2;
	ssl_certificate %s;
	ssl_certificate_key %s;
	location / {
		proxy_pass http://app;
		proxy_http_version 1.1;
		proxy_next_upstream off;
		proxy_set_header Connection "";
		proxy_set_header Nginx-Connection "$server_protocol $connection";
	}
}
`

// ledger stands behind nginx, echoes each command and counts its runs.
type ledger struct {
	mu          sync.Mutex
	runs        map[string]int // by path
	connections map[string]int // commands, by gw's connection to nginx
}

func (l *ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the client sees a short echo
	l.mu.Lock()
	l.runs[r.URL.Path]++
	l.connections[r.Header.Get("Nginx-Connection")]++
	l.mu.Unlock()
	_, _ = w.Write(body)
}

// nginx sends GOAWAY with the 100th stream of a connection and ignores later
// ones. gw must send those again, and no others, although they are POSTs.
func TestNginxEndingConnectionsLosesAndRepeatsNoCommand(t *testing.T) {
	const clients, each = 64, 100
	for _, scheme := range []string{"h2c", "https"} {
		t.Run(scheme, func(t *testing.T) {
			l := &ledger{runs: map[string]int{}, connections: map[string]int{}}
			app, cert, address := gwtest.Upstream(t, l.ServeHTTP), newCertificate(t), gwtest.FreeAddress(t)
			listener, trust := address, ""
			if scheme == "https" {
				listener, trust = address+" ssl", fmt.Sprintf(", tls: {ca: %q}", cert.certFile)
			}
			startNginx(t, fmt.Sprintf(nginxConfig, app, listener, cert.certFile, cert.keyFile)).await(t, "event method")
			g := startGateway(t, fmt.Sprintf("pools: {nginx: {endpoints: [\"%s://%s\"]%s}}\nroutes: [{pool: nginx}]\n", scheme, address, trust))
			client, base := g.client(t, http1)

			var running sync.WaitGroup
			for id := range clients {
				running.Go(func() {
					for n := range each {
						path := "/" + strconv.Itoa(id*each+n)
						body := strings.Repeat(path, []int{0, 1, 100, 3000}[n%4])
						got, err := call(client, http.MethodPost, base+path, nil, strings.NewReader(body))
						if err != nil || got.Status != http.StatusOK || got.Body != body {
							t.Errorf("%s, %d bytes: %d %.200q, %v", path, len(body), got.Status, got.Body, err)
							return
						}
					}
				})
			}
			running.Wait()
			if !t.Failed() {
				l.check(t, clients*each)
			}
		})
	}
}

func (l *ledger) check(t *testing.T, commands int) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := range commands {
		if runs := l.runs["/"+strconv.Itoa(n)]; runs != 1 {
			t.Errorf("command %d ran %d times", n, runs)
		}
	}
	for connection, n := range l.connections {
		if !strings.HasPrefix(connection, "HTTP/2") || n > 100 {
			t.Errorf("connection %q carried %d commands, want HTTP/2 and at most 100", connection, n)
		}
	}
}
