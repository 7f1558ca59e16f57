package interop

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

// program returns the path of an installed program.
func program(t *testing.T, name, debianPackage string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	missing(t, name, debianPackage)
	return ""
}

// missing skips the test, or fails it in CI, where a skip would go unseen.
func missing(t *testing.T, name, debianPackage string) {
	t.Helper()
	end := t.Skipf
	if os.Getenv("CI") != "" {
		end = t.Fatalf
	}
	end("%s is not installed; on Debian: apt-get install %s", name, debianPackage)
}

// python returns the path of an interpreter that has a module. The first one in
// PATH may be a private one, which does not see the system's packages.
func python(t *testing.T, module, debianPackage string) string {
	t.Helper()
	for _, candidate := range []string{"python3", "/usr/bin/python3"} {
		if exec.CommandContext(patient(t), candidate, "-c", "import "+module).Run() == nil {
			return candidate
		}
	}
	missing(t, "Python's "+module, debianPackage)
	return ""
}

// runIn runs a program to its end and returns its standard output. The program
// has dir as its home and no proxy, so the user's settings do not reach it.
func runIn(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(patient(t), name, args...)
	cmd.Dir = dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}, env...)
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second // its children may hold the pipes open
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, stderr.String())
	}
	return string(out)
}

// testdata returns the full path of a file in testdata.
func testdata(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	gwtest.Must(t, err)
	return path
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
	gwtest.Must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	gwtest.Must(t, cmd.Start())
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
	gwtest.Must(t, err)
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

// awaitPort waits until the process takes connections on address.
func (p *process) awaitPort(t *testing.T, address string) {
	t.Helper()
	p.until(t, "a listener on "+address, func() bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

func listen(t *testing.T, address string) *net.TCPListener {
	t.Helper()
	ln, err := net.Listen("tcp", address)
	gwtest.Must(t, err)
	t.Cleanup(func() { ln.Close() })
	return ln.(*net.TCPListener)
}
