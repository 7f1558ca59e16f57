package server

import (
	"errors"
	"os"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/task"
)

// skipUpload reads past an upload that has outlasted its response. RFC 9114, section 4.1 allows
// STOP_SENDING at once, and gRPC clients expect it. But if Chromium has bytes to send when that
// frame comes, it never reads the response, and waits until the connection closes.
func (r *http3Request) skipUpload() {
	if r.in.Ended || r.grpc {
		return
	}
	_ = r.stream.SetReadDeadline(time.Now()) // ends a read that is under way
	r.reads.Wait()
	r.releaseUpload()
	if !r.discardUpload() {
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
	silence := max(lingerSilence, r.conn.quietTime())
	now := time.Now()
	end, quietAt := now.Add(lingerTotal), now.Add(silence)
	for now.Before(task.Earliest(end, quietAt)) {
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
			quietAt = now.Add(silence)
		}
	}
	return false
}
