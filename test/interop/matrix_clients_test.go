package interop

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

var http10, http10TLS = way{name: "http1.0"}, way{name: "http1.0 over TLS", secure: true}

// version is as the clients in testdata print it.
func (w way) version() string {
	switch {
	case w.two:
		return "2"
	case w == http10 || w == http10TLS:
		return "1.0"
	}
	return "1.1"
}

func (g *gateway) url(w way) string {
	if w.secure {
		return "https://" + g.secure
	}
	return "http://" + g.plain
}

// sender has a client send messages to g, and returns its responses.
type sender func(t *testing.T, g *gateway, w way, messages []message) []response

// testClient tries each way on a gateway of its own. gw's Via shows which
// version the client really spoke.
func testClient(t *testing.T, messages []message, send sender, ways ...way) {
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			config, s := matrixPools(t, func(response http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodPost {
					fmt.Fprint(response, "<!doctype html><title>page</title>") // a browser starts here
					return
				}
				if via := r.Header.Get("Via"); !strings.HasPrefix(via, w.version()+" gw") {
					t.Errorf("%s came with Via %q, want version %s", r.URL.Path, via, w.version())
				}
				if streamed := r.URL.Path == "/"+streamedCommand.name; streamed != (r.ContentLength < 0) {
					t.Errorf("%s came with length %d", r.URL.Path, r.ContentLength)
				}
				echoCommand(response, r)
			})
			checkResponses(t, messages, send(t, startGateway(t, config), w, messages))
			s.checkSignal(t)
		})
	}
}

// throughFiles runs a program in a directory that has a file for each message.
// The program prints a status for each, and writes the response to NAME.response.
func throughFiles(t *testing.T, messages []message, run func(dir string) string) []response {
	t.Helper()
	dir := t.TempDir()
	for _, m := range messages {
		gwtest.Must(t, os.WriteFile(filepath.Join(dir, m.name), m.body, 0o600))
	}
	statuses := strings.Fields(run(dir))
	if len(statuses) != len(messages) {
		t.Fatalf("the client printed %q for %d messages", statuses, len(messages))
	}
	var responses []response
	for i, m := range messages {
		status, err := strconv.Atoi(statuses[i])
		gwtest.Must(t, err)
		body, err := os.ReadFile(filepath.Join(dir, m.name+".response"))
		gwtest.Must(t, err)
		responses = append(responses, response{Status: status, Body: string(body)})
	}
	return responses
}

// scripted sends with a client in testdata. Its last arguments are the messages' names.
func scripted(name string, args ...string) sender {
	return func(t *testing.T, g *gateway, w way, messages []message) []response {
		env := []string{
			"BASE=" + g.url(w), "QUERY=" + matrixQuery, "NOTE=" + matrixNote, "VERSION=" + w.version(),
			"CA=" + g.cert.certFile, "NODE_EXTRA_CA_CERTS=" + g.cert.certFile,
		}
		all := append([]string{}, args...)
		for _, m := range messages {
			all = append(all, m.name)
		}
		return throughFiles(t, messages, func(dir string) string { return runIn(t, dir, env, name, all...) })
	}
}

func goClient(t *testing.T, g *gateway, w way, messages []message) []response {
	client, base := g.client(t, w)
	return sendWithGo(t, client, base, messages)
}

func TestMatrixClientGo(t *testing.T) {
	testClient(t, allMessages, goClient, http1, http1TLS, h2c, h2)
}

func TestMatrixClientNode(t *testing.T) {
	node, client := program(t, "node", "nodejs"), testdata(t, "client.mjs")
	t.Run("fetch", func(t *testing.T) { testClient(t, allMessages, scripted(node, client, "fetch"), http1, http1TLS) })
	t.Run("http2", func(t *testing.T) { testClient(t, allMessages, scripted(node, client, "http2"), h2c, h2) })
}

