//nolint:errcheck // a failed write of the test's client shows in what it reads next
package server

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

func TestHTTP2FloodsEndInGoAway(t *testing.T) {
	open := func(c *http2Client) { c.head(1, http2Post, false) }
	for name, tc := range map[string]struct {
		begin func(*http2Client)
		each  func(c *http2Client, id uint32)
	}{
		"resets": {nil, func(c *http2Client, id uint32) {
			c.head(id, http2Post, false)
			c.WriteRSTStream(id, http2.ErrCodeCancel)
		}},
		"resets provoked by a window": {nil, func(c *http2Client, id uint32) {
			c.head(id, http2Post, false)
			c.WriteWindowUpdate(id, 0)
		}},
		"resets provoked by a head": {nil, func(c *http2Client, id uint32) { c.head(id, "X: 1", true) }},
		"refused streams":           {nil, func(c *http2Client, id uint32) { c.head(id, http2Post, false) }},
		"PING":                      {nil, func(c *http2Client, _ uint32) { c.WritePing(false, [8]byte{}) }},
		"SETTINGS":                  {nil, func(c *http2Client, _ uint32) { c.WriteSettings() }},
		"PRIORITY":                  {nil, func(c *http2Client, id uint32) { c.WritePriority(id, http2.PriorityParam{}) }},
		"unknown frames":            {nil, func(c *http2Client, _ uint32) { c.WriteRawFrame(0x77, 0, 0, nil) }},
		"empty DATA":                {open, func(c *http2Client, _ uint32) { c.WriteData(1, false, nil) }},
		"empty CONTINUATION": {
			func(c *http2Client) { c.WriteHeaders(http2.HeadersFrameParam{StreamID: 1}) },
			func(c *http2Client, _ uint32) { c.WriteContinuation(1, false, nil) },
		},
		"full CONTINUATION": {func(c *http2Client) {
			c.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})
			for range 9 {
				c.WriteContinuation(1, false, make([]byte, 16<<10))
			}
		}, nil},
		"a head that unpacks far too large": {func(c *http2Client) {
			c.head(1, http2Post+strings.Repeat("|x: "+strings.Repeat("x", 3000), 50), true)
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c := dialHTTP2(t, http2Server(t, describe))
			if tc.begin != nil {
				tc.begin(c)
			}
			for i := uint32(0); i < 4000 && tc.each != nil; i++ {
				tc.each(c, 2*i+1)
			}
			got := c.next()
			for strings.Contains(got, " reset ") || got == "pong" {
				got = c.next()
			}
			if !strings.HasPrefix(got, "goaway") || !strings.HasSuffix(got, "ENHANCE_YOUR_CALM") {
				t.Fatalf("got %q", got)
			}
			c.want("EOF")
		})
	}
}

func TestBusyHTTP2ClientMayPingAndCancel(t *testing.T) {
	c := dialHTTP2(t, http2Server(t, describe))
	for id := uint32(1); id < 4*3000; id += 4 {
		c.head(id, http2Post, false)
		c.WriteRSTStream(id, http2.ErrCodeCancel)
		c.WritePriority(id+2, http2.PriorityParam{})
		c.WritePing(false, [8]byte{})
		c.WriteWindowUpdate(0, 10)
		c.head(id+2, http2Post, true)
		c.want("pong")
		c.wantResponse(id+2, 200, "POST a/ 0|")
	}
}

func TestResetStreamsStartNoMoreHandlersThanMaxStreams(t *testing.T) {
	var started atomic.Int64
	release := make(chan struct{})
	c := dialHTTP2(t, http2Server(t, func(req *Request) {
		started.Add(1)
		req.Task.Leave()
		<-release
		describe(req)
	}, func(s *Settings) { s.MaxStreams = 2 }))
	for id := uint32(1); id < 41; id += 2 {
		c.head(id, http2Post, true)
		c.sync()
		c.WriteRSTStream(id, http2.ErrCodeCancel)
	}
	c.head(41, http2Post, true) // it waits, and is not refused
	c.head(43, http2Post, false)
	c.head(45, http2Post, true)
	c.want("45 reset REFUSED_STREAM")
	c.WriteRSTStream(43, http2.ErrCodeCancel)
	c.sync()
	close(release)
	c.wantResponse(41, 200, "POST a/ 0|")
	if n := started.Load(); n != 3 {
		t.Errorf("%d handlers ran, want 3", n)
	}
}

func TestHTTP2CallsThatTimeOutAreNoFlood(t *testing.T) {
	t.Parallel()
	const leastResets, rapidReset = 1000, 100 * time.Millisecond
	c := dialHTTP2(t, http2Server(t, describe, func(s *Settings) { s.MaxStreams = leastResets / 2 }))
	for first := uint32(1); first < 4*leastResets; first += leastResets {
		for id := first; id < first+leastResets; id += 2 {
			c.head(id, http2Post, false)
		}
		c.sync()
		time.Sleep(rapidReset)
		for id := first; id < first+leastResets; id += 2 {
			c.WriteRSTStream(id, http2.ErrCodeCancel)
		}
	}
	c.sync()
}
