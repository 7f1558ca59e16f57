package main

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// http3Upgrade is a gw with HTTP/3 that tells its generation in a header, and holds requests for /held.
type http3Upgrade struct {
	*site
	secure        *tls.Config
	yaml          string
	pid           int
	held, release chan struct{}
}

func startHTTP3(t *testing.T) *http3Upgrade {
	authority := gwtest.NewAuthority(t)
	cert := authority.Issue(t, "127.0.0.1")
	s := &http3Upgrade{site: newSite(t), secure: &tls.Config{RootCAs: authority.Pool}, held: make(chan struct{}, 1), release: make(chan struct{})}
	endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		gwtest.Echo(w, r)
		if r.URL.Path == "/held" {
			s.held <- struct{}{}
			select {
			case <-s.release:
			case <-r.Context().Done():
			}
		}
	})
	s.yaml = fmt.Sprintf(`
listeners: {public: {address: %q, tls: {cert: %q, key: %q, http3: true}}}
admin: {address: %q}
pools: {app: {endpoints: [%q]}}
routes: [{pool: app, response_headers: {set: {Generation: GENERATION}}}]
`, s.public, cert.CertFile, cert.KeyFile, s.admin, endpoint)
	s.write("gw.yaml", strings.Replace(s.yaml, "GENERATION", "first", 1))
	s.pid = s.start("run --pid-file pid").Process.Pid
	s.eventually("the pid file", func() bool { return s.read("pid") != "" })
	return s
}

// upgrade returns when a new connection reaches the new process.
func (s *http3Upgrade) upgrade(generation string) {
	s.write("gw.yaml", strings.Replace(s.yaml, "GENERATION", generation, 1))
	s.must(syscall.Kill(s.pid, syscall.SIGUSR2))
	s.pid = s.awaitPID(s.pid)
	s.eventually("the new process serves", func() bool { return s.client().Want(200, "GET /", "").Header.Get("Generation") == generation })
}

func (s *http3Upgrade) client() *gwtest.Client { return gwtest.NewHTTP3Client(s.t, s.public, s.secure) }

func TestNoHTTP3RequestFailsInAnUpgrade(t *testing.T) {
	s := startHTTP3(t)
	large := string(gwtest.Noise(200_000))
	clients := []*gwtest.Client{s.client(), s.client(), s.client()}
	done, stop := gwtest.Load(t, 8, func(n int64) {
		body := fmt.Sprint(n)
		if n%20 == 0 {
			body += large
		}
		if clients[n%3].Want(200, "POST /", body).Text != body {
			t.Errorf("request %d got another body", n)
		}
	})
	awaitRequests := func() {
		want := done.Load() + 100
		s.eventually("requests", func() bool { return done.Load() > want })
	}
	s.write("gw.yaml", "routes: [")
	s.must(syscall.Kill(s.pid, syscall.SIGUSR2))
	s.eventually("a failed upgrade", func() bool { return strings.Contains(s.read("log"), "upgrade failed") })
	awaitRequests()

	held := s.client().Begin("POST /held", "kept")
	gwtest.Receive(t, "the held request", s.held)
	s.upgrade("second")
	awaitRequests() // while both processes serve
	close(s.release)
	response := gwtest.Receive(t, "the held response", held)
	gwtest.Equal(t, "the held response", response.Header.Get("Generation")+" "+response.Text, "first kept")
	s.eventually("the old process ends", func() bool { return strings.Contains(s.read("log"), `"stopped"`) })
	awaitRequests()
	stop()
	for _, c := range clients {
		gwtest.Equal(t, "the generation", c.Want(200, "GET /", "").Header.Get("Generation"), "second")
	}
	gwtest.Lacks(t, s.read("log"), "cut off")
}

func TestHTTP3OutlivesAnOldProcessThatIsKilledInItsDrain(t *testing.T) {
	s := startHTTP3(t)
	old := s.pid
	s.client().Begin("GET /held", "")
	gwtest.Receive(t, "the held request", s.held)
	s.upgrade("second")
	c := s.client()
	c.Want(200, "GET /", "")
	s.must(syscall.Kill(old, syscall.SIGKILL))
	c.Want(200, "GET /", "")
	gwtest.Equal(t, "connections", c.Dials.Load(), 1)
	s.upgrade("third")
}