func TestMatrixClientPython(t *testing.T) {
	client := testdata(t, "client.py")
	t.Run("urllib", func(t *testing.T) {
		testClient(t, allMessages, scripted(python(t, "ssl", "python3"), client, "urllib"), http1, http1TLS)
	})
	t.Run("requests", func(t *testing.T) {
		testClient(t, allMessages, scripted(python(t, "requests", "python3-requests"), client, "requests"), http1, http1TLS)
	})
	t.Run("httpx", func(t *testing.T) {
		interpreter := python(t, "httpx, h2", "python3-httpx python3-h2")
		testClient(t, allMessages, scripted(interpreter, client, "httpx"), http1, http1TLS, h2c, h2)
	})
}

func TestMatrixClientJava(t *testing.T) {
	java, javac, classes := program(t, "java", "default-jdk-headless"), program(t, "javac", "default-jdk-headless"), t.TempDir()
	runIn(t, classes, nil, javac, "-d", ".", testdata(t, "Client.java"))
	t.Run("HTTP_1_1", func(t *testing.T) {
		testClient(t, allMessages, scripted(java, "-cp", classes, "Client", "HTTP_1_1"), http1, http1TLS)
	})
	// This is the default. Without TLS it offers an upgrade to h2c, which gw ignores.
	t.Run("HTTP_2", func(t *testing.T) {
		testClient(t, allMessages, scripted(java, "-cp", classes, "Client", "HTTP_2"), http1, h2)
	})
}

func curlClient(t *testing.T, versionFlag string) sender {
	curl := program(t, "curl", "curl")
	return func(t *testing.T, g *gateway, w way, messages []message) []response {
		return throughFiles(t, messages, func(dir string) (statuses string) {
			// One run each: curl 7.88 fails to reuse a connection made by prior knowledge.
			for _, m := range messages {
				args := []string{
					versionFlag, "--silent", "--show-error", "--cacert", g.cert.certFile, "--header", "X-Note: " + matrixNote,
					"--data-binary", "@" + m.name, "--output", m.name + ".response", "--write-out", "%{http_code} ",
				}
				if m.name == streamedCommand.name {
					args = append(args, "--header", "Transfer-Encoding: chunked")
				}
				statuses += runIn(t, dir, nil, curl, append(args, g.url(w)+"/"+m.name+matrixQuery)...)
			}
			return statuses
		})
	}
}

func TestMatrixClientCurl(t *testing.T) {
	testClient(t, messagesWithLength, curlClient(t, "--http1.0"), http10, http10TLS)
	testClient(t, allMessages, curlClient(t, "--http1.1"), http1, http1TLS)
	testClient(t, allMessages, curlClient(t, "--http2-prior-knowledge"), h2c)
	testClient(t, allMessages, curlClient(t, "--http2"), h2)
	t.Run("offering h2c", func(t *testing.T) { testClient(t, allMessages, curlClient(t, "--http2"), http1) })
}

// browserFetch is a script whose value is a status, a space, and the response in base64.
const browserFetch = `(async (url, note, encoded, streamed) => {
	const blob = await (await fetch('data:;base64,' + encoded)).blob();
	const response = await fetch(url, {method: 'POST', headers: {'X-Note': note}, body: streamed ? blob.stream() : blob, duplex: 'half'});
	const bytes = new Uint8Array(await response.arrayBuffer());
	return response.status + ' ' + btoa(Array.from(bytes, b => String.fromCharCode(b)).join(''));
})(%q, %q, %q, %t)`

func TestMatrixClientChromium(t *testing.T) {
	send := func(t *testing.T, g *gateway, w way, messages []message) (responses []response) {
		var flags []string
		if !w.two {
			flags = append(flags, "disable-http2")
		}
		b := openTab(t, g, flags...)
		b.visit(g.url(w))
		for _, m := range messages {
			body := base64.StdEncoding.EncodeToString(m.body)
			result := b.eval(fmt.Sprintf(browserFetch, "/"+m.name+matrixQuery, matrixNote, body, m.name == streamedCommand.name))
			code, encoded, _ := strings.Cut(result, " ")
			status, err := strconv.Atoi(code)
			gwtest.Must(t, err)
			decoded, err := base64.StdEncoding.DecodeString(encoded)
			gwtest.Must(t, err)
			responses = append(responses, response{Status: status, Body: string(decoded)})
		}
		return responses
	}
	// Chromium streams an upload over HTTP/2 only.
	testClient(t, messagesWithLength, send, http1, http1TLS)
	testClient(t, allMessages, send, h2)
}
