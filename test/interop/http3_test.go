package interop

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gw/gw/internal/gwtest"
)

func http3Site(scripts int) http.Handler {
	site := http.NewServeMux()
	site.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><link rel=icon href=data:,><script>let sum = 0</script>")
		for n := range scripts {
			fmt.Fprintf(w, `<script src="/add/%d"></script>`, n+1)
		}
		fmt.Fprint(w, `<form><input type=file name=file></form>`)
	})
	site.HandleFunc("/add/{n}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprintf(w, "%s sum += %s", strings.Repeat(" ", 100_000), r.PathValue("n"))
	})
	site.HandleFunc("POST /upload", func(w http.ResponseWriter, r *http.Request) {
		sum := sha256.New()
		if file, _, err := r.FormFile("file"); err == nil {
			_, _ = io.Copy(sum, file) // the page sees a wrong sum
		}
		fmt.Fprintf(w, "%x by HTTP/%s", sum.Sum(nil), r.Header.Get("Via")[:1])
	})
	site.HandleFunc("/via", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the page sees a short echo
		fmt.Fprintf(w, "%s%s", r.Header.Get("Via")[:1], body)
	})
	site.HandleFunc("/early", says("unread"))
	site.HandleFunc("/chat", echoSocket)
	return site
}

// visitOverHTTP3 starts gw and a browser, which has learnt of HTTP/3 from Alt-Svc. The
// gateway's process is not launch's, since an upgrade replaces it.
func visitOverHTTP3(t *testing.T, scripts int) (g *gateway, b tab, pidFile string) {
	g = &gateway{cert: newCertificate(t), secure: gwtest.FreeAddress(t), admin: gwtest.FreeAddress(t)}
	config := gwtest.File(t, "gw.yaml", fmt.Sprintf(`
listeners: {secure: {address: %q, tls: {cert: %q, key: %q, http3: true}}}
admin: {address: %q}
pools: {app: {endpoints: [%q]}}
routes:
  - {path: /small, pool: app, max_request_bytes: 1KiB}
  - {pool: app}
`, g.secure, g.cert.certFile, g.cert.keyFile, g.admin, gwtest.Upstream(t, http3Site(scripts).ServeHTTP)))
	pidFile = filepath.Join(t.TempDir(), "pid")
	g.process = start(t, exec.Command(gwBinary, "run", "-c", config, "--pid-file", pidFile))
	g.listener(t, "secure")
	// Chromium takes a private certificate over QUIC only from a host that this flag names. The other port forces nothing.
	b = openTab(t, g, "disable-quic=false", "enable-quic", "origin-to-force-quic-on=127.0.0.1:1")
	b.visit("https://" + g.secure + "/via")
	eventually(t, "the browser to change to HTTP/3", func() bool { return b.eval(`fetch('/via').then(r => r.text())`) == "3" })
	b.visit("https://" + g.secure)
	return g, b, pidFile
}

func TestChromiumLoadsAPageAndUploadsAFileOverHTTP3(t *testing.T) {
	const scripts = 50
	g, b, _ := visitOverHTTP3(t, scripts)
	b.expect("sum", fmt.Sprint(scripts*(scripts+1)/2))
	b.expect(`performance.getEntries().filter(e => e.nextHopProtocol === 'h3').length`, fmt.Sprint(1+scripts))

	content := gwtest.Noise(20 << 20)
	gwtest.Must(t, chromedp.Do(b.ctx, chromedp.SetUploadFiles("input", []string{gwtest.File(t, "upload.bin", string(content))})))
	const upload = `fetch(%q, {method: 'POST', body: new FormData(document.forms[0])})`
	b.expect(fmt.Sprintf(upload+`.then(r => r.text())`, "/upload"), fmt.Sprintf("%x by HTTP/3", sha256.Sum256(content)))
	for range 10 { // what Chromium makes of a refusal depends on where it finds the upload
		b.expect(fmt.Sprintf(upload+`.then(r => r.status)`, "/small"), "413")
	}
	b.expect(fmt.Sprintf(upload+`.then(r => r.text())`, "/early"), "unread")
	b.expect(`new Promise(done => {
		const socket = new WebSocket('/chat', 'chat');
		socket.onmessage = e => done(e.data);
		socket.onclose = e => done('closed with ' + e.code);
	})`, "welcome")

	b.visit("http://" + g.admin)
	b.await(".tile", "1 by HTTP/3")
	if !g.end(syscall.SIGTERM) {
		t.Error("gw did not exit 0 while the browser was connected")
	}
}

func TestChromiumLosesNoRequestOverHTTP3InAnUpgrade(t *testing.T) {
	g, b, pidFile := visitOverHTTP3(t, 0)
	b.eval(`(() => {
		Object.assign(window, {sent: 0, overHTTP3: 0, failures: [], going: true});
		window.senders = Array.from({length: 4}, async () => {
			while (going) {
				const body = String(sent++), text = await fetch('/via', {method: 'POST', body}).then(r => r.text(), String);
				if (text.slice(1) !== body) failures.push(text);
				if (text[0] === '3') overHTTP3++;
			}
		});
	})()`)
	awaitRequests := func() {
		b.eval("overHTTP3 = 0")
		eventually(t, "requests over HTTP/3", func() bool { return b.eval("overHTTP3 > 50") == "true" })
	}
	awaitRequests()
	gwtest.Must(t, g.cmd.Process.Signal(syscall.SIGUSR2))
	t.Cleanup(func() {
		text, _ := os.ReadFile(pidFile)
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && pid != g.cmd.Process.Pid {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	eventually(t, "the old process to end", func() bool { return strings.Contains(g.output(t), `"stopped"`) })
	awaitRequests()
	b.expect("(going = false, Promise.all(senders).then(() => failures))", "")
}
