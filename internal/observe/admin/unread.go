package admin

import (
	"bytes"
	"net"
	"slices"
	"sync"

	"github.com/valyala/fasthttp"
)

// maxUnreadBytes bounds the responses that wait for their clients, all together.
// Two always fit, whatever their size.
const maxUnreadBytes = 32 << 20

// unread is the large responses that are being written. When there are too many,
// the oldest is cut, so that clients that read nothing cannot shut out one that does.
type unread struct {
	mu        sync.Mutex  // guards the rest
	responses []*response // oldest first
	bytes     int
}

// response is a body, which fasthttp closes once it is written or cut.
type response struct {
	*bytes.Reader
	conn  net.Conn
	owner *unread
}

// add takes over the body of a finished response.
func (u *unread) add(ctx *fasthttp.RequestCtx) {
	body := ctx.Response.SwapBody(nil)
	a := &response{bytes.NewReader(body), ctx.Conn(), u}
	ctx.SetBodyStream(a, len(body))

	u.mu.Lock()
	defer u.mu.Unlock()
	u.responses = append(u.responses, a)
	u.bytes += len(body)
	for u.bytes > maxUnreadBytes && len(u.responses) > 2 {
		_ = u.responses[0].conn.Close()
		u.remove(u.responses[0])
	}
}

func (u *unread) remove(a *response) {
	if i := slices.Index(u.responses, a); i >= 0 {
		u.responses = slices.Delete(u.responses, i, i+1)
		u.bytes -= int(a.Size())
	}
}

func (a *response) Close() error {
	a.owner.mu.Lock()
	defer a.owner.mu.Unlock()
	a.owner.remove(a)
	return nil
}
