package interop

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/gw/gw/internal/gwtest"
)

// watched is a gw on fixed ports, whose config a test can change.
type watched struct {
	*gateway
	t      *testing.T
	file   string
	client *http.Client
}

func startWatched(t *testing.T, config string) *watched {
	t.Helper()
	return startWatchedBinary(t, gwBinary, config)
}

func startWatchedBinary(t *testing.T, binary, config string, args ...string) *watched {
	t.Helper()
	w := &watched{t: t, file: filepath.Join(t.TempDir(), "gw.yaml"), client: newClient(newTransport(t, http1))}
	w.gateway = &gateway{plain: gwtest.FreeAddress(t), admin: gwtest.FreeAddress(t), cert: newCertificate(t)}
	w.write(config)
	w.process = start(t, exec.Command(binary, append([]string{"run", "-c", w.file}, args...)...))
	w.awaitPort(t, w.admin)
	return w
}

// startUpgradable also ends the process of an upgrade, which is no child of the test.
func startUpgradable(t *testing.T, binary, config string) *watched {
	t.Helper()
	pidFile := filepath.Join(t.TempDir(), "pid")
	w := startWatchedBinary(t, binary, config, "--pid-file", pidFile)
	t.Cleanup(func() {
		text, _ := os.ReadFile(pidFile)
		if pid, _ := strconv.Atoi(strings.TrimSpace(string(text))); pid > 0 && pid != w.cmd.Process.Pid {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	return w
}

// expectStatus checks what gw status prints.
func (w *watched) expectStatus(parts ...string) {
	w.t.Helper()
	got := runIn(w.t, w.t.TempDir(), nil, gwBinary, "status", "--admin", w.admin)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			w.t.Errorf("no %q in:\n%s", part, got)
		}
	}
}

func (b tab) press(keys string) {
	b.t.Helper()
	gwtest.Must(b.t, chromedp.Do(b.ctx, chromedp.KeyEvent(keys)))
}

func (w *watched) write(config string) {
	head := fmt.Sprintf("listeners: {plain: {address: %q}}\nadmin: {address: %q}\n", w.plain, w.admin)
	gwtest.Must(w.t, os.WriteFile(w.file, []byte(head+config), 0o600))
}

func (w *watched) signal(s syscall.Signal) { gwtest.Must(w.t, w.cmd.Process.Signal(s)) }

// post returns the status, or 0 if there was no whole response.
func (w *watched) post(path, body string) int {
	got, err := call(w.client, http.MethodPost, "http://"+w.plain+path, typed("application/json"), strings.NewReader(body))
	if err != nil {
		return 0
	}
	return got.Status
}

// keepPosting posts every few milliseconds, until the test's end.
func (w *watched) keepPosting(path string) {
	done := make(chan struct{})
	var posting sync.WaitGroup
	posting.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
				w.post(path, "{}")
			}
		}
	})
	w.t.Cleanup(func() {
		close(done)
		posting.Wait()
	})
}

func openPage(t *testing.T, g *gateway) tab {
	t.Helper()
	b := openTab(t, g)
	b.visit("http://" + g.admin + "/")
	b.await(".tile", "Requests/s")
	return b
}

// text returns that of the first element that matches selector.
func (b tab) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf("document.querySelector(%q)?.textContent ?? ''", selector))
}

func (b tab) expectText(selector string, parts ...string) {
	b.t.Helper()
	got := b.text(selector)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			b.t.Errorf("%s says %q, want %q in it", selector, got, part)
		}
	}
}

func (b tab) filter(words string) {
	b.t.Helper()
	b.eval(fmt.Sprintf("(filter.value = %q, filter.dispatchEvent(new Event('input')))", words))
}

// awaitRefreshes waits until the page has drawn n more reports.
func (b tab) awaitRefreshes(n int) {
	b.t.Helper()
	b.eval("performance.clearResourceTimings()")
	eventually(b.t, "refreshes", func() bool {
		return b.eval(fmt.Sprintf("performance.getEntriesByType('resource').length > %d", n)) == "true"
	})
}

// layoutFaults lists what sticks out of its cell or the window, and pills with less contrast than WCAG's 4.5.
const layoutFaults = `(() => {
	const faults = [];
	if (document.documentElement.scrollWidth > innerWidth) faults.push('the page scrolls sideways');
	if (/NaN/.test(document.body.innerHTML) || /undefined|null/.test(document.body.innerText)) faults.push('a missing value');
	for (const cell of document.querySelectorAll('tbody :is(td, th)')) {
		if (cell.scrollWidth > cell.clientWidth + 1) faults.push('sticks out: ' + cell.textContent);
	}
	const pen = new OffscreenCanvas(1, 1).getContext('2d');
	const luminance = (...layers) => {
		for (pen.fillStyle of layers) pen.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(c => c / 255).map(c => c <= .04045 ? c / 12.92 : ((c + .055) / 1.055) ** 2.4);
		return .2126 * r + .7152 * g + .0722 * b + .05;
	};
	for (const pill of document.querySelectorAll('.pill')) {
		const style = getComputedStyle(pill), below = getComputedStyle(pill.closest('.card, body')).backgroundColor;
		const ratio = luminance(style.color) / luminance(below, style.backgroundColor);
		if (Math.max(ratio, 1 / ratio) < 4.5) faults.push('low contrast: ' + pill.textContent);
	}
	return faults;
})()`

// checkLooks checks the page wide and narrow, light and dark. It saves
// screenshots in the folder that GW_SCREENSHOTS names, if any.
func (b tab) checkLooks() {
	b.t.Helper()
	for _, width := range []int64{320, 1280} {
		for _, scheme := range []string{"dark", "light"} {
			gwtest.Must(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 800)))
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			gwtest.Must(b.t, err)
			if faults := b.eval(layoutFaults); faults != "" {
				b.t.Errorf("at %d px, %s: %s", width, scheme, faults)
			}
			if dir := os.Getenv("GW_SCREENSHOTS"); dir != "" {
				image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				gwtest.Must(b.t, err)
				gwtest.Must(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", strings.ReplaceAll(b.t.Name(), "/", "-"), width, scheme)), image, 0o644))
			}
		}
	}
}

// overfillConnections opens one more than gw's limit, and waits for a refusal.
func (w *watched) overfillConnections(limit int) {
	for range limit + 1 {
		conn, err := net.Dial("tcp", w.plain)
		gwtest.Must(w.t, err)
		defer conn.Close()
	}
	w.until(w.t, "a refused connection", func() bool {
		return !strings.Contains(get(w.t, "http://"+w.admin+"/metrics"), "\ngw_connections_refused_total 0\n")
	})
}

func (b tab) paste() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Commands: []string{"paste"}})
	gwtest.Must(b.t, err)
}
