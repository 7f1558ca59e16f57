//nolint:errcheck // a failed write of the test's endpoint shows in what the client returns
package transport

import (
	"bufio"
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"golang.org/x/net/http2"
)

// respondOverHTTP1 serves the next connection, and returns its request's body.
func (r *rig) respondOverHTTP1() string {
	conn := <-r.dialed
	defer conn.Close()
	req, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		r.Fatal(err)
	}
	body, _ := io.ReadAll(req.Body)
	io.WriteString(conn, okResponse)
	return string(body)
}

func TestHTTP1RequiredOnlyWhereItIsSafe(t *testing.T) {
	const required = http2.ErrCodeHTTP11Required
	for name, tc := range map[string]struct {
		method string
		do     func(*peer)
		again  bool
	}{
		"reset":              {"POST", func(p *peer) { p.WriteRSTStream(1, required) }, true},
		"reset after a 1xx":  {"POST", func(p *peer) { p.head(1, false, ":status", "103"); p.WriteRSTStream(1, required) }, false},
		"above a GOAWAY":     {"POST", func(p *peer) { p.WriteGoAway(0, required, nil) }, true},
		"below a GOAWAY":     {"POST", func(p *peer) { p.WriteGoAway(1, required, nil); p.nc.Close() }, false},
		"GET below a GOAWAY": {"GET", func(p *peer) { p.WriteGoAway(1, required, nil); p.nc.Close() }, true},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, Options{}, func(r *rig) {
				done := r.start(newCall(tc.method, "/", ""))
				p := r.accept()
				p.request()
				tc.do(p)
				if tc.again {
					r.respondOverHTTP1()
					r.wantBody(done, "ok")
				} else if got := <-done; got.err == nil || len(r.dialed) > 0 {
					r.Errorf("got %v, and %d more dials", got.err, len(r.dialed))
				}
			})
		})
	}
}

func TestHTTP1RequiredRewindsTheUpload(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		call, f := newUpload()
		f.pieces <- []byte("sent,")
		done := r.start(call)
		p := r.accept()
		p.WriteRSTStream(p.request(), http2.ErrCodeHTTP11Required)
		synctest.Wait()
		f.pieces <- []byte("pulled,")
		f.pieces <- []byte("left")
		close(f.pieces)
		if body := r.respondOverHTTP1(); body != "sent,pulled,left" {
			r.Errorf("the body is %q", body)
		}
		r.wantBody(done, "ok")
	})
}
