package deadletter

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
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
		b = (&Letter{Route: "events", Signal: fmt.Appendf(nil, `{"n":%d}`, n)}).Append(b)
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

func TestLettersAreWrittenAsVersion1(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC)
	got := (&Letter{at, "events", "", "expired", 503, nil, nil, []byte(pretty), ""}).Append(nil)
	got = (&Letter{at, "clicks", "node:80", "closed", 0, []byte(`"client":"192.0.2.1"`), nil, []byte(`{"n":2}`), ""}).Append(got)
	if want := must(os.ReadFile("testdata/version1.ndjson")); string(got) != string(want) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestTornLineDoesNotDamageTheNext(t *testing.T) {
	const torn = `{"version":1,"ti`
	path := fileOf(t, torn)
	f := must(Open(path, 1<<20))
	must(f.Write(lines(0, 1)))
	if got := string(must(os.ReadFile(path))); got != torn+"\n"+string(lines(0, 1)) || f.Close() != nil {
		t.Errorf("got %q", got)
	}
}

func TestWritersShareAFileAndItsLimit(t *testing.T) {
	path, each := fileOf(t, ""), len(lines(0, 1))
	var writers sync.WaitGroup
	var stored [4]int
	for i := range stored {
		f := must(Open(path, 0))
		f.SetLimit(int64(100*each + each/2))
		writers.Go(func() {
			for range 20 {
				n, err := f.Write(lines(0, 3))
				if stored[i] += n; errors.Is(err, ErrFull) != (n < 3) {
					t.Errorf("stored %d of 3: %v", n, err)
				}
			}
		})
	}
	writers.Wait()
	if size := must(os.Stat(path)).Size(); size != int64(100*each) || stored[0]+stored[1]+stored[2]+stored[3] != 100 {
		t.Errorf("%d bytes, stored %v", size, stored)
	}
}

func TestCheckAgreesWithOpenAndCreatesNothing(t *testing.T) {
	dir, file := t.TempDir(), fileOf(t, "")
	for path, ok := range map[string]bool{file: true, dir + "/new": true, dir: false, dir + "/absent/new": false, file + "/new": false} {
		_, before := os.Stat(path)
		checked := Check(path)
		_, after := os.Stat(path)
		_, opened := Open(path, 1)
		if (checked == nil) != ok || (opened == nil) != ok || (before == nil) != (after == nil) {
			t.Errorf("%s: Check %v, Open %v, Stat %v then %v", path, checked, opened, before, after)
		}
	}
}
