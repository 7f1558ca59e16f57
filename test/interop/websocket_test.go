package interop

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/gw/gw/internal/gwtest"
)

const (
	goodbye     = "goodbye"
	goodbyeCode = websocket.StatusCode(4001)
)

// echoSocket speaks first, then echoes messages until it is told goodbye.
func echoSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols: []string{"chat"}, CompressionMode: websocket.CompressionContextTakeover,
	})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	kind, message := websocket.MessageText, []byte("welcome")
	for conn.Write(r.Context(), kind, message) == nil {
		if kind, message, err = conn.Read(r.Context()); err != nil {
			return
		}
		if string(message) == goodbye {
			_ = conn.Close(goodbyeCode, "as asked") // the client checks that it arrives
		}
	}
}

func TestWebSocket(t *testing.T) {
	g := inFrontOf(t, gwtest.Upstream(t, echoSocket))
	for _, w := range []way{http1, http1TLS} {
		for name, mode := range map[string]websocket.CompressionMode{
			"as is": websocket.CompressionDisabled, "deflated": websocket.CompressionContextTakeover,
		} {
			t.Run(w.name+"/"+name, func(t *testing.T) {
				client, base := g.client(t, w)
				// The server refuses an Origin that differs from the Host it sees.
				converse(t, base+"/chat", &websocket.DialOptions{HTTPClient: client, CompressionMode: mode, HTTPHeader: http.Header{"Origin": {base}}})
			})
		}
	}
}

// converse goes through a whole conversation with echoSocket.
func converse(t *testing.T, url string, opts *websocket.DialOptions) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	opts.Subprotocols = []string{"other", "chat"}
	conn, response, err := websocket.Dial(ctx, url, opts) //nolint:bodyclose // the connection owns it
	gwtest.Must(t, err)
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	deflated := strings.Contains(response.Header.Get("Sec-WebSocket-Extensions"), "permessage-deflate")
	if conn.Subprotocol() != "chat" || deflated != (opts.CompressionMode != websocket.CompressionDisabled) {
		t.Errorf("the handshake agreed on %v", response.Header)
	}
	expect := func(kind websocket.MessageType, want []byte) {
		t.Helper()
		gotKind, got, err := conn.Read(ctx)
		gwtest.Must(t, err)
		if gotKind != kind || !bytes.Equal(got, want) {
			t.Fatalf("got a %v of %d bytes, which is not the %v of %d", gotKind, len(got), kind, len(want))
		}
	}
	expect(websocket.MessageText, []byte("welcome"))
	gwtest.Must(t, conn.Write(ctx, websocket.MessageText, []byte("grüß dich")))
	expect(websocket.MessageText, []byte("grüß dich"))
	// Around each size at which a frame's length is written differently (RFC 6455, section 5.2).
	for _, size := range []int{0, 1, 125, 126, 65535, 65536, 4 << 20} {
		gwtest.Must(t, conn.Write(ctx, websocket.MessageBinary, gwtest.Noise(size)))
		expect(websocket.MessageBinary, gwtest.Noise(size))
	}

	closed := make(chan error, 1)
	go func() { // a pong arrives only while something reads
		_, _, err := conn.Read(ctx)
		closed <- err
	}()
	gwtest.Must(t, conn.Ping(ctx))
	gwtest.Must(t, conn.Write(ctx, websocket.MessageText, []byte(goodbye)))
	err = <-closed
	if got, _ := errors.AsType[websocket.CloseError](err); got.Code != goodbyeCode || got.Reason != "as asked" {
		t.Errorf("the conversation ended with %v, want the server's close frame", err)
	}
}
