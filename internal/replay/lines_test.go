package replay

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func pipeOf(t *testing.T, content string) string {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	must(w.WriteString(content))
	_ = w.Close()
	return fmt.Sprintf("/dev/fd/%d", r.Fd())
}

func TestSeveralRoutesAreRefusedBeforeAnythingIsSent(t *testing.T) {
	letter := func(route string) string { return `{"version":1,"route":"` + route + `","signal":"{}"}` + "\n" }
	mixed := strings.Repeat(letter("pay"), 2*maxBatch) + letter("clicks")
	for name, path := range map[string]string{"file": fileOf(t, mixed), "pipe": pipeOf(t, mixed)} {
		url, took := receiver(t, nil)
		_, err := Post(t.Context(), path, url, Options{})
		if err == nil || !strings.Contains(err.Error(), `["clicks" "pay"]; choose one with --route`) || took() != nil {
			t.Errorf("%s: sent %q, and %v", name, took(), err)
		}
	}
}

func TestPipeOfOneRouteIsReplayed(t *testing.T) {
	url, took := receiver(t, nil)
	_, err := Post(t.Context(), pipeOf(t, string(lines(0, 2))), url, Options{})
	if err != nil || !slices.Equal(took(), []string{`[{"n":0},{"n":1}]`}) {
		t.Errorf("sent %q, and %v", took(), err)
	}
}
