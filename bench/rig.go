package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// rig is the machine as the suite divides it: one core for the proxy, and one
// for this process, which holds the upstreams and starts the load.
type rig struct {
	options
	ctx               context.Context
	dir               string
	allCPUs           string
	proxyCPU, loadCPU string
	descriptors       int
	cert              tls.Certificate
	certFile          string // the certificate and its key, in one PEM file
	report            report
}

// programs are what the suite runs, with where each comes from.
var programs = map[string]struct{ source, versionFlag string }{
	"taskset":      {"apt install util-linux", ""},
	"redis-server": {"apt install redis-server", "--version"},
	"nats-server":  {"apt install nats-server", "--version"},
	"wrk":          {"apt install wrk", "-v"},
	"h2load":       {"apt install nghttp2-client", "--version"},
	"nginx":        {"apt install nginx-light", "-v"},
	"haproxy":      {"apt install haproxy", "-v"},
	"caddy":        {"a release from caddyserver.com, or conda-forge's", "version"},
	"traefik":      {"a release from traefik.io, 3.6 or later", "version"},
}

func newRig(ctx context.Context, o options) (*rig, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the suite needs Linux: it pins processes and reads /proc")
	}
	// Debian keeps nginx and haproxy outside an ordinary user's PATH.
	if err := os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin"); err != nil {
		return nil, err
	}
	r := &rig{options: o, ctx: ctx, allCPUs: field(readText("/proc/self/status"), "Cpus_allowed_list")}
	r.report = newReport(o)
	if err := r.need("taskset", "wrk"); err != nil {
		return nil, err
	}
	// The first and the last are the least likely to be threads of one core.
	cpus := strings.FieldsFunc(r.allCPUs, func(c rune) bool { return c == ',' || c == '-' })
	if len(cpus) < 2 {
		return nil, errors.New("the suite needs two cores")
	}
	r.loadCPU, r.proxyCPU = cpus[0], cpus[len(cpus)-1]
	if err := r.moveTo(r.loadCPU); err != nil {
		return nil, err
	}
	runtime.GOMAXPROCS(1)

	// Go raises its own limit; setting it by hand makes children inherit it.
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil, err
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil, err
	}
	r.descriptors = int(min(limit.Cur, 1<<20))

	cert, pem, err := selfSigned()
	if err != nil {
		return nil, err
	}
	// Spools go here too, and /tmp is often in memory.
	r.dir, err = os.MkdirTemp(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "gw-bench-")
	if err != nil {
		return nil, err
	}
	r.cert = cert
	r.certFile, err = r.write("*.pem", string(pem))
	return r, err
}

// moveTo has this process, and the loads that it starts, run on those cores.
func (r *rig) moveTo(cpus string) error {
	_, err := output(exec.Command("taskset", "-apc", cpus, strconv.Itoa(os.Getpid())))
	return err
}

var versionPattern = regexp.MustCompile(`\d+\.\d+\.\d+`)

// need finds programs and notes their versions, or says what to install.
func (r *rig) need(names ...string) error {
	var missing []error
	for _, name := range names {
		p, known := programs[name]
		if !known {
			continue
		}
		if _, err := exec.LookPath(name); err != nil {
			missing = append(missing, fmt.Errorf("%s is not on PATH: %s", name, p.source))
		} else if p.versionFlag != "" && r.report.Versions[name] == "" {
			text, _ := exec.Command(name, p.versionFlag).CombinedOutput() // wrk -v exits with 1
			r.report.Versions[name] = versionPattern.FindString(string(text))
		}
	}
	return errors.Join(missing...)
}

// needGW checks the binary that -gw names, and notes its version.
func (r *rig) needGW() (err error) {
	r.gw, err = filepath.Abs(r.gw)
	if err != nil {
		return err
	}
	r.report.Versions["gw"], err = gwVersion(r.gw)
	if err != nil {
		return fmt.Errorf("run make build, or name a binary with -gw: %w", err)
	}
	return nil
}

// gwVersion includes a checksum, since builds of a changed tree share a version.
func gwVersion(bin string) (string, error) {
	text, err := output(exec.Command(bin, "version"))
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(bin)
	text, _, _ = strings.Cut(text, "\n")
	return fmt.Sprintf("%s (CRC %08x)", strings.TrimPrefix(text, "gw "), crc32.ChecksumIEEE(content)), err
}

// needDisk fails if a sync in the rig's folder would reach no disk.
func (r *rig) needDisk() error {
	kind, err := output(exec.Command("stat", "-f", "-c", "%T", r.dir))
	if err == nil && !r.quick && (kind == "tmpfs" || kind == "ramfs") {
		err = fmt.Errorf("stored signals need a disk, and %s is in memory: set TMPDIR", r.dir)
	}
	return err
}

// build compiles the gw under source, on every core, and returns the binary.
func (r *rig) build(source, name, ldflags string) (string, error) {
	progress("building %s", name)
	bin := filepath.Join(r.dir, name)
	cmd := exec.CommandContext(r.ctx, "taskset", "-c", r.allCPUs, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags", ldflags, "-o", bin, "./cmd/gw")
	cmd.Dir, cmd.Env = source, append(os.Environ(), "CGO_ENABLED=0")
	_, err := output(cmd)
	return bin, err
}

// write makes a file in the rig's folder; pattern is as for os.CreateTemp.
func (r *rig) write(pattern, text string) (string, error) {
	f, err := os.CreateTemp(r.dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = f.WriteString(text)
	return f.Name(), errors.Join(err, f.Close())
}

// size is full, or small in a quick run.
func (r *rig) size(full, small int) int {
	if r.quick {
		return small
	}
	return full
}

func (r *rig) sleep(d time.Duration) error {
	select {
	case <-r.ctx.Done():
		return r.ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// await polls until done reports true or fails, for at most a minute.
func (r *rig) await(what string, done func() (bool, error)) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if ok, err := done(); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		} else if ok {
			return nil
		}
		if err := r.sleep(10 * time.Millisecond); err != nil {
			return err
		}
	}
	return fmt.Errorf("waited a minute for %s", what)
}

// output runs cmd; its error includes what cmd printed.
func output(cmd *exec.Cmd) (string, error) {
	text, err := cmd.CombinedOutput()
	text = bytes.TrimSpace(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, text)
	}
	return string(text), nil
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, time.Now().Format(time.TimeOnly)+"  "+format+"\n", args...)
}
