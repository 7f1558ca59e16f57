//go:build cluster && linux

package test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

// replica is a running gw-ingress.
type replica struct {
	*exec.Cmd
	address string
	stop    func()
}

// startReplica runs gw-ingress with the shipped flags, or with those given.
func startReplica(t *testing.T, address string, args ...string) *replica {
	t.Helper()
	if args == nil {
		var err error
		args, err = shippedArgs()
		gwtest.Must(t, err)
	}
	args = append([]string{"--kubeconfig", file("gw-ingress.kubeconfig")}, args...) // a later one wins
	r := &replica{address: address, Cmd: exec.Command(file("gw-ingress"), append(args, "--shutdown-delay=0s",
		"--http", address+":80", "--https", address+":443", "--admin", address+":9901")...)}
	name := "gw-ingress-" + strings.ReplaceAll(t.Name(), "/", "-") + "-" + address
	gwtest.Must(t, start(name, r.Cmd))
	r.stop = sync.OnceFunc(func() {
		gwtest.Must(t, r.Process.Signal(syscall.SIGTERM))
		gwtest.Must(t, r.Wait())
		log, err := os.ReadFile(file(name + ".log"))
		gwtest.Must(t, err)
		// An API server that has just started refuses everyone for a moment.
		if strings.Contains(string(log), "is forbidden") && !strings.Contains(t.Name(), "APIServer") {
			t.Errorf("the shipped RBAC lacks a right; see %s.log", name)
		}
	})
	t.Cleanup(r.stop)
	return r
}

func (r *replica) readiness() response { return send("GET", "http://"+r.address+":9901/readyz") }

func (r *replica) awaitReady(t *testing.T) *replica {
	t.Helper()
	await(t, 200, "", "GET", "http://"+r.address+":9901/readyz")
	return r
}

// web sends every name under .test to gw-ingress.
var web = &http.Client{
	Timeout:       30 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: &http.Transport{
		MaxIdleConnsPerHost: 64, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if _, port, ok := strings.Cut(address, ".test:"); ok {
				address = nodeAddress + ":" + port
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	},
}

// response has status 0, and the error as its body, if there was none.
type response struct {
	status int
	body   string
	header http.Header
}

// send sends a request, with headers written as "Name: value".
func send(method, url string, headers ...string) response {
	var body io.Reader
	if method == "POST" {
		body = strings.NewReader(`{"n": 1}`)
	}
	req, err := http.NewRequest(method, url, body)
	if err != nil {
		return response{body: err.Error()}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	resp, err := web.Do(req)
	if err != nil {
		return response{body: err.Error()}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return response{body: err.Error()}
	}
	return response{resp.StatusCode, string(text), resp.Header}
}

// await sends a request until the response has this status, and this text in its body.
func await(t *testing.T, status int, text, method, url string, headers ...string) {
	t.Helper()
	gwtest.Must(t, poll(func() error {
		if got := send(method, url, headers...); got.status != status || !strings.Contains(got.body, text) {
			return fmt.Errorf("%s %s: got %d %q, want %d %q", method, url, got.status, got.body, status, text)
		}
		return nil
	}))
}

// startLoad POSTs from 16 clients, so that no failure is hidden by a retry. The function that it returns ends that.
func startLoad(t *testing.T, url string) (finish func()) {
	ctx, stop := context.WithTimeout(t.Context(), 2*timeout)
	var sent, failed atomic.Int64
	var clients sync.WaitGroup
	for range 16 {
		clients.Go(func() {
			for ctx.Err() == nil {
				sent.Add(1)
				if got := send("POST", url); got.status != 200 && failed.Add(1) <= 5 {
					t.Errorf("a request got %d %s", got.status, got.body)
				}
			}
		})
	}
	finish = sync.OnceFunc(func() {
		stop()
		clients.Wait()
		t.Logf("%d of %d requests failed", failed.Load(), sent.Load())
	})
	t.Cleanup(finish)
	return finish
}

// app is a Deployment and its Service. Its arguments are a name, the number of pods and a version.
const app = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s, version: "%[3]d"}}
    spec:
      containers: [{name: app, image: gw-test-app, lifecycle: {preStop: {sleep: {seconds: 2}}}}]
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{port: 80, targetPort: 3000}]}
`

// ingress serves a path of NAME.test. Its arguments are a name, the path, a Service and annotations.
const ingress = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: %[1]s, annotations: {%[4]s}}
spec:
  ingressClassName: gw
  rules:
    - host: %[1]s.test
      http: {paths: [{path: "%[2]s", pathType: ImplementationSpecific, backend: {service: {name: %[3]s, port: {number: 80}}}}]}
`
