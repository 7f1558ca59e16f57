package e2e_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// hugeFileSize is more than two sockets' buffers hold.
const hugeFileSize = 256 << 20

// beginHugeFile reads the head of a file's response, and leaves the body unread.
func beginHugeFile(t *testing.T, bodyTimeout string) (g *gwtest.Gateway, c *gwtest.RawConn, file string) {
	dir := site(t, map[string]string{"huge.bin": ""})
	file = filepath.Join(dir, "huge.bin")
	gwtest.Must(t, os.Truncate(file, hugeFileSize))
	g, _ = gwtest.Startf(t, "listeners: {main: {address: '127.0.0.1:0', body_timeout: %s}}\nroutes: [{files: {dir: %q}}]", bodyTimeout, dir)
	c = gwtest.Dial(t, g.Address()).Send("GET /huge.bin HTTP/1.1\r\nHost: a\r\n\r\n")
	gwtest.Contains(t, c.ReadHead(), "200 OK", "Content-Length: 268435456")
	return g, c, file
}

func TestFileThatShrinksIsCut(t *testing.T) {
	t.Parallel()
	g, c, file := beginHugeFile(t, "1m")
	gwtest.Must(t, os.Truncate(file, hugeFileSize/4))
	if n, _ := io.Copy(io.Discard, c.In); n > hugeFileSize/4 {
		t.Errorf("got %d bytes of a file that has fewer", n)
	}
	g.AwaitMetric(1, "gw_request_outcomes_total", `outcome="cut"`)
}

func TestClientThatStopsReadingAFileIsClosed(t *testing.T) {
	t.Parallel()
	g, c, _ := beginHugeFile(t, "100ms")
	g.AwaitMetric(1, "gw_requests_total")
	if n, _ := io.Copy(io.Discard, c.In); n >= hugeFileSize {
		t.Errorf("got all %d bytes after body_timeout", n)
	}
}
