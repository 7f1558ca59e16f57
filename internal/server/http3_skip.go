package server

import (
	"errors"
	"os"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
)

// skipUpload reads past an upload that has outlasted its response. RFC 9114, section 4.1 allows
// STOP_SENDING at once, and gRPC clients expect it. But if Chromium has bytes to send when that
// frame comes, it never reads the response. It waits until the connection closes, and then
// sends the request again, which an endpoint may have run. So only silence ends the skipping.
func (r *http3Request) skipUpload() {
	if r.in.Ended || r.grpc {
		return
	}
	_ = r.stream.SetReadDeadline(time.Now()) // ends a read that is under way
	r.reads.Wait()
	r.releaseUpload()
	if errors.Is(r.failure, ErrSlow) || !r.discardUpload() {
		r.conn.server.Log.Debug().Stringer("client", &r.req.Peer.Addr).Msg("silent HTTP/3 upload stopped")
		r.conn.dismiss()
	}
}

// releaseUpload lets go of the bytes that have arrived.
func (r *http3Request) releaseUpload() {
	r.in.Release()
	r.lent.Release()
	r.piece.Release()
	r.lent, r.piece = nil, nil
	r.memory.Give(budget.Bodies, r.memory.Held(budget.Bodies))
}

// discardUpload reports whether the client has ended its upload, in either way.
func (r *http3Request) discardUpload() (ended bool) {
	scratch := buffer.Get(buffer.ReadSize)
	defer scratch.Release()
	now := time.Now()
	for movedAt := now; now.Sub(movedAt) < r.skipSilence(); {
		_ = r.stream.SetReadDeadline(now.Add(streamPoll))
		r.memory.BeginWait(&r.task, now)
		n, err := r.readStream(scratch.B[:cap(scratch.B)])
		evicted := r.memory.EndWait(n)
		now = time.Now()
		switch {
		case err != nil && !errors.Is(err, os.ErrDeadlineExceeded):
			return true
		case evicted:
			return false
		case n > 0:
			movedAt = now
		}
	}
	return false
}

// skipSilence is short in a drain, since some clients leave a refused upload open.
func (r *http3Request) skipSilence() time.Duration {
	if r.conn.owner.stopped.Load() {
		return max(lingerSilence, r.conn.quietTime())
	}
	return r.req.Settings.BodyTimeout
}
