package replay

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gw/gw/internal/signal/deadletter"
)

// gateway listens on a folder whose path is too long for a socket's address.
// It takes each letter that judge, if not nil, has no refusal for.
func gateway(t *testing.T, judge func(Letter) (refusal string, busy bool)) (dir string, took func() []string) {
	var mu sync.Mutex
	var signals []string
	dir = filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	socket := must(Listen(dir, func(_ context.Context, letters []Letter) (result Result) {
		mu.Lock()
		defer mu.Unlock()
		for _, letter := range letters {
			refusal, busy := "", false
			if judge != nil {
				refusal, busy = judge(letter)
			}
			if busy {
				result.Busy = "it is full"
				break
			}
			if refusal == "" {
				signals = append(signals, letter.Signal)
			}
			result.Refusals = append(result.Refusals, refusal)
		}
		return result
	}))
	t.Cleanup(socket.Close)
	return dir, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(signals)
	}
}

func signals(from, to int) (all []string) {
	for n := from; n < to; n++ {
		all = append(all, fmt.Sprintf(`{"n":%d}`, n))
	}
	return all
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got := string(must(os.ReadFile(path))); got != want {
		t.Errorf("the file holds %.300q, want %.300q", got, want)
	}
}

func TestIntoTakesEachLetterOnceHoweverManyReplaysRun(t *testing.T) {
	calls := 0
	dir, took := gateway(t, func(Letter) (string, bool) {
		calls++
		return "", calls%700 == 0
	})
	path := fileOf(t, "\ufeff"+strings.TrimSpace(strings.ReplaceAll(string(lines(0, 3000)), "\n", "\r\n\r\n")))
	var replays sync.WaitGroup
	for range 3 {
		replays.Go(func() {
			if _, err := Into(t.Context(), path, dir, Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	replays.Wait()
	if got := took(); !slices.Equal(got, signals(0, 3000)) {
		t.Errorf("the gateway took %d signals, want 3000 in order", len(got))
	}
	wantFile(t, path, "")
}

func TestIntoLeavesWhatWasNotTaken(t *testing.T) {
	dir, took := gateway(t, func(l Letter) (string, bool) {
		return map[string]string{`{"n":1}`: "too large"}[l.Signal], false
	})
	const unread = "{\"version\":1,\"ti\n{\"version\":2}\n"
	path := fileOf(t, string(lines(0, 2))+unread+string(lines(2, 3)))
	link := filepath.Join(t.TempDir(), "link")
	must(0, os.Symlink(path, link))
	must(0, os.Chmod(path, 0o640))
	var progress strings.Builder
	got, err := Into(t.Context(), link, dir, Options{Progress: &progress})
	if err == nil || got != (Summary{Queued: 2, Refused: 1, Damaged: 2}) || !slices.Equal(took(), []string{`{"n":0}`, `{"n":2}`}) {
		t.Errorf("got %+v, %v, %q", got, err, took())
	}
	if p := progress.String(); !strings.Contains(p, ":2: too large") || !strings.Contains(p, ":4: format version 2") {
		t.Errorf("progress: %s", p)
	}
	wantFile(t, path, string(lines(1, 2))+unread)
	if mode := must(os.Stat(path)).Mode(); mode != 0o640 {
		t.Errorf("the file's mode is %v", mode)
	}
}

func TestIntoLosesNoLetterThatIsWrittenMeanwhile(t *testing.T) {
	dir, took := gateway(t, nil)
	path := fileOf(t, "")
	file := must(deadletter.Open(path, 1<<30))
	const written = 200
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := range written {
			must(file.Write(lines(n, n+1)))
		}
	})
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		writer.Wait()
		stop()
	}()
	for last := false; !last; {
		last = ctx.Err() != nil
		must(Into(t.Context(), path, dir, Options{}))
	}
	if got := took(); !slices.Equal(got, signals(0, written)) {
		t.Errorf("the gateway took %d signals, want %d in order", len(got), written)
	}
	wantFile(t, path, "")
}

func TestFileOfAKilledReplayHoldsOnlyTheRest(t *testing.T) {
	path, killed := fileOf(t, string(lines(0, listLetters+5))), ""
	dir, took := gateway(t, func(l Letter) (string, bool) {
		if killed == "" && l.Signal == signals(listLetters, listLetters+1)[0] {
			killed = string(must(os.ReadFile(path)))
		}
		return "", false
	})
	must(Into(t.Context(), path, dir, Options{}))
	before := len(took())
	must(Into(t.Context(), fileOf(t, killed), dir, Options{}))
	if got := took()[before:]; !slices.Equal(got, signals(listLetters, listLetters+5)) {
		t.Errorf("the second run gave %d signals, want the last 5", len(got))
	}
}

func TestIntoLeavesARewrittenFileAlone(t *testing.T) {
	path := fileOf(t, string(lines(0, 1)))
	dir, _ := gateway(t, func(Letter) (string, bool) {
		return "", os.WriteFile(path, lines(7, 8), 0o600) != nil
	})
	if _, err := Into(t.Context(), path, dir, Options{}); !strings.Contains(fmt.Sprint(err), "was rewritten") {
		t.Errorf("got %v", err)
	}
	wantFile(t, path, string(lines(7, 8)))
}

func TestIntoReadsAPipe(t *testing.T) {
	dir, took := gateway(t, nil)
	if _, err := Into(t.Context(), pipeOf(t, string(lines(0, 2))), dir, Options{Route: "other"}); err != nil || !slices.Equal(took(), signals(0, 2)) {
		t.Errorf("took %q, and %v", took(), err)
	}
}

func TestIntoKeepsWhatItDoesNotTakeFromAPipe(t *testing.T) {
	temp := t.TempDir()
	refusing, _ := gateway(t, func(l Letter) (string, bool) {
		return map[string]string{`{"n":1}`: "too large"}[l.Signal], false
	})
	taking, took := gateway(t, nil)
	t.Setenv("TMPDIR", temp)
	must(Into(t.Context(), pipeOf(t, string(lines(0, 1))), refusing, Options{}))
	if left := must(os.ReadDir(temp)); len(left) > 0 {
		t.Errorf("a replay that took all has left %v", left)
	}

	for dir, want := range map[string][]byte{refusing: lines(1, 2), filepath.Join(temp, "no gateway"): lines(0, 3)} {
		_, err := Into(t.Context(), pipeOf(t, string(lines(0, 3))), dir, Options{})
		_, kept, _ := strings.Cut(fmt.Sprint(err), " is in ")
		wantFile(t, kept, string(want))
		must(Into(t.Context(), kept, taking, Options{}))
	}
	if got := took(); len(got) != 4 {
		t.Errorf("the kept files gave %q, want 4 signals", got)
	}
}

func TestIntoErrorsNameTheirCauseAndKeepTheLetters(t *testing.T) {
	one, _ := gateway(t, nil)
	full, _ := gateway(t, func(Letter) (string, bool) { return "", true })
	two, _ := gateway(t, nil)
	defer must(Listen(two, nil)).Close()
	killed := must(os.MkdirTemp("", "gw"))
	defer os.RemoveAll(killed)
	must(0, os.Mkdir(filepath.Join(killed, socketFolder), 0o700))
	left := must(net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(killed, socketFolder, "a")}))
	left.SetUnlinkOnClose(false)
	must(0, left.Close())

	content := string(lines(0, 1)) + `{"version":1,"route":"pay","signal":"{}"}` + "\n"
	for _, tc := range []struct{ dir, route, want string }{
		{t.TempDir(), "", "no gateway"},
		{killed, "", "no gateway"},
		{two, "", "2 gateways run"},
		{full, "", ":1: it is full"},
		{one, "pay", `several routes, ["events" "pay"]`},
	} {
		path := fileOf(t, content)
		if _, err := Into(t.Context(), path, tc.dir, Options{Route: tc.route, Patience: time.Millisecond}); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
		wantFile(t, path, content)
	}
}
