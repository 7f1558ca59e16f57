package proxy

import (
	"bytes"
	"net/http"

	"github.com/gw/gw/internal/acme"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

// respondToChallenge returns nil unless the request is for an ACME challenge of this
// gateway. Any other token is left to the routes: an endpoint may have its own ACME client.
func (x *request) respondToChallenge() *wire.Response {
	req := x.Req
	if !bytes.HasPrefix(req.Target, []byte(acme.ChallengePath)) || req.Fault != nil {
		return nil
	}
	proof, found := acme.AnswerHTTP(string(req.Host), string(req.Target))
	if !found {
		return nil
	}
	x.Host, x.Path, x.Client = req.Host, req.Target, req.Peer.Addr
	fields := append(x.LocalFields(), exchange.ContentType.With([]byte("application/octet-stream")))
	return x.LocalResponse(http.StatusOK, fields, []byte(proof))
}
