package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gw/gw/internal/gwtest"
)

const patience = 20 * time.Second

var (
	binary string
	client = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
)

// withBinary builds gw around the tests.
type withBinary struct{ m *testing.M }

func (b withBinary) Run() int {
	dir, err := os.MkdirTemp("", "gw")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "gw")
	if out, err := exec.Command("go", "build", "-pgo=off", "-o", binary, "-ldflags", "-X main.version=v9.8.7", ".").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%s%v\n", out, err)
		return 1
	}
	return b.m.Run()
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(withBinary{m}) }

// site is a directory to run gw in, with two free addresses.
type site struct {
	t                  *testing.T
	dir, public, admin string
	env                []string
}

func newSite(t *testing.T) *site {
	return &site{t: t, dir: t.TempDir(), public: gwtest.FreeAddress(t), admin: gwtest.FreeAddress(t)}
}

func listen(t *testing.T) net.Listener {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return ln
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *site) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

// config returns two lines for the addresses, then the rest.
func (s *site) config(rest string) string {
	return fmt.Sprintf("listeners: {public: {address: %q}}\nadmin: {address: %q}\n%s\n", s.public, s.admin, rest)
}

func (s *site) saying(body string) string {
	return s.config("routes: [{respond: {body: " + body + "}}]")
}

func (s *site) upstream(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	s.t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (s *site) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return cmd
}

// expect runs gw to its end, and checks its status and that its output has each of wants.
func (s *site) expect(args string, status int, wants ...string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	cmd := s.command(ctx, strings.Fields(args)...)
	out, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != status {
		s.t.Errorf("gw %s: status %d, want %d\n%s", args, got, status, out)
	}
	for _, want := range wants {
		if !strings.Contains(string(out), want) {
			s.t.Errorf("gw %s: no %q in\n%s", args, want, out)
		}
	}
	return string(out)
}

// start runs gw until the test ends, with its output in the files out and log.
func (s *site) start(args string) *exec.Cmd {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*patience)
	cmd := s.command(ctx, strings.Fields(args)...)
	out, err := os.Create(s.path("out"))
	s.must(err)
	defer out.Close()
	log, err := os.Create(s.path("log"))
	s.must(err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = out, log
	s.must(cmd.Start())
	s.t.Cleanup(func() {
		cancel()
		exitStatus(cmd)
	})
	s.eventually("gw listens", func() bool { return listening(s.public) })
	return cmd
}

func exitStatus(cmd *exec.Cmd) int {
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

// eventually polls, since another process has no clock to inject.
func (s *site) eventually(what string, check func() bool) {
	s.t.Helper()
	for end := time.Now().Add(patience); !check(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			s.t.Fatalf("not within %v: %s\n%s", patience, what, s.read("log"))
		}
	}
}

func (s *site) awaitResponse(address, path, want string) {
	s.t.Helper()
	s.eventually(want, func() bool { return strings.Contains(get(address, path), want) })
}

func listening(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func get(address, path string) string { return ask(http.MethodGet, address, path, "") }

// ask returns "status body", or the error.
func ask(method, address, path, body string) string {
	request, _ := http.NewRequest(method, "http://"+address+path, strings.NewReader(body))
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	received, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(received))
}
