//nolint:errcheck // a failed write of the test's client shows in what it reads next
package server

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/proto/wire"
)

func initialWindow(n uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: n}
}

func TestHTTP2ResponseFollowsItsWindow(t *testing.T) {
	c := dialHTTP2(t, http2Server(t, func(req *Request) { responseWith(req, 200, "abcdef") }), initialWindow(2))
	c.head(1, http2Post, true)
	c.want("1 head 200", "1 data ab")
	c.WriteSettings(initialWindow(1)) // which leaves it at -1
	c.WriteWindowUpdate(1, 2)
	c.want("1 data c")
	c.WriteSettings(initialWindow(2))
	c.want("1 data d")
}

func TestWindowThatNeverOpensEndsTheConnection(t *testing.T) {
	t.Parallel()
	s := http2Server(t, func(req *Request) { responseWith(req, 200, strings.Repeat("x", 1<<16)) },
		func(s *Settings) { s.BodyTimeout = 100 * time.Millisecond })
	for name, window := range map[string]uint32{"of the stream": 0, "of the connection": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			c := dialHTTP2(t, s, initialWindow(window))
			c.head(1, http2Post, true)
			c.want("1 head 200")
			got := c.next()
			for strings.HasPrefix(got, "1 data") {
				got = c.next()
			}
			if got != "1 reset CANCEL" {
				t.Fatalf("got %q", got)
			}
			c.want(firstGoAway, "ping")
			c.WritePing(true, [8]byte{})
			c.want("goaway 1 NO_ERROR", "EOF")
		})
	}
}

func TestHowHTTP2ResponsesEnd(t *testing.T) {
	begin := func(req *Request) {
		req.Client.Head(&wire.Response{Status: 200, Length: wire.Unknown}, time.Hour)
		req.Client.Write([]byte("a"), true)
	}
	for name, tc := range map[string]struct {
		handler func(*Request)
		want    []string
	}{
		"empty": {func(req *Request) { responseWith(req, 204, "") }, []string{"1 head 204."}},
		"trailers": {func(req *Request) {
			begin(req)
			req.Client.End(wire.Fields{wire.NewField("X-Sum", "7")})
		}, []string{"1 head 200", "1 data a", "1 head 7."}},
		"cut":   {begin, []string{"1 head 200", "1 data a", "1 reset INTERNAL_ERROR"}},
		"panic": {func(*Request) { panic("on purpose") }, []string{"1 reset INTERNAL_ERROR"}},
		"HTTP/1.1 required": {func(req *Request) {
			req.RequireHTTP1()
			responseWith(req, 505, "no")
		}, []string{"1 reset HTTP_1_1_REQUIRED"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := dialHTTP2(t, http2Server(t, tc.handler))
			c.head(1, http2Post, true)
			c.want(tc.want...)
			c.sync()
		})
	}
}

func TestEarlyYesEndsOnlyAfterTheUpload(t *testing.T) {
	for body, want := range map[string][]string{"": {"1 head 200"}, "ok": {"1 head 200", "1 data ok"}} {
		c := dialHTTP2(t, http2Server(t, func(req *Request) {
			responseWith(req, 200, body)
			if p, err := req.Upload.Next(req.Task); string(p) != "late" {
				t.Errorf("the upload gave %q, %v", p, err)
			}
		}))
		c.head(1, http2Post, false)
		c.want(want...)
		c.WriteData(1, true, []byte("late"))
		c.want("1 data .")
	}
}
