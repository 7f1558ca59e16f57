package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// awaitPID waits until the file pid names another process than old, and ends that one with the test.
func (s *site) awaitPID(old int) (pid int) {
	s.t.Helper()
	s.eventually("a new pid", func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(s.read("pid")))
		return pid != 0 && pid != old
	})
	process, err := os.FindProcess(pid)
	s.must(err)
	s.t.Cleanup(func() { _ = process.Kill() })
	return pid
}

// stallRead makes gw.yaml a pipe, runs cause, and waits until a process reads it.
func (s *site) stallRead(cause func()) (pipe *os.File) {
	s.t.Helper()
	s.must(os.Remove(s.path("gw.yaml")))
	s.must(syscall.Mkfifo(s.path("gw.yaml"), 0o600))
	cause()
	s.eventually("gw reads the pipe", func() bool {
		pipe, _ = os.OpenFile(s.path("gw.yaml"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	s.t.Cleanup(func() { _ = pipe.Close() })
	s.must(os.Remove(s.path("gw.yaml")))
	return pipe
}

// unitCommand is a line of the systemd unit, as systemd would run it for a main process.
func (s *site) unitCommand(key, mainPID string) *exec.Cmd {
	unit, err := os.ReadFile("../../deploy/systemd/gw.service")
	s.must(err)
	line := string(regexp.MustCompile(`(?m)^` + key + `=(.*)`).FindSubmatch(unit)[1])
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", strings.NewReplacer("$$", "$", "/usr/bin/gw", binary).Replace(line))
	cmd.Env = append(os.Environ(), "MAINPID="+mainPID)
	return cmd
}

func TestSIGHUPDuringAnUpgradeReachesTheNewProcess(t *testing.T) {
	s := newSite(t)
	s.write("gw.yaml", s.saying("one"))
	old := s.start("run --pid-file pid")
	pipe := s.stallRead(func() { s.must(old.Process.Signal(syscall.SIGUSR2)) })
	s.write("gw.yaml", s.saying("three"))
	s.must(old.Process.Signal(syscall.SIGHUP))
	_, err := pipe.WriteString(s.saying("two"))
	s.must(errors.Join(err, pipe.Close()))
	s.awaitPID(old.Process.Pid)
	if status := exitStatus(old); status != 0 {
		t.Errorf("status %d", status)
	}
	s.awaitResponse(s.public, "/", "200 three")
	info, err := os.Stat(s.path("pid"))
	s.must(err)
	if info.Mode() != 0o644 {
		t.Errorf("the pid file has mode %v", info.Mode())
	}
}

func TestFailedUpgradeWithAFullLogPipeLeavesSignalsWorking(t *testing.T) {
	s := newSite(t)
	unread, log, err := os.Pipe()
	s.must(err)
	defer unread.Close()
	defer log.Close()
	s.must(log.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)))
	for err == nil {
		_, err = log.Write(make([]byte, 4096))
	}
	s.write("gw.yaml", s.saying("one"))
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	gw := s.command(ctx, "run")
	gw.Stderr = log
	s.must(gw.Start())
	s.awaitResponse(s.public, "/", "200 one")

	pipe := s.stallRead(func() { s.must(gw.Process.Signal(syscall.SIGUSR2)) })
	_, err = pipe.WriteString("routes: [")
	s.must(errors.Join(err, pipe.Close()))
	s.write("gw.yaml", s.saying("two"))
	s.must(gw.Process.Signal(syscall.SIGHUP))
	s.awaitResponse(s.public, "/", "200 two")
	s.must(gw.Process.Signal(syscall.SIGTERM))
	if status := exitStatus(gw); status != 0 {
		t.Errorf("status %d", status)
	}
}

func TestRepeatedFlagIsRefused(t *testing.T) {
	s := newSite(t)
	for _, args := range []string{"run -c a -c b", "check -c a --config=b", "route -c a -c b GET http://a.test/"} {
		s.expect(args, 2, "--config is given twice")
	}
	s.expect("run --upstream a:1 --listen 127.0.0.1:1 --listen 127.0.0.1:2", 2, "--listen is given twice")
	s.write("gw.yaml", s.saying("one"))
	s.expect("route -c gw.yaml GET http://a.test/ -H A:1 -H B:2", 0)
}

func TestUnitsReloadFailsWhenTheReloadDoes(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("gw reload needs Linux")
	}
	s := newSite(t)
	s.write("gw.yaml", s.saying("one"))
	pid := strconv.Itoa(s.start("run").Process.Pid)
	s.write("gw.yaml", s.saying("two"))
	s.must(s.unitCommand("ExecReload", pid).Run())
	if got := get(s.public, "/"); got != "200 two" {
		t.Errorf("right after the reload: %s", got)
	}

	busy := listen(t) // a fault that gw check cannot see
	defer busy.Close()
	s.public = busy.Addr().String()
	s.write("gw.yaml", s.saying("three"))
	if out, err := s.unitCommand("ExecReload", pid).CombinedOutput(); err == nil || !strings.Contains(string(out), "already in use") {
		t.Errorf("got %v: %s", err, out)
	}
	s.expect(fmt.Sprint("reload ", os.Getpid()), 1, "cannot reach a gw")
}

func TestUnitsStopWaitsForTheDrain(t *testing.T) {
	s := newSite(t)
	s.must(s.unitCommand("ExecStop", "").Run()) // as after gw has exited by itself
	arrived, release := make(chan struct{}), make(chan struct{})
	upstream := s.upstream(func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	s.write("gw.yaml", s.config("pools: {app: {endpoints: ["+upstream+"]}}\nroutes: [{pool: app}]"))
	gw := s.start("run")
	response, stopped := make(chan string, 1), make(chan error, 1)
	go func() { response <- get(s.public, "/") }()
	<-arrived
	stop := s.unitCommand("ExecStop", strconv.Itoa(gw.Process.Pid))
	go func() { stopped <- stop.Run() }()
	s.eventually("the port closes", func() bool { return !listening(s.public) })
	select {
	case err := <-stopped:
		t.Fatalf("ExecStop ended in the drain: %v", err)
	case <-time.After(300 * time.Millisecond):
	}
	close(release)
	if status, got := exitStatus(gw), <-response; status != 0 || got != "200 " {
		t.Errorf("status %d, response %q", status, got)
	}
	s.must(<-stopped)
}

func TestWatchdogIsFedAcrossAnUpgradeUntilGwIsStuck(t *testing.T) {
	s := newSite(t)
	notices, err := net.ListenPacket("unixgram", s.path("n"))
	s.must(err)
	defer notices.Close()
	fedWithin := func(limit time.Duration) bool {
		s.must(notices.SetDeadline(time.Now().Add(limit)))
		for buf := make([]byte, 256); ; {
			n, _, err := notices.ReadFrom(buf)
			if err != nil || string(buf[:n]) == "WATCHDOG=1" {
				return err == nil
			}
		}
	}
	s.write("gw.yaml", s.saying("one")+"health: {sample_interval: 20ms, stall_timeout: 500ms}\n")
	old := exec.CommandContext(t.Context(), "/bin/sh", "-c", `WATCHDOG_PID=$$ exec "$0" run --pid-file pid`, binary)
	old.Dir, old.Env = s.dir, append(os.Environ(), "NOTIFY_SOCKET="+s.path("n"), "WATCHDOG_USEC=400000")
	s.must(old.Start())
	if !fedWithin(patience) {
		t.Fatal("not fed")
	}
	s.must(old.Process.Signal(syscall.SIGUSR2))
	s.eventually("the upgrade", func() bool { // systemd reads all the time
		fedWithin(time.Millisecond)
		return s.read("pid") != strconv.Itoa(old.Process.Pid)+"\n"
	})
	pid := s.awaitPID(old.Process.Pid)
	exitStatus(old)
	s.eventually("the old notices are read", func() bool { return !fedWithin(20 * time.Millisecond) })
	if !fedWithin(patience) {
		t.Fatal("not fed after the upgrade")
	}
	s.stallRead(func() { s.must(syscall.Kill(pid, syscall.SIGHUP)) })
	s.eventually("the feeding stops", func() bool { return !fedWithin(time.Second) })
}
