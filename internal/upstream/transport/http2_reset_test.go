package transport

import (
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/proto/wire"
)

// startDoomed starts n calls whose time runs out in a second.
func (r *rig) startDoomed(n int) (calls []<-chan result) {
	for range n {
		call := get()
		call.Deadline = time.Now().Add(time.Second)
		calls = append(calls, r.start(call))
	}
	return calls
}

func TestResetsStayUnderNettysLimit(t *testing.T) {
	scripted(t, Options{Size: 2}, func(r *rig) {
		neighbour := r.start(get())
		p := r.accept()
		for _, done := range r.startDoomed(300) {
			r.wantErr(done, wire.ErrTimeout)
		}
		next := r.start(get())
		fresh := r.accept()
		fresh.response(fresh.request(), "new")
		r.wantBody(next, "new")

		time.Sleep(30 * time.Second)
		first := len(p.take(http2.FrameRSTStream))
		time.Sleep(6 * time.Second)
		later := len(p.take(http2.FrameRSTStream))
		if first > 200 || first+later != 300 {
			r.Errorf("%d resets in 30 s and %d later, want at most 200 and the rest of 300", first, later)
		}
		p.response(1, "kept")
		r.wantBody(neighbour, "kept")
		r.wantConns(1)
	})
}

func TestOccasionalResetsKeepTheConnection(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		done := r.start(get())
		p := r.accept()
		p.response(1, "")
		r.wantBody(done, "")
		for range 5 {
			for _, done := range r.startDoomed(retireResets - 1) {
				r.wantErr(done, wire.ErrTimeout)
			}
			if n := len(p.take(http2.FrameRSTStream)); n != retireResets-1 {
				r.Fatalf("%d resets on the first connection", n)
			}
			p.response(1, "") // a sign of life
			time.Sleep(resetWindow)
		}
	})
}
