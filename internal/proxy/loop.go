package proxy

import (
	"bytes"

	"github.com/gw/gw/internal/proto/wire"
)

// maxPasses is how often one request may pass this gateway.
const maxPasses = 8

// loops reports whether a request that has come back must be refused. It may
// come for another route, as it does from a sign-in proxy. A batch has no mark,
// and may not: it starts with a new Via each time, so its loop would never show.
func (x *request) loops() bool {
	passes := 1
	for _, f := range x.Req.Fields {
		if f.Kind != wire.Via {
			continue
		}
		_, rest, found := bytes.Cut(f.Value, x.runtime.ViaName)
		for found {
			passes++
			if passes > maxPasses || !bytes.HasPrefix(rest, []byte(".")) || bytes.HasPrefix(rest, x.route.Rewrite.ViaMark) {
				return true
			}
			_, rest, found = bytes.Cut(rest, x.runtime.ViaName)
		}
	}
	return false
}
