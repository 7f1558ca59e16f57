package transport

import (
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/task"
)

func TestUploadGoesOnAfterAnEarlyYes(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		call, f := newUpload()
		done := r.start(call)
		p := r.accept()
		p.response(p.request(), "yes")
		time.Sleep(time.Second)
		f.pieces <- []byte("rest")
		close(f.pieces)
		if data, ended := p.body(); data != "rest" || !ended {
			r.Errorf("the endpoint got %q, ended %v", data, ended)
		}
		r.wantBody(done, "yes")
	})
}

func TestUploadAfterAnEarlyResponseEnds(t *testing.T) {
	for name, tc := range map[string]struct {
		steps  []string
		giveUp bool
		within time.Duration
	}{
		"refusal":     {steps: []string{"h:status|413"}},
		"gRPC status": {steps: []string{"H:status|200", "hgrpc-status|0"}},
		"reset":       {steps: []string{"h:status|200", "R"}},
		"given up":    {steps: []string{"h:status|200"}, giveUp: true},
		"not read":    {steps: []string{"h:status|200"}, within: 1500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, Options{}, func(r *rig) {
				call, start := newCall("POST", "/", "body"), time.Now()
				call.Silence = time.Second
				done := r.start(call)
				p := r.accept(window(0))
				play(p, p.request(), tc.steps)
				if tc.giveUp {
					call.Task.Abort(task.Shutdown)
				}
				r.wantBody(done, "")
				if took := time.Since(start); took > tc.within {
					r.Errorf("took %v", took)
				}
				if name != "reset" {
					p.next(http2.FrameRSTStream)
				}
			})
		})
	}
}
