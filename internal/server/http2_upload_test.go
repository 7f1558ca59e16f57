//nolint:errcheck // a failed write of the test's client shows in what it reads next
package server

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestHTTP2TrailersNeedNoAnnouncement(t *testing.T) {
	c := dialHTTP2(t, http2Server(t, describe))
	c.head(1, http2Post, false)
	c.WriteData(1, false, []byte("hi"))
	c.head(1, "x-sum: 1|x-forwarded-for: forged", true)
	c.wantResponse(1, 200, "POST a/ -1|hi|x-sum: 1")
}

func TestHTTP2ContinueComesOnlyIfTheBodyIsWanted(t *testing.T) {
	c := dialHTTP2(t, http2Server(t, func(req *Request) {
		if string(req.Target) == "/no" {
			responseWith(req, 403, "")
			return
		}
		describe(req)
	}))
	c.head(1, http2Post+"|expect: 100-continue", false)
	c.want("1 head 100")
	c.WriteData(1, true, []byte("hi"))
	c.wantResponse(1, 200, "POST a/ -1|hi")
	c.head(3, http2Post+"no|expect: 100-continue", false)
	c.want("3 head 403.", "3 reset NO_ERROR")
}

func TestSilentHTTP2UploadEnds(t *testing.T) {
	t.Parallel()
	c := dialHTTP2(t, http2Server(t, describe, func(s *Settings) { s.BodyTimeout = 50 * time.Millisecond }))
	c.head(1, http2Post+"|content-type: application/grpc", false) // which has stream_idle_timeout
	c.head(3, http2Post, false)
	c.wantResponse(3, 400, ErrSlow.Error())
	c.want("3 reset NO_ERROR")
}

func TestUnreadHTTP2UploadsAreBoundedAndGiveTheirWindowBack(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	c := dialHTTP2(t, http2Server(t, func(req *Request) { req.Task.Leave(); <-release }))
	piece := make([]byte, 16<<10)
	fill := func(id uint32) {
		c.head(id, http2Post, false)
		for range streamWindow / len(piece) {
			c.WriteData(id, false, piece)
		}
	}
	id := uint32(1)
	for ; id < 4*connWindow/streamWindow; id += 2 { // twice the connection's window
		fill(id)
		c.WriteData(id, false, piece[:1])
		c.want(fmt.Sprint(id, " reset FLOW_CONTROL_ERROR"))
	}
	for range connWindow/streamWindow + 1 {
		fill(id)
		id += 2
	}
	if got := c.next(); !strings.HasPrefix(got, "goaway") || !strings.HasSuffix(got, "FLOW_CONTROL_ERROR") {
		t.Errorf("got %q beyond the connection's window", got)
	}
}
