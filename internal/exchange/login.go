package exchange

import (
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/upstream"
	"github.com/gw/gw/internal/upstream/transport"
)

// noteLogin tells the pool of a login that belongs to a connection: one in this
// request, or one that the client's connection has made before.
func (x *Exchange) noteLogin() Outcome {
	req, transaction := x.Req, &x.Command.Transaction
	transaction.Login = wire.LoginOf(transaction.Request.Fields)
	if req.Multiplexed() {
		if transaction.Login == wire.NTLM {
			req.RequireHTTP1()
			return x.Refuse(NeedsHTTP1, transport.ErrNTLMOverHTTP2)
		}
		return Undecided
	}
	if earlier, ok := req.Peer.Attached.(*upstream.Logins); ok && earlier.Shared != x.Trusted {
		// A reload has changed whether this connection is one user's.
		_ = earlier.Close() // it cannot fail
		req.Peer.Attached = nil
	}
	if transaction.Login != wire.NoLogin && req.Peer.Attached == nil {
		req.Peer.Attached = &upstream.Logins{Shared: x.Trusted, CloseClient: req.Peer.Dismiss}
	}
	transaction.Logins, _ = req.Peer.Attached.(*upstream.Logins)
	return Undecided
}
