//go:build cluster && linux

// Package test runs gw-ingress against a real API server, with the RBAC that
// is shipped. All of it runs in network and process namespaces of its own.
package test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	// dirVariable is set inside the namespaces, to the directory with the built programs.
	dirVariable = "GW_TEST_DIR"
	// The addresses of gw-ingress. An EndpointSlice may not name 127/8, so pods have theirs in this range too.
	nodeAddress      = "10.99.0.1"
	dedicatedAddress = "10.99.0.2"
	// timeout bounds every wait.
	timeout = 3 * time.Minute
)

var dir = os.Getenv(dirVariable)

func TestMain(m *testing.M) {
	var err error
	switch {
	case os.Getenv("POD_NAME") != "":
		err = servePod()
	case dir == "":
		err = runInNamespaces()
	default:
		if err = startCluster(); err == nil {
			os.Exit(m.Run())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runInNamespaces builds the programs, and runs the tests again as process 1, whose end is that of all the rest.
func runInNamespaces() error {
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm", "ip", "unshare", "nsenter"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w; .ci/run shows how to install it", err)
		}
	}
	dir, err := os.MkdirTemp("", "gw-cluster-")
	if err != nil {
		return err
	}
	if _, err := run("", "go", "build", "-pgo=off", "-o", dir, "../cmd/gw-ingress", "sigs.k8s.io/gateway-api/conformance/echo-basic"); err != nil {
		return err
	}
	module, err := run("", "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api")
	if err != nil {
		return err
	}
	// Only the experimental channel has a rule's retry. The standard one is a part of it.
	if err := os.Symlink(filepath.Join(module, "config/crd/experimental"), filepath.Join(dir, "crds")); err != nil {
		return err
	}
	tests := exec.Command("unshare", append([]string{"--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"}, os.Args...)...)
	tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), dirVariable+"="+dir), os.Stdout, os.Stderr
	if err := tests.Run(); err != nil {
		return fmt.Errorf("%w; the logs are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

// run returns what a program prints.
func run(input string, words ...string) (string, error) {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", strings.Join(words, " "), err, failed.Stderr)
	}
	return strings.TrimSpace(string(output)), err
}

// start starts a program that writes to the log of this name.
func start(name string, cmd *exec.Cmd) error {
	log, err := os.OpenFile(filepath.Join(dir, name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	return cmd.Start()
}

// poll calls check until it succeeds, and returns its last error after timeout.
func poll(check func() error) error {
	for deadline := time.Now().Add(timeout); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
