package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gw/gw/internal/gwtest"
)

// patience bounds every wait. It is long, for the sake of busy machines.
const patience = time.Minute

// gwBinary is the file that GW_BINARY names, or else is built once from this checkout.
var gwBinary = os.Getenv("GW_BINARY")

func TestMain(m *testing.M) {
	var err error
	if os.Getenv(instanceVariable) != "" {
		err = serveFunctions()
	} else {
		err = buildAndRun(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "gw-interop")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if gwBinary == "" {
		gwBinary = filepath.Join(dir, "gw")
		// The profile would only have every package compiled once more.
		build := exec.Command("go", "build", "-C", "../..", "-pgo=off", "-o", gwBinary, "./cmd/gw")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building gw: %w\n%s", err, out)
		}
	}
	if code := m.Run(); code != 0 {
		return fmt.Errorf("the tests ended with status %d", code)
	}
	return goleak.Find()
}

// eventually polls another process's state until done.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !gwtest.Within(patience, done) {
		t.Fatalf("waited %v for %s", patience, what)
	}
}
