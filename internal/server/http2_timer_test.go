//nolint:errcheck // a failed write of the test's client shows in what it reads next
package server

import (
	"testing"
	"time"

	"golang.org/x/net/http2"
)

const firstGoAway = "goaway 2147483647 NO_ERROR"

func TestHTTP2DrainLosesNoRequest(t *testing.T) {
	s := http2Server(t, describe)
	c := dialHTTP2(t, s)
	c.sync()
	s.Stop()
	c.want(firstGoAway, "ping")
	c.head(1, http2Post, false) // as if it had been on its way
	c.WritePing(true, [8]byte{})
	c.want("goaway 1 NO_ERROR")
	c.head(3, http2Post, false)
	c.WriteData(3, true, []byte("too late"))
	c.WriteData(1, true, []byte("in time"))
	c.wantResponse(1, 200, "POST a/ -1|in time")
	c.want("EOF")
}

func TestIdleHTTP2ClientNeedNotResponseThePing(t *testing.T) {
	t.Parallel()
	c := dialHTTP2(t, http2Server(t, describe, func(s *Settings) { s.IdleTimeout = 50 * time.Millisecond }))
	c.want(firstGoAway, "ping", "goaway 0 NO_ERROR", "EOF")
}

func TestHeaderTimeoutHoldsForHTTP2(t *testing.T) {
	t.Parallel()
	s := http2Server(t, describe, func(s *Settings) { s.HeaderTimeout = 300 * time.Millisecond })
	for name, stall := range map[string]func(*http2Client){
		"within a frame": func(c *http2Client) { c.head(1, http2Post, true); c.out.Truncate(c.out.Len() - 1) },
		"between frames": func(c *http2Client) {
			c.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: c.encode(http2Post)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := dialHTTP2(t, s)
			stall(c)
			c.want("goaway 1 NO_ERROR")
			c.wantResponse(1, 400, ErrSlow.Error())
			c.want("1 reset NO_ERROR", "EOF")
		})
	}
	t.Run("in the preface", func(t *testing.T) {
		c := dialHTTP2(t, s)
		c.out.Truncate(len(http2.ClientPreface) - 1)
		c.want("goaway 0 ENHANCE_YOUR_CALM", "EOF")
	})
}
