package proxy

import (
	"errors"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

var errAnswerTooLarge = errors.New("the answer is over payload_max_bytes")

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
func respond(x *exchange, resp *wire.Response, end outcome) outcome {
	if resp == nil && end == abandoned {
		return end
	}
	if resp == nil {
		x.command.close(false)
		resp = x.problem(end, outcomes[end].status, nil)
	}
	if resp.Local {
		x.leaveInflight()
	}
	if x.route != nil && end != panicked { // the panic may have been an editor's
		x.editHead(resp)
	}
	x.unpin()
	x.status = resp.Status
	switch {
	case resp.Status == http.StatusSwitchingProtocols && !resp.Local:
		return x.upgrade(resp)
	case !resp.Local:
		if resp.Length == wire.Unknown {
			x.recheck.watch()
		}
		x.releaseSent()
		return x.write(resp, x.command.clientSilence, x.command.maxAnswer)
	case resp.Body == nil:
		x.compressed(resp, 0) // which, for HEAD, edits the head
		x.req.Client.Head(resp, x.req.Settings.BodyTimeout)
		_ = x.req.Client.End(nil) // the outcome stands even if the client has left
		return end
	}
	defer resp.Body.Close()
	if x.write(resp, x.req.Settings.BodyTimeout, math.MaxInt64) == cut {
		return cut
	}
	return end
}

// write sends a response whose body is at most room bytes before it is compressed.
func (x *exchange) write(resp *wire.Response, silence time.Duration, room int64) outcome {
	body := resp.Body
	if compressed := x.compressed(resp, room); compressed != nil {
		defer compressed.Close()
		body, room = compressed, math.MaxInt64
	}
	x.req.Client.Head(resp, silence)
	return x.relay(body, silence, room)
}

func (x *exchange) upgrade(resp *wire.Response) outcome {
	x.leaveInflight()
	x.upgradedAt = time.Now()
	endpoint, early := x.command.transaction.Response.Body.(upgradedBody).Upgraded()
	x.tunnel = x.req.Client.Upgrade(resp, endpoint, early)
	if x.tunnel == nil {
		return upgraded
	}
	x.runtime.Upgrades.Add(1)
	x.recheck.watch()
	return x.carry()
}

func (x *exchange) carry() outcome {
	if x.tunnel.Carry() {
		return pending
	}
	x.runtime.Upgrades.Add(-1)
	return upgraded
}

// relay copies a body of at most room bytes. What has arrived together leaves
// in one write, and nothing is held back while gw waits for more.
func (x *exchange) relay(body wire.Download, silence time.Duration, room int64) outcome {
	client := x.req.Client
	if !body.Ready() {
		x.notePassedOn()
		if client.Write(nil, true) != nil {
			return abandoned
		}
	}
	copier, _ := body.(kernelCopier)
	watched := x.recheck.watched.task != nil
	for held := 0; ; {
		p, err := body.Next()
		room -= int64(len(p))
		if room < 0 {
			err = errAnswerTooLarge
		}
		if err == nil && watched && x.recheck.revoked(x.task) {
			err = task.Revoked
		}
		if err != nil {
			return x.endBody(body, err)
		}
		held += len(p)
		flush := held >= buffer.CopySize/4 || !body.Ready()
		if flush {
			held = 0
			x.notePassedOn()
		}
		x.sent += int64(len(p))
		if x.sent > maxOnLoop {
			x.task.Leave()
		}
		if client.Write(p, flush) != nil {
			return abandoned
		}
		if flush && x.task.AbortedBy(task.Deadline|task.Drain) != nil { // a stream that is never quiet has no wait to end
			return x.endStream()
		}
		if copier != nil && flush && client.Socket() != nil {
			// Only a body with a length is copied so, and that is known to have room.
			n, err := copier.CopyTo(x.task, client.Socket(), silence)
			x.sent, copier = x.sent+n, nil
			if err != nil {
				return x.endBody(body, err)
			}
		}
	}
}

func (x *exchange) endBody(body wire.Download, err error) outcome {
	client := x.req.Client
	switch {
	case errors.Is(err, io.EOF):
		trailers := body.Trailers()
		if len(trailers) > 0 {
			trailers = x.route.responseRules.strip(trailers)
		}
		return x.endWhole(trailers)
	case x.recheck.refused() != undecided:
		return x.endCut(x.refuse(x.recheck.refused(), task.Revoked), false)
	case x.timeIsOver():
		return x.endStream()
	case task.IsAbort(err):
		return abandoned
	}
	x.cause = err
	why := broken
	switch {
	case errors.Is(err, wire.ErrUpload):
		why = x.refuseFault(x.body.upload.err)
	case errors.Is(err, wire.ErrTimeout):
		why, x.detail = timedOut, x.silentAnswerDetail()
	case errors.Is(err, errAnswerTooLarge):
		x.detail = err.Error()
	}
	end := x.endCut(why, !errors.Is(err, wire.ErrUpload) && !errors.Is(err, errAnswerTooLarge))
	if !x.grpc && (x.req.IsHead() || wire.Bodiless(x.status)) {
		// The head was the whole answer, so the client's next request may be on its way.
		_ = client.End(nil)
	}
	return end
}

func (x *exchange) endWhole(trailers wire.Fields) outcome {
	if x.req.Client.End(trailers) != nil {
		return abandoned
	}
	return answered
}

// endCut ends an answer whose head has left. Trailers can still tell a gRPC client why.
func (x *exchange) endCut(why outcome, endpointsFault bool) outcome {
	_ = x.req.Client.Write(nil, true) // it is cut either way
	x.command.close(endpointsFault)
	if x.grpc {
		_ = x.req.Client.End(x.appendGRPCStatus(x.localFields(), why))
	}
	return cut
}

// endStream ends an answer whose time is over.
func (x *exchange) endStream() outcome {
	if x.grpc {
		return x.endCut(x.refuse(timedOut, errGRPCTimeout), false)
	}
	return x.endWhole(nil)
}
