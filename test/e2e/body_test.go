package e2e_test

import (
	"fmt"
	"net/http"
	"testing"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/gwtest"
)

func TestHTTP2UploadOutlivesItsRefusal(t *testing.T) {
	const piece, pieces = 16 << 10, 64
	type row struct{ path, status string }
	gwtest.Cases(t, map[string]row{"by gw": {"limited", "413"}, "by the endpoint": {"other", "403"}}, func(t *testing.T, tc row) {
		up := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex() // or it reads the body first
			http.Error(w, "no", http.StatusForbidden)
		})
		g := gwtest.Start(t, fmt.Sprintf(`
pools: {app: {endpoints: [%q]}}
routes:
  - {name: limited, path: /limited, pool: app, max_request_bytes: 1KiB}
  - {name: other, pool: app}
`, up))
		refused := func() frameConn {
			f := dialFrames(t, g)
			f.head(1, fmt.Sprintf("%s%s|content-length: %d", postFields, tc.path, piece*pieces), false)
			_ = f.WriteData(1, false, make([]byte, piece))
			gwtest.Equal(t, "status", f.next().Get(":status"), tc.status)
			return f
		}

		gwtest.Equal(t, "the end of a silent upload", refused().next().Get(":status"), "reset")

		// On a busy machine, one try may count as silent.
		for range 5 {
			if f := refused(); f.finishUpload(piece, pieces-1) {
				f.head(3, postFields+"other", true)
				gwtest.Equal(t, "the next request", f.next().Get(":status"), "403")
				return
			}
		}
		t.Error("an upload that goes on is reset")
	})
}

// finishUpload sends the rest of stream 1, at the pace at which gw reads it. It
// reports false if the stream is reset.
func (f frameConn) finishUpload(piece, pieces int) bool {
	window := 8 * piece
	for pieces > 0 {
		if window >= piece {
			window -= piece
			pieces--
			_ = f.WriteData(1, pieces == 0, make([]byte, piece))
			continue
		}
		switch frame, _ := f.ReadFrame(); frame := frame.(type) {
		case *http2.WindowUpdateFrame:
			if frame.StreamID == 1 {
				window += int(frame.Increment)
			}
		case *http2.RSTStreamFrame, nil:
			return false
		}
	}
	return true
}
