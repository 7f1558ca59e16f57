package proxy

import (
	"slices"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/compress"
)

// compression is a route's part in compressing.
type compression struct {
	policy *compress.Policy // or nil
	// restoresTags is set on all routes if one compresses: a client may read by one and write by another.
	restoresTags bool
}

func (b *builder) compression(cfg *config.Compress) compression {
	used, _ := lifecycle.Load(b.parts, "compress", func() (bool, error) {
		return slices.ContainsFunc(b.cfg.Routes, func(r config.Route) bool { return r.Compress != nil }), nil
	})
	return compression{policy: compress.New(cfg, errAnswerTooLarge), restoresTags: used}
}

// restoreTags undoes, in a copy of the request, what compressing does to entity tags.
func (x *exchange) restoreTags(req *wire.Request) {
	if x.route.compression.restoresTags {
		compress.RestoreTags(req, &x.text)
	}
}

// compressed is compress.Policy.Start, for any route.
func (x *exchange) compressed(resp *wire.Response, room int64) *compress.Body {
	if x.route == nil || x.route.compression.policy == nil || x.grpc {
		return nil
	}
	body := x.route.compression.policy.Start(&x.req.Request, resp, room, &x.text, x.req.Memory)
	if body != nil {
		x.task.Leave()
	}
	return body
}
