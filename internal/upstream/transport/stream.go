package transport

import (
	"net/http"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

// streamQuiet is the silence after which a response of unknown length is taken for a stream.
const streamQuiet = time.Second

// isSubscription reports whether a response is a stream from its start. Events in
// response to another method are mostly work that the endpoint is doing.
func isSubscription(req *wire.Request, resp *wire.Response) bool {
	label, _ := resp.Fields.Get(wire.ContentType)
	return string(req.Method) == http.MethodGet && wire.HasPrefixFold(label, "text/event-stream")
}

// leavePlace takes a stream out of pool_size. Like an upgrade, it can last for
// hours, and is no work for the endpoint meanwhile.
func (c *conn) leavePlace() {
	if c.pool != nil && c.pin == nil && !c.placeless {
		c.placeless = true
		c.pool.freeSlot()
	}
}
