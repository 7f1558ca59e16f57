package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/gw/gw/internal/signal/deadletter"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const pretty = "{\r\n  \"price\": 2.50, \"note\": \"é\\n\"\n}"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// lines returns the letters of signals {"n":from} up to but not {"n":to}.
func lines(from, to int) (b []byte) {
	for n := from; n < to; n++ {
		b = (&deadletter.Letter{Route: "events", Signal: fmt.Appendf(nil, `{"n":%d}`, n)}).Append(b)
	}
	return b
}

func fileOf(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "dropped.ndjson")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
