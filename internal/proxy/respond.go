package proxy

import (
	"errors"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/compress"
	"github.com/gw/gw/internal/task"
)

// kernelCopier is a body that may be able to reach a socket without passing through gw's memory.
type kernelCopier interface {
	// CopyTo writes the rest of the body to dst, or nothing if it cannot or it would
	// not pay. Next goes on from there. A failure of dst is task.ClientLeft.
	CopyTo(t *task.Task, dst *netloop.Socket, silence time.Duration) (int64, error)
}

// upgradedBody is the body of a 101.
type upgradedBody interface {
	Upgraded() (endpoint *netloop.Socket, early *buffer.Buffer)
}

// respond is the one phase that writes to the client. It returns how the request ended.
func respond(x *request, resp *wire.Response, end exchange.Outcome) exchange.Outcome {
	if resp == nil && end == exchange.Abandoned {
		return end
	}
	if resp == nil {
		x.Command.Close(false)
		resp = x.Problem(end, end.Status(), nil)
	}
	if resp.Local {
		x.leaveInflight()
	}
	if x.route != nil && end != exchange.Panicked { // the panic may have been an editor's
		x.editHead(resp)
	}
	x.unpin()
	x.Status = resp.Status
	switch {
	case resp.Status == http.StatusSwitchingProtocols && !resp.Local:
		return x.upgrade(resp)
	case !resp.Local:
		if resp.Length == wire.Unknown {
			x.recheck.Watch()
		}
		x.ReleaseSent()
		return x.write(resp, x.Command.ClientSilence, x.Command.MaxResponse)
	case resp.Body == nil:
		x.compressed(resp, 0) // which, for HEAD, edits the head
		x.Req.Client.Head(resp, x.Req.Settings.BodyTimeout)
		_ = x.Req.Client.End(nil) // the outcome stands even if the client has left
		return end
	}
	defer resp.Body.Close()
	if x.write(resp, x.Req.Settings.BodyTimeout, math.MaxInt64) == exchange.Cut {
		return exchange.Cut
	}
	return end
}

// write sends a response whose body is at most room bytes before it is compressed.
func (x *request) write(resp *wire.Response, silence time.Duration, room int64) exchange.Outcome {
	body := resp.Body
	if compressed := x.compressed(resp, room); compressed != nil {
		defer compressed.Close()
		body, room = compressed, math.MaxInt64
	}
	x.Req.Client.Head(resp, silence)
	return x.relay(body, silence, room)
}

func (x *request) upgrade(resp *wire.Response) exchange.Outcome {
	x.leaveInflight()
	x.upgradedAt = time.Now()
	endpoint, early := x.Command.Transaction.Response.Body.(upgradedBody).Upgraded()
	x.tunnel = x.Req.Client.Upgrade(resp, endpoint, early)
	if x.tunnel == nil {
		return exchange.Upgraded
	}
	x.runtime.Upgrades.Add(1)
	x.recheck.Watch()
	return x.carry()
}

func (x *request) carry() exchange.Outcome {
	if x.tunnel.Carry() {
		return exchange.Pending
	}
	x.runtime.Upgrades.Add(-1)
	return exchange.Upgraded
}

