package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

func TestFlagsServeOnePoolAndStatusShowsIt(t *testing.T) {
	s := newSite(t)
	upstream := s.upstream(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
	gw := s.start("run --listen " + s.public + " --admin " + s.admin + " --upstream " + upstream + "," + gwtest.FreeAddress(t))
	if got := get(s.public, "/a"); got != "200 /a" {
		t.Errorf("got %s", got)
	}
	s.expect("status --admin "+s.admin, 0, upstream)
	if out := s.expect("status --json --admin "+s.admin, 0, upstream, "v9.8.7"); !json.Valid([]byte(out)) {
		t.Errorf("not JSON: %s", out)
	}
	s.must(gw.Process.Signal(syscall.SIGINT))
	if status := exitStatus(gw); status != 0 || s.read("log") == "" {
		t.Errorf("status %d, log %q", status, s.read("log"))
	}
	for line := range strings.Lines(s.read("log")) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
	s.expect("status --admin "+s.admin, 1, s.admin)
}

func TestSIGHUPReloadsAndABadFileChangesNothing(t *testing.T) {
	s := newSite(t)
	s.write("gw.yaml", s.saying("one"))
	gw := s.start("run")
	s.write("gw.yaml", s.config("routes: [{bearer: {file: missing}, respond: {}}]"))
	s.must(gw.Process.Signal(syscall.SIGHUP))
	s.eventually("the log names the line", func() bool { return strings.Contains(s.read("log"), "gw.yaml:3") })
	s.awaitResponse(s.public, "/", "200 one")

	old := s.public
	s.public = gwtest.FreeAddress(t)
	s.write("gw.yaml", s.saying("two"))
	s.must(gw.Process.Signal(syscall.SIGHUP))
	s.awaitResponse(s.public, "/", "200 two")
	s.eventually("the removed listener's port closes", func() bool { return !listening(old) })
}

func TestSIGTERMDoesNotWaitForAReloadThatHangs(t *testing.T) {
	s := newSite(t)
	s.write("gw.yaml", s.saying("one"))
	gw := s.start("run")
	s.must(os.Remove(s.path("gw.yaml")))
	s.must(syscall.Mkfifo(s.path("gw.yaml"), 0o600))
	s.must(gw.Process.Signal(syscall.SIGHUP))
	s.eventually("gw reads the pipe", func() bool {
		pipe, err := os.OpenFile(s.path("gw.yaml"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err == nil {
			t.Cleanup(func() { _ = pipe.Close() })
		}
		return err == nil
	})
	s.must(gw.Process.Signal(syscall.SIGTERM))
	if status := exitStatus(gw); status != 0 {
		t.Errorf("status %d, log %s", status, s.read("log"))
	}
}

func TestWatchFollowsALinkSwapAndANamedFile(t *testing.T) {
	s := newSite(t)
	s.write("v1/gw.yaml", s.saying("one"))
	s.write("v2/gw.yaml", s.config("routes: [{bearer: {file: tokens}, respond: {}}]"))
	s.must(os.Symlink("v1", s.path("data")))
	s.must(os.Symlink("data/gw.yaml", s.path("gw.yaml")))
	s.start("run --watch")
	s.must(os.Symlink("v2", s.path("next")))
	s.must(os.Rename(s.path("next"), s.path("data")))
	s.awaitResponse(s.admin, "/metrics", `gw_config_reloads_total{result="error"} 1`)
	s.write("tokens", "a-token-that-arrives-late\n")
	s.awaitResponse(s.public, "/", "401 ")
}

func TestADrainFinishesCommandsUnlessASecondSignalComes(t *testing.T) {
	for signals, want := range map[int]int{1: 0, 2: 1} {
		s := newSite(t)
		arrived, release, response := make(chan struct{}), make(chan struct{}), make(chan string, 1)
		upstream := s.upstream(func(_ http.ResponseWriter, r *http.Request) {
			close(arrived)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		})
		s.write("gw.yaml", s.config("shutdown: {timeout: 1h}\npools: {app: {endpoints: ["+upstream+"]}}\nroutes: [{pool: app}]"))
		gw := s.start("run")
		go func() { response <- get(s.public, "/") }()
		<-arrived
		s.must(gw.Process.Signal(syscall.SIGTERM))
		s.eventually("the port closes", func() bool { return !listening(s.public) })
		if signals == 1 {
			close(release)
		} else {
			s.must(gw.Process.Signal(syscall.SIGTERM))
		}
		if status, got := exitStatus(gw), <-response; status != want || (got == "200 ") != (want == 0) {
			t.Errorf("%d signals: status %d, response %q", signals, status, got)
		}
	}
}

func TestDroppedSignalsFailTheExitAndReplaySendsThem(t *testing.T) {
	s := newSite(t)
	s.write("gw.yaml", s.config("shutdown: {timeout: 50ms}\npools: {app: {endpoints: ["+gwtest.RefusingAddress(t)+"]}}\nroutes: [{name: events, pool: app, signal: {ack: queued, dead_letter: dead}}]"))
	gw := s.start("run")
	if got := ask(http.MethodPost, s.public, "/", `{"n": 1}`); !strings.HasPrefix(got, "202") {
		t.Fatal(got)
	}
	s.must(gw.Process.Signal(syscall.SIGTERM))
	if status := exitStatus(gw); status != 1 {
		t.Errorf("status %d", status)
	}
	sink := s.upstream(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.write("replayed", r.Header.Get("Token")+string(body))
	})
	s.expect("replay dead -H Token:a,b --to http://"+sink, 0)
	if got := s.read("replayed"); got != `a,b{"n": 1}` {
		t.Errorf("got %q", got)
	}
}

func TestUpgradeRefusesNoConnection(t *testing.T) {
	s := newSite(t)
	notices, err := net.ListenPacket("unixgram", s.path("n"))
	s.must(err)
	defer notices.Close()
	s.env = []string{"NOTIFY_SOCKET=" + s.path("n")}
	awaitReady := func() (pid int) {
		s.must(notices.SetDeadline(time.Now().Add(patience)))
		for buf := make([]byte, 256); ; {
			n, _, err := notices.ReadFrom(buf)
			s.must(err)
			if _, err := fmt.Sscanf(string(buf[:n]), "MAINPID=%d\nREADY=1", &pid); err == nil {
				return pid
			}
		}
	}
	s.write("gw.yaml", s.saying("one"))
	old := s.start("run --pid-file pid")
	awaitReady()

	s.write("gw.yaml", "routes: [")
	s.must(old.Process.Signal(syscall.SIGUSR2))
	s.eventually("a failed upgrade", func() bool { return strings.Contains(s.read("log"), "upgrade failed") })

	var done atomic.Bool
	defer done.Store(true)
	failure := make(chan string, 1)
	go func() {
		defer close(failure)
		for ; !done.Load(); time.Sleep(time.Millisecond) {
			if got := get(s.public, "/"); !strings.HasPrefix(got, "200 ") {
				failure <- got
				return
			}
		}
	}()
	s.write("gw.yaml", s.saying("two"))
	s.must(old.Process.Signal(syscall.SIGUSR2))
	pid := awaitReady()
	defer func() { _ = syscall.Kill(pid, syscall.SIGKILL) }()
	if status := exitStatus(old); status != 0 || s.read("pid") != strconv.Itoa(pid)+"\n" {
		t.Errorf("status %d, pid file %q, new process %d", status, s.read("pid"), pid)
	}
	s.awaitResponse(s.public, "/", "200 two")
	s.awaitResponse(s.admin, "/readyz", "200 ")
	done.Store(true)
	if got, failed := <-failure; failed {
		t.Errorf("during the upgrade: %s", got)
	}
}

func TestDemo(t *testing.T) {
	s := newSite(t)
	gw := s.start("demo --traffic --listen " + s.public + " --admin " + s.admin)
	s.eventually("the curl lines", func() bool { return strings.Contains(s.read("out"), "curl http://"+s.public+"/orders") })
	s.awaitResponse(s.public, "/mine", `"path":"/mine"`)
	s.awaitResponse(s.admin, "/metrics", `code="202"`)
	ask(http.MethodPost, s.public, "/signals", `[{"n":1},{"n":2}]`)
	s.eventually("the sink's line", func() bool { return strings.Contains(s.read("out"), "(2 of yours so far)") })
	s.expect("demo --admin 127.0.0.1:0 --listen "+s.public, 1, s.public, "already in use", "--listen 127.0.0.1:0")
	s.must(gw.Process.Signal(syscall.SIGINT))
	if status := exitStatus(gw); status != 0 {
		t.Errorf("status %d\n%s", status, s.read("log"))
	}
}
