package interop

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

// signalsOf is a body of n signals.
func signalsOf(n int, signal string) string { return strings.Repeat(signal+"\n", n) }

// holds is an endpoint that responds to nothing until release is called.
func holds(t *testing.T) (address string, arrived *atomic.Int64, release func()) {
	released, arrived := make(chan struct{}), new(atomic.Int64)
	address = gwtest.Upstream(t, func(http.ResponseWriter, *http.Request) {
		arrived.Add(1)
		<-released
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return address, arrived, release
}

func TestPageShowsASpoolFillingBehindAHangingSink(t *testing.T) {
	hanging, _, _ := holds(t)
	w := startWatched(t, fmt.Sprintf("pools: {sink: {endpoints: [%q]}}\nroutes: [{name: events, pool: sink, signal: {spool_bytes: 1MiB}}]", hanging))
	signal := fmt.Sprintf(`{"pad":%q}`, strings.Repeat("x", 8000))
	b := openPage(t, w.gateway)
	w.until(t, "a warning of the spool", func() bool {
		if code := w.post("/", signal); code != http.StatusAccepted {
			t.Fatalf("a signal got %d before any warning", code)
		}
		return strings.Contains(get(t, "http://"+w.admin+"/health"), "the spool holds")
	})
	b.await(".problems li", "the spool holds")
	b.expectText(".queues tbody", "DEGRADED", "iB in the spool (8")
	w.until(t, "a full spool", func() bool { return w.post("/", signal) == http.StatusTooManyRequests })
	b.await(".problems li", "1 signals got 429 for lack of room")
	b.await(".problems li", "the sink has not responded to a batch for")
	b.expectText(".incidents", "429, queue_full", "spool_bytes")
	w.expectStatus("signals events is DEGRADED", "the spool holds", "iB (9")
	b.checkLooks()
}

func TestPageShowsParkedSignals(t *testing.T) {
	picky := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "new_column") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	w := startWatched(t, fmt.Sprintf("pools: {sink: {endpoints: [%q]}}\nroutes: [{name: events, pool: sink, signal: {}}]", picky))
	w.post("/", signalsOf(30, `{"new_column":1}`))
	w.keepPosting("/")
	b := openPage(t, w.gateway)
	b.await(`li[data-key="signals events"]`, "30 signals are parked: the sink answered 500")
	b.expectText(".queues tbody", "DEGRADED", "30 parked: the sink answered 500")
	w.expectStatus("30 signals are parked: the sink answered 500")
	b.checkLooks()
}

func TestPageTellsLostSignalsFromDeadLetters(t *testing.T) {
	file := filepath.Join(t.TempDir(), "letters.ndjson")
	w := startWatched(t, fmt.Sprintf(`
pools: {sink: {endpoints: [%q]}}
routes: [{name: events, pool: sink, signal: {ack: queued, max_batch: 1, dead_letter: %q, dead_letter_bytes: 64KiB}}]
`, gwtest.Upstream(t, respondsWith(400)), file))
	b := openPage(t, w.gateway)
	for range 100 {
		w.post("/", fmt.Sprintf(`{"pad":%q}`, strings.Repeat("x", 2000)))
	}
	eventually(t, "the count of those that are not in the file", func() bool {
		letters, _ := os.ReadFile(file)
		written := strings.Count(string(letters), "\n")
		return written > 0 && strings.Contains(b.text(".replay"), fmt.Sprintf("100 dropped since the start. %d of them are lost", 100-written))
	})
	b.expectText(".replay", "of dead letters wait in "+file)
	b.expectText(".incidents", "dropped: refusedthe sink answered 400")
	w.expectStatus("of them are lost", "gw replay "+file+" --into ")
	b.checkLooks()

	// The keyboard alone copies the command, and pastes it into the filter.
	command := b.text(".replay .command")
	b.eval("filter.focus()")
	for presses := 0; b.eval("document.activeElement.matches('.copy')") != "true"; presses++ {
		if presses == 10 {
			t.Fatal("Tab does not reach the button")
		}
		b.press("\t")
	}
	b.awaitRefreshes(2)
	b.press("\r")
	b.eval("filter.focus()")
	b.paste()
	b.expect("filter.value", command)
}

// lastRelease is the commit of the newest release.
const lastRelease = "a8014d0"

// buildLastRelease builds it from the repository's history, unless GW_LAST_RELEASE names its binary.
func buildLastRelease(t *testing.T) string {
	t.Helper()
	if binary := os.Getenv("GW_LAST_RELEASE"); binary != "" {
		return binary
	}
	dir := t.TempDir()
	for _, cmd := range []*exec.Cmd{
		exec.Command(program(t, "git", "git"), "-C", "../..", "archive", "-o", filepath.Join(dir, "source.tar"), lastRelease),
		exec.Command("tar", "-C", dir, "-xf", filepath.Join(dir, "source.tar")),
		exec.Command("go", "build", "-C", dir, "-pgo=off", "-trimpath", "-o", "gw", "./cmd/gw"),
	} {
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
	}
	return filepath.Join(dir, "gw")
}

func TestPageStaysTrueThroughAnUpgradeFromTheLastRelease(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "gw")
	gwtest.Must(t, os.Symlink(buildLastRelease(t), binary))
	app, arrived, release := holds(t)
	var mended atomic.Bool
	var taken sink
	w := startUpgradable(t, binary, fmt.Sprintf(`
shutdown: {timeout: %v}
pools: {app: {endpoints: [%q]}, sink: {endpoints: [%q]}}
routes: [{name: app, pool: app}, {name: events, path: /events, pool: sink, signal: {}}]
`, patience-time.Second, app, gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		taken.ServeHTTP(w, r)
	})))
	w.post("/events", signalsOf(57, "{}"))
	old := openPage(t, w.gateway)
	old.await(".tiles", "57 pending")
	old.eval(`(window.seen = new Set(), new MutationObserver(() => {
		seen.add(document.querySelector('#summary .pill').textContent === 'UP' ? 'UP' : document.querySelector('.tile:last-child .note').textContent);
	}).observe(document.body, {subtree: true, childList: true, characterData: true}))`)

	// A command in flight keeps the old process draining.
	held := make(chan int, 1)
	go func() { held <- w.post("/", "{}") }()
	eventually(t, "the command", func() bool { return arrived.Load() == 1 })
	gwtest.Must(t, os.Remove(binary))
	gwtest.Must(t, os.Symlink(gwBinary, binary))
	w.signal(syscall.SIGUSR2)
	const paused = "delivery is paused until the former process has drained, with 57 waiting"
	old.await(".problems li", paused)
	old.awaitRefreshes(2)
	old.expect("[...seen]", "57 pending")
	t.Run("old page", func(t *testing.T) { tab{t, old.ctx}.checkLooks() })

	b := old
	b.visit("http://" + w.admin + "/")
	b.await(".queues tbody", "paused until the former process has drained")
	w.expectStatus(paused)
	b.checkLooks()

	mended.Store(true)
	release()
	if code := <-held; code != http.StatusOK {
		t.Errorf("the command got %d", code)
	}
	b.await(".tiles", "0 pending")
	if got := len(taken.sorted()); got != 57 {
		t.Errorf("the sink got %d signals, want 57", got)
	}
}
