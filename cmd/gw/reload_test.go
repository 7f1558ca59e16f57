package main

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

func TestReloadSaysWhatToDo(t *testing.T) {
	s := newSite(t)
	s.write("gw.yaml", s.saying("one"))
	gw := s.start("run")
	s.expect("reload gw.pid", 1, `gw reload "$(cat FILE)"`)
	s.expect(fmt.Sprint("reload ", os.Getpid()), 1, "kill -HUP")
	s.expect(fmt.Sprint("reload ", 1<<30), 1, "no such process")
	s.must(gw.Process.Signal(syscall.SIGSTOP))
	defer func() { _ = gw.Process.Signal(syscall.SIGCONT) }()
	s.expect(fmt.Sprint("reload --timeout 100ms ", gw.Process.Pid), 1, "is stopped")
}

func TestWatchFollowsIncludedFiles(t *testing.T) {
	s := newSite(t)
	s.write("conf.d/README", "")
	s.write("gw.yaml", s.saying("one")+"\ninclude: conf.d/*.yaml\n")
	s.start("run --watch")
	for _, body := range []string{"added", "edited"} {
		s.write("conf.d/a.yaml", "routes: [{path: /a, respond: {body: "+body+"}}]")
		s.awaitResponse(s.public, "/a", "200 "+body)
	}
	s.must(os.Remove(s.path("conf.d/a.yaml")))
	s.awaitResponse(s.public, "/a", "200 one")
}
