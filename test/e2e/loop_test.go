package e2e_test

import (
	"net/http"
	"runtime"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

type heldFilter func()

func (heldFilter) Traits() filter.Traits { return filter.Traits{} }

func (hold heldFilter) Request(*filter.Request) filter.Verdict {
	hold()
	return filter.Admit()
}

func TestSlowWorkHoldsUpNoOtherConnection(t *testing.T) {
	for _, path := range []string{"/filter", "/handler", "/unread"} {
		t.Run(path, func(t *testing.T) {
			entered, released := make(chan struct{}), make(chan struct{})
			defer close(released)
			hold := func() { entered <- struct{}{}; <-released }
			endless := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
				for sent := 0; ; sent++ {
					if _, err := w.Write(make([]byte, 32<<10)); err != nil {
						return
					}
					if sent == 1 {
						entered <- struct{}{}
					}
				}
			})
			g := gwtest.StartWith(t, `
pools: {app: {endpoints: ["`+endless+`"]}}
routes:
  - {path: /filter, filters: [held], respond: {status: 200}}
  - {path: /handler, handler: held}
  - {path: /unread, pool: app}
  - {path: /, respond: {status: 200}}`, gateway.Options{
				Filters:  map[string]filter.Filter{"held": heldFilter(hold)},
				Handlers: map[string]fasthttp.RequestHandler{"held": func(*fasthttp.RequestCtx) { hold() }},
			})
			for range 4 * runtime.GOMAXPROCS(0) { // several for each loop
				slow := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("GET " + path + " HTTP/1.1|Host: a||"))
				defer slow.Close()
				<-entered
				gwtest.Equal(t, "status", gwtest.Dial(t, g.Address()).Ask("GET /").StatusCode, 200)
			}
		})
	}
}
