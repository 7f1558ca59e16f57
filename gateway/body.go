package gateway

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/rs/zerolog"

	"github.com/gw/gw/internal/wire"
)

var errBodyTooLarge = errors.New(outcomes[bodyTooLarge].detail)

// meteredUpload ends an upload at its limit, and remembers why it failed.
type meteredUpload struct {
	wire.Upload
	log  *zerolog.Logger
	room int64
	err  error // read once the upload has been joined
}

func (u *meteredUpload) Next() (p []byte, err error) {
	// This may run on a transport's goroutine, where a panic would end the process.
	defer func() {
		if cause := recover(); cause != nil {
			u.log.Error().Str("panic", fmt.Sprint(cause)).Bytes("stack", debug.Stack()).Msg("request failed")
			p, err = nil, errPanicked
		}
		u.err = err
	}()
	p, err = u.Upload.Next()
	if u.room -= int64(len(p)); u.room < 0 {
		p, err = nil, errBodyTooLarge
	}
	return p, err
}

// limitBody refuses a body that says it is too large, and meters the others.
func (x *exchange) limitBody(limit int64) outcome {
	req := x.req
	if req.Length > limit {
		return bodyTooLarge
	}
	if req.Upload != nil {
		x.upload = meteredUpload{Upload: req.Upload, log: &x.g.log, room: limit}
		req.Upload = &x.upload
	}
	return undecided
}

// gather reads what is left of the body into req.Body. Memory follows the
// bytes that arrive, not the length that the client announces.
func (x *exchange) gather() outcome {
	req := x.req
	for req.Upload != nil {
		p, err := req.Upload.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			return x.refuse(faultOutcome(err), err)
		}
		if x.gathered = x.gathered.Append(p); err != nil {
			req.Body, req.Length, req.Upload = x.gathered.B, int64(len(x.gathered.B)), nil
		}
	}
	return undecided
}