// relay copies a body of at most room bytes. What has arrived together leaves
// in one write, and nothing is held back while gw waits for more.
func (x *request) relay(body wire.Download, silence time.Duration, room int64) exchange.Outcome {
	client := x.Req.Client
	if !body.Ready() {
		x.NotePassedOn()
		if client.Write(nil, true) != nil {
			return exchange.Abandoned
		}
	}
	copier, _ := body.(kernelCopier)
	watched := x.recheck.watched.task != nil
	for held := 0; ; {
		p, err := body.Next()
		room -= int64(len(p))
		if room < 0 {
			err = exchange.ErrResponseTooLarge
		}
		if err == nil && watched && x.recheck.Revoked(x.Task) {
			err = task.Revoked
		}
		if err != nil {
			return x.endBody(body, err)
		}
		held += len(p)
		flush := held >= buffer.PieceSize*3/4 || !body.Ready()
		if flush {
			held = 0
			x.NotePassedOn()
		}
		x.sent += int64(len(p))
		if x.sent > exchange.MaxOnLoop {
			x.Task.Leave()
		}
		if client.Write(p, flush) != nil {
			return exchange.Abandoned
		}
		if flush && x.Task.AbortedBy(task.Deadline|task.Drain) != nil { // a stream that is never quiet has no wait to end
			return x.endStream()
		}
		if copier != nil && flush && client.Socket() != nil {
			// Only a body with a length is copied so, and that is known to have room.
			n, err := copier.CopyTo(x.Task, client.Socket(), silence)
			x.sent, copier = x.sent+n, nil
			if err != nil {
				return x.endBody(body, err)
			}
		}
	}
}

func (x *request) endBody(body wire.Download, err error) exchange.Outcome {
	switch {
	case errors.Is(err, io.EOF):
		trailers := body.Trailers()
		if len(trailers) > 0 {
			trailers = x.route.Rewrite.StripResponse(trailers)
		}
		return x.endWhole(trailers)
	case x.recheck.Refused() != exchange.Undecided:
		return x.endCut(x.Refuse(x.recheck.Refused(), task.Revoked), false)
	case x.TimeIsOver():
		return x.endStream()
	case task.IsAbort(err):
		return exchange.Abandoned
	}
	return x.endCut(x.BodyFailed(err))
}

func (x *request) endWhole(trailers wire.Fields) exchange.Outcome {
	if x.Req.Client.End(trailers) != nil {
		return exchange.Abandoned
	}
	return exchange.Relayed
}

// endCut ends a response whose head has left. Trailers can still tell a gRPC client why.
func (x *request) endCut(why exchange.Outcome, endpointsFault bool) exchange.Outcome {
	_ = x.Req.Client.Write(nil, true) // it is cut either way
	x.Command.Close(endpointsFault)
	// Where the head was the whole response, the client's next request may be on its way.
	if trailers := x.CutTrailers(why); trailers != nil || x.Req.IsHead() || wire.Bodiless(x.Status) {
		_ = x.Req.Client.End(trailers)
	}
	return exchange.Cut
}

// endStream ends a response whose time is over.
func (x *request) endStream() exchange.Outcome {
	if why := x.CallTimedOut(); why != exchange.Undecided {
		return x.endCut(why, false)
	}
	return x.endWhole(nil)
}

// Interim implements transport.Client. What the route takes out of a response must not
// leave in a 103 before it.
func (x *request) Interim(resp *wire.Response) {
	if x.Task == x.Req.Task {
		resp.Fields = x.route.Rewrite.StripResponse(resp.Fields)
		x.Req.Client.Interim(resp)
	}
}

// compressed is compress.Policy.Start, for any route.
func (x *request) compressed(resp *wire.Response, room int64) *compress.Body {
	if x.route == nil || x.route.compress == nil || !x.MayCompress() {
		return nil
	}
	body := x.route.compress.Start(&x.Req.Request, resp, room, &x.Text, x.Req.Memory)
	if body != nil {
		x.Task.Leave()
	}
	return body
}

// editHead applies the route's filters and rules to a response, whoever gives it.
func (x *request) editHead(resp *wire.Response) {
	uncacheable := x.route.Rewrite.BeginResponse(&x.Exchange, resp)
	if len(x.route.Chain.Editors) > 0 || len(x.Inherited) > 0 {
		x.applyEditors(resp)
	}
	var cookies wire.Fields
	if x.Filter.Caller != nil {
		cookies = x.filters.state.Cookies()
	}
	x.route.Rewrite.EndResponse(&x.Exchange, resp, cookies, uncacheable)
}
