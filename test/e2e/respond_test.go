package e2e_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/gwtest"
)

func TestTrailersSurviveAnEmptyBody(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		r := p.Start(t, gwtest.Keys{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Trailer", "X-Sum, X-Forwarded-For")
			w.WriteHeader(http.StatusOK)
			w.Header().Set("X-Sum", "0")
			w.Header().Set("X-Forwarded-For", "10.0.0.1")
		})
		trailers := r.Ask("GET", "/", nil).Trailer
		gwtest.Equal(t, "X-Sum", trailers.Get("X-Sum"), "0")
		gwtest.Equal(t, "X-Forwarded-For", trailers.Get("X-Forwarded-For"), "")
	})
}

func TestResponsesThatForbidALengthLoseIt(t *testing.T) {
	t.Parallel()
	up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
		w.ReadHead()
		w.Send(gwtest.CRLF("HTTP/1.1 103 Early Hints|Content-Length: 1||HTTP/1.1 204 No Content|Content-Length: 34||"))
	})
	f := dialFrames(t, gwtest.Start(t, gwtest.Keys{}.YAML(up)))
	f.head(1, postFields, true)
	for _, status := range []string{"103", "204"} {
		head := f.next()
		gwtest.Equal(t, "status and length", head.Get(":status")+head.Get("Content-Length"), status)
	}
}

func TestResponseThatIsResetAfterItsLastByte(t *testing.T) {
	type row struct {
		method, head, data string
		status             int
		cut                bool
	}
	gwtest.Cases(t, map[string]row{
		"body":       {"POST", ":status: 200|content-length: 2", "ok", 200, true},
		"empty body": {"POST", ":status: 200|content-length: 0", "", 502, false},
		"204":        {"POST", ":status: 204", "", 204, false},
		"HEAD":       {"HEAD", ":status: 200|content-length: 2", "", 200, false},
	}, func(t *testing.T, tc row) {
		up := grpcScripted(t, func(f frameConn) {
			f.head(1, tc.head, false)
			_ = f.WriteData(1, false, []byte(tc.data))
			_ = f.WriteRSTStream(1, http2.ErrCodeInternal)
			f.next()
			f.head(3, ":status: 201", true)
		})
		w := gwtest.Dial(t, gwtest.Start(t, gwtest.Keys{}.YAML(up)).Address()).Send(gwtest.CRLF(tc.method + " / HTTP/1.1|Host: a||"))
		resp, err := http.ReadResponse(w.In, &http.Request{Method: tc.method})
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		_, err = io.ReadAll(resp.Body)
		gwtest.Equal(t, "status", resp.StatusCode, tc.status)
		if (err != nil) != tc.cut {
			t.Errorf("the body ended with %v; want it cut: %v", err, tc.cut)
		}
		if !tc.cut {
			gwtest.Equal(t, "the next command", w.Ask("POST /").StatusCode, 201)
		}
	})
}

func TestLimitOnInterimResponses(t *testing.T) {
	type row struct {
		out              string
		interims, status int
	}
	gwtest.Cases(t, map[string]row{
		"HTTP/1.1": {"h1", 128, 200}, "HTTP/1.1, too many": {"h1", 129, 502},
		"HTTP/2": {"h2c", 128, 200}, "HTTP/2, too many": {"h2c", 129, 502},
	}, func(t *testing.T, tc row) {
		r := gwtest.Protocols{In: "h1", Out: tc.out}.Start(t, gwtest.Keys{}, func(w http.ResponseWriter, _ *http.Request) {
			for range tc.interims {
				w.WriteHeader(http.StatusEarlyHints)
			}
		})
		gwtest.Equal(t, "status", r.Ask("POST", "/", nil).StatusCode, tc.status)
	})
}

func TestEveryResponseHasOneDate(t *testing.T) {
	const own = "Wed, 01 Jan 2031 00:00:00 GMT"
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		r := p.Start(t, gwtest.Keys{Route: "path: /app"}, func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Date"] = r.Header["Wanted"]
		})
		gwtest.HasHeaders(t, r.Ask("GET", "/app", nil, "Wanted: "+own).Header, "Date: "+own)
		for _, target := range []string{"/app", "/no-route"} {
			before := time.Now().Truncate(time.Second)
			dates := r.Ask("GET", target, nil).Header.Values("Date")
			if len(dates) != 1 {
				t.Fatalf("%s has the dates %q", target, dates)
			}
			if at, err := time.Parse(http.TimeFormat, dates[0]); err != nil || at.Before(before) || at.After(time.Now()) {
				t.Errorf("%s has the date %q at %v", target, dates[0], before)
			}
		}
	})
}
