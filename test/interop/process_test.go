package interop

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"
)

// program returns the path of an installed program, or fails the test.
func program(t *testing.T, name, debianPackage string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed; on Debian: apt-get install %s", name, debianPackage)
	return ""
}

// process is a program that runs until its test ends.
type process struct {
	cmd    *exec.Cmd
	log    string // the file that gets its output
	exited chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	p := &process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState has the result
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.end(syscall.SIGKILL)
		if t.Failed() {
			out := p.output(t)
			t.Logf("the last output of %s:\n%s", filepath.Base(cmd.Path), out[max(0, len(out)-4096):])
		}
	})
	return p
}

// end sends a signal and reports whether the process then exits with status 0.
func (p *process) end(signal syscall.Signal) bool {
	_ = p.cmd.Process.Signal(signal) // it may have exited already
	select {
	case <-p.exited:
		return p.cmd.ProcessState.Success()
	case <-time.After(patience):
		return false
	}
}

func (p *process) output(t *testing.T) string {
	t.Helper()
	out, err := os.ReadFile(p.log)
	must(t, err)
	return string(out)
}

// until is eventually, cut short if the process exits.
func (p *process) until(t *testing.T, what string, done func() bool) {
	t.Helper()
	eventually(t, what, func() bool {
		select {
		case <-p.exited:
			t.Fatalf("waiting for %s: %v", what, p.cmd.ProcessState)
		default:
		}
		return done()
	})
}

// await waits for output that matches pattern, and returns its last group.
func (p *process) await(t *testing.T, pattern string) string {
	t.Helper()
	re := regexp.MustCompile(pattern)
	var match []string
	p.until(t, "output like "+pattern, func() bool {
		match = re.FindStringSubmatch(p.output(t))
		return match != nil
	})
	return match[len(match)-1]
}

func listen(t *testing.T, address string) *net.TCPListener {
	t.Helper()
	ln, err := net.Listen("tcp", address)
	must(t, err)
	t.Cleanup(func() { ln.Close() })
	return ln.(*net.TCPListener)
}

// freeAddress is for programs that cannot say which port they took.
func freeAddress(t *testing.T) string {
	t.Helper()
	ln := listen(t, "127.0.0.1:0")
	defer ln.Close()
	return ln.Addr().String()
}
