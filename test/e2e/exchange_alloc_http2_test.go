//go:build !race

package e2e_test

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/internal/proto/h2"
)

// frugalHTTP2Client sends the same request again and again, and allocates nothing.
type frugalHTTP2Client struct {
	conn         net.Conn
	first, later []byte // field blocks: the one that fills the table, and the one that uses it
	body         []byte
	id           uint32
	out, in      []byte
}

func newFrugalHTTP2Client(conn net.Conn, body string, pairs ...string) *frugalHTTP2Client {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	encode := func() []byte {
		block.Reset()
		for i := 0; i < len(pairs); i += 2 {
			_ = encoder.WriteField(hpack.HeaderField{Name: pairs[i], Value: pairs[i+1], Sensitive: pairs[i] == ":path"})
		}
		return bytes.Clone(block.Bytes())
	}
	c := &frugalHTTP2Client{conn: conn, first: encode(), later: encode(), body: []byte(body), id: 1, in: make([]byte, 16<<10)}
	c.out = h2.AppendFrame([]byte(http2.ClientPreface), h2.FrameSettings, 0, 0, nil)
	c.out = h2.AppendWords(c.out, h2.FrameWindowUpdate, 0, 1<<30)
	return c
}

// ask sends n requests in one write, and waits for n responses of 200.
func (c *frugalHTTP2Client) ask(n int) error {
	for range n {
		if len(c.body) == 0 {
			c.out = h2.AppendBlock(c.out, h2.FlagEndStream, c.id, c.first)
		} else {
			c.out = h2.AppendFrame(h2.AppendBlock(c.out, 0, c.id, c.first), h2.FrameData, h2.FlagEndStream, c.id, c.body)
		}
		c.id, c.first = c.id+2, c.later
	}
	_, err := c.conn.Write(c.out)
	for c.out = c.out[:0]; n > 0 && err == nil; {
		if _, err = io.ReadFull(c.conn, c.in[:h2.FrameHeaderLen]); err != nil {
			break
		}
		size, kind, flags := binary.BigEndian.Uint32(c.in)>>8, c.in[3], c.in[4]
		_, err = io.ReadFull(c.conn, c.in[:size])
		if kind == h2.FrameReset || kind == h2.FrameHeaders && c.in[0] != 0x88 {
			return fmt.Errorf("got frame %d: %q", kind, c.in[:size])
		}
		if kind <= h2.FrameHeaders && flags&h2.FlagEndStream != 0 {
			n--
		}
	}
	return err
}

func TestHTTP2AllocatesNothing(t *testing.T) {
	ca := gwtest.NewAuthority(t)
	cert := ca.Issue(t, "127.0.0.1")
	for name, tc := range map[string]struct {
		secure       bool
		method, body string
	}{
		"plain POST": {false, "POST", `{"n":1}`}, "POST over TLS": {true, "POST", `{"n":1}`},
		"plain GET": {false, "GET", ""}, "GET over TLS": {true, "GET", ""},
	} {
		t.Run(name, func(t *testing.T) {
			// frugalUpstream needs a body to respond, so gw itself responds to a GET.
			up, _ := frugalUpstream(t)
			config := fmt.Sprintf("pools: {app: {endpoints: [%q]}}\nroutes: [{methods: [POST], pool: app}, {respond: {status: 200, body: ok}}]\n", up)
			if tc.secure {
				config += fmt.Sprintf("listeners: {main: {address: '127.0.0.1:0', tls: {cert: %q, key: %q}}}", cert.CertFile, cert.KeyFile)
			}
			conn, err := net.Dial("tcp", gwtest.Start(t, config).Address())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(3 * gwtest.Timeout))
			if tc.secure {
				conn = tls.Client(conn, &tls.Config{RootCAs: ca.Pool, ServerName: "127.0.0.1", NextProtos: []string{"h2"}})
			}
			c := newFrugalHTTP2Client(conn, tc.body, ":method", tc.method, ":scheme", "https", ":authority", "gw.test", ":path", "/orders/17?full",
				"content-length", fmt.Sprint(len(tc.body)), "user-agent", "a browser", "cookie", "a=1", "cookie", "session=0123456789abcdef")
			ask := func() {
				if err := c.ask(10); err != nil {
					t.Fatal(err)
				}
			}
			for range 50 {
				ask()
			}
			allowed := 0.0
			if tc.secure {
				allowed = 2 // crypto/tls allocates for each read of the socket, in gw and in the client
			}
			// The result is rounded down, so it is taken over runs of ten requests.
			if n := testing.AllocsPerRun(100, ask); n > allowed {
				t.Errorf("%v allocations in ten requests", n)
			}
		})
	}
}
