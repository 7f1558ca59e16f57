package interop

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

var kills = flag.Int("kills", 10, "how often TestKillsLoseNoAcknowledgedSignal kills gw; its full size is 200")

const damageReport = "signals lost to damage"

// numberedSignals sends signals with rising numbers, and is their sink too.
type numberedSignals struct {
	t    *testing.T
	next atomic.Int64
	away atomic.Bool // the sink responds 503, so that a backlog grows
	// With badRows, some signals get 400, and others 500 until the sink is mended.
	badRows  bool
	mended   atomic.Bool
	unstored atomic.Int64 // requests that got 503 for a full disk

	mu           sync.Mutex
	acknowledged []int64
	arrived      map[int64]int
}

// padding gives signals many sizes, and shows damage.
func padding(n int64) string { return strings.Repeat(string(rune('a'+n%26)), int(n%300)) }

func (s *numberedSignals) isRefused(n int64) bool { return s.badRows && n%1009 == 0 }

func (s *numberedSignals) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || s.away.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	var batch []struct {
		N       int64
		Padding string
	}
	if err := json.Unmarshal(body, &batch); err != nil {
		s.t.Errorf("a damaged batch: %v", err)
	}
	for _, signal := range batch {
		switch {
		case s.isRefused(signal.N):
			w.WriteHeader(http.StatusBadRequest)
			return
		case s.badRows && signal.N%997 == 1 && !s.mended.Load():
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, signal := range batch {
		if signal.Padding != padding(signal.N) {
			s.t.Errorf("signal %d is damaged", signal.N)
		}
		s.arrived[signal.N]++
	}
}

// send goes on until gw is gone.
func (s *numberedSignals) send(client *http.Client, url string, perRequest int64) {
	for {
		end := s.next.Add(perRequest)
		var body strings.Builder
		for n := end - perRequest; n < end; n++ {
			fmt.Fprintf(&body, "{\"n\":%d,\"padding\":%q}\n", n, padding(n))
		}
		got, err := call(client, http.MethodPost, url, nil, strings.NewReader(body.String()))
		if err != nil {
			return
		}
		if got.Status == http.StatusServiceUnavailable && s.badRows {
			s.unstored.Add(1)
			time.Sleep(5 * time.Millisecond)
			continue
		}
		if got.Status != http.StatusAccepted {
			s.t.Errorf("gw responded with %d %s", got.Status, got.Body)
			return
		}
		s.mu.Lock()
		for n := end - perRequest; n < end; n++ {
			s.acknowledged = append(s.acknowledged, n)
		}
		s.mu.Unlock()
	}
}

// smallDisk returns a folder on a file system of this size, which outlasts the gateways that use it.
func smallDisk(t *testing.T, size string) string {
	dir := t.TempDir()
	script := `mount -t tmpfs -o size="$1" tmpfs "$0" && echo mounted && exec sleep 3600`
	cmd := exec.Command(program(t, "unshare", "util-linux"), "-Urm", "sh", "-c", script, dir, size)
	start(t, cmd).await(t, "(mounted)")
	return fmt.Sprintf("/proc/%d/root%s", cmd.Process.Pid, dir)
}

func TestKillsLoseNoAcknowledgedSignal(t *testing.T) {
	t.Run("a sound sink and disk", func(t *testing.T) { killUnderLoad(t, t.TempDir(), false) })
	t.Run("bad rows and a small disk", func(t *testing.T) { killUnderLoad(t, smallDisk(t, "2m"), true) })
}

func killUnderLoad(t *testing.T, disk string, badRows bool) {
	s := &numberedSignals{t: t, arrived: map[int64]int{}, badRows: badRows}
	config := gwtest.File(t, "gw.yaml", fmt.Sprintf(`
state_dir: %s/gw.state
listeners: {public: {address: "127.0.0.1:0"}}
admin: {address: "127.0.0.1:0"}
pools: {sink: {endpoints: [%q]}}
routes: [{name: events, pool: sink, signal: {format: array}}]`, disk, gwtest.Upstream(t, s.ServeHTTP)))
	client, random := newClient(newTransport(t, http1)), rand.New(rand.NewPCG(1, 2))
	damageReports := 0 // a kill damages nothing, so each is false
	for range *kills {
		s.away.Store(random.IntN(4) == 0)
		if random.IntN(5) == 0 { // once more, while it reads what the last one left
			starting := start(t, exec.Command(gwBinary, "run", "-c", config))
			time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
			starting.end(syscall.SIGKILL)
		}
		g := &gateway{process: start(t, exec.Command(gwBinary, "run", "-c", config))}
		url := "http://" + g.listener(t, "public")
		var senders sync.WaitGroup
		for _, perRequest := range []int64{1, 1, 1, 1, 2, 5, 10, 40} {
			senders.Go(func() { s.send(client, url, perRequest) })
		}
		time.Sleep(time.Duration(random.Int64N(int64(600 * time.Millisecond))))
		g.end(syscall.SIGKILL)
		senders.Wait()
		damageReports += strings.Count(g.output(t), damageReport)
	}

	s.away.Store(false)
	s.mended.Store(true)
	g := launch(t, "run", "-c", config)
	eventually(t, "the backlog to be delivered", func() bool { return g.pendingSignals(t) == 0 })
	damageReports += strings.Count(g.output(t), damageReport)
	s.mu.Lock()
	defer s.mu.Unlock()
	dead := map[int64]bool{}
	for _, letter := range deadLetters(t, disk+"/gw.yaml", "events") {
		var signal struct{ N int64 }
		gwtest.Must(t, json.Unmarshal([]byte(letter.Signal), &signal))
		dead[signal.N] = true
		if !s.isRefused(signal.N) {
			t.Errorf("signal %d is a dead letter", signal.N)
		}
	}
	lost, repeats := 0, 0
	for _, n := range s.acknowledged {
		if s.arrived[n] == 0 && !dead[n] {
			lost++
		}
	}
	for _, times := range s.arrived {
		repeats += times - 1
	}
	t.Logf("%d kills under load: %d signals acknowledged, %d lost, %d repeats, %d dead letters, %d requests refused for a full disk",
		*kills, len(s.acknowledged), lost, repeats, len(dead), s.unstored.Load())
	if lost > 0 || len(s.acknowledged) == 0 {
		t.Error("want some acknowledged, and none lost")
	}
	if damageReports > 0 {
		t.Errorf("gw logged %q %d times", damageReport, damageReports)
	}
}
