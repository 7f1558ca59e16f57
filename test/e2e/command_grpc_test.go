package e2e_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/gwtest"
)

const grpcPost = postFields + "|content-type: application/grpc"

// grpcScripted is an HTTP/2 endpoint that runs script once the first request's head has come.
func grpcScripted(t *testing.T, script func(frameConn)) string {
	return "h2c://" + gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
		w.ReadN(len(http2.ClientPreface))
		f := framesOn(w)
		f.next()
		script(f)
		_, _ = io.Copy(io.Discard, w.In)
	})
}

// grpcStatusOf returns the status of the next call to end, from its head or its trailers.
func grpcStatusOf(f frameConn) string {
	head := f.next()
	if head.Get("Grpc-Status") == "" && head.Get(":status") == "200" {
		head = f.next()
	}
	return head.Get("Grpc-Status")
}

func TestResetCodesMapToGRPCStatuses(t *testing.T) {
	type row struct {
		code      http2.ErrCode
		afterHead bool
		want      string
	}
	rows := map[string]row{"refused after the head": {http2.ErrCodeRefusedStream, true, "14"}}
	for code, want := range map[http2.ErrCode]string{
		http2.ErrCodeNo: "13", http2.ErrCodeProtocol: "13", http2.ErrCodeInternal: "13", http2.ErrCodeFlowControl: "13", 99: "13",
		http2.ErrCodeCancel: "1", http2.ErrCodeEnhanceYourCalm: "8", http2.ErrCodeInadequateSecurity: "7",
	} {
		rows[code.String()], rows[code.String()+" after the head"] = row{code, false, want}, row{code, true, want}
	}
	gwtest.Cases(t, rows, func(t *testing.T, tc row) {
		f := dialFrames(t, gwtest.Start(t, gwtest.Keys{}.YAML(grpcScripted(t, func(f frameConn) {
			if tc.afterHead {
				f.head(1, ":status: 200|content-type: application/grpc", false)
			}
			_ = f.WriteRSTStream(1, tc.code)
		}))))
		f.head(1, grpcPost, true)
		gwtest.Equal(t, "grpc-status", grpcStatusOf(f), tc.want)
	})
}

func TestGRPCTimeoutHoldsToTheEndAndBlamesNoEndpoint(t *testing.T) {
	const timeout = 300 * time.Millisecond
	head := func(f frameConn) { f.head(1, ":status: 200|content-type: application/grpc", false) }
	cancel := func(f frameConn) { // as grpc-go does at the deadline
		time.Sleep(timeout)
		_ = f.WriteRSTStream(1, http2.ErrCodeCancel)
	}
	gwtest.Cases(t, map[string]func(frameConn){
		"no head":                  func(frameConn) {},
		"cancelled":                cancel,
		"quiet after the head":     head,
		"cancelled after the head": func(f frameConn) { head(f); cancel(f) },
		"never quiet": func(f frameConn) {
			head(f)
			gwtest.Eventually(func() bool { return f.WriteData(1, false, make([]byte, 5)) != nil })
		},
	}, func(t *testing.T, script func(frameConn)) {
		g := gwtest.Start(t, gwtest.Keys{}.YAML(grpcScripted(t, script)))
		f := dialFrames(t, g)
		f.head(1, fmt.Sprint(grpcPost, "|grpc-timeout: ", timeout.Milliseconds(), "m"), false)
		gwtest.Equal(t, "grpc-status", grpcStatusOf(f), "4")
		g.AwaitMetric(1, "gw_endpoint_attempts_total")
		gwtest.Equal(t, "failures", g.Metric("gw_endpoint_failures_total"), 0)
	})
}

func TestDefaultBodyLimitBoundsEachGRPCMessage(t *testing.T) {
	type row struct {
		out      string
		keys     gwtest.Keys
		messages []int // in MiB
		want     string
	}
	gwtest.Cases(t, map[string]row{
		"long stream":       {"h2c", gwtest.Keys{}, []int{32, 1}, "0"},
		"large message":     {"h2c", gwtest.Keys{}, []int{1, 33}, "8"},
		"stated limit":      {"h2c", gwtest.Keys{Route: "max_request_bytes: 32MiB"}, []int{31, 2}, "8"},
		"payload_max_bytes": {"h2c", gwtest.Keys{Pool: "transport: {payload_max_bytes: 2MiB}"}, []int{1, 1, 1}, "8"},
		"HTTP/1.1 endpoint": {"h1", gwtest.Keys{}, []int{31, 2}, "8"},
	}, func(t *testing.T, tc row) {
		r := gwtest.Protocols{In: "h2c", Out: tc.out}.Start(t, tc.keys, func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.Copy(io.Discard, r.Body); err == nil {
				w.Header().Set("Grpc-Status", "0")
			}
		})
		var stream []io.Reader
		mebibyte := strings.Repeat("x", 1<<20)
		for _, n := range tc.messages {
			stream = append(stream, strings.NewReader(string(binary.BigEndian.AppendUint32([]byte{0}, uint32(n<<20)))))
			for range n {
				stream = append(stream, strings.NewReader(mebibyte))
			}
		}
		a := r.Ask("POST", "/", io.MultiReader(stream...), "Content-Type: application/grpc")
		gwtest.Equal(t, "grpc-status", a.Header.Get("Grpc-Status"), tc.want)
	})
}

func TestGRPCWebStreamMayBeQuiet(t *testing.T) {
	gwtest.Cases(t, map[string]string{"binary": "application/grpc-web+proto", "text": "Application/gRPC-Web-Text"}, func(t *testing.T, label string) {
		keys := gwtest.Keys{Listener: "body_timeout: 100ms", Pool: "transport: {call: 200ms, connect: 200ms}"}
		arrived, messages := make(chan struct{}), make(chan string, 1)
		defer close(messages)
		g := gwtest.Start(t, keys.YAML(gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/silent" {
				gwtest.Silent(w, r)
				return
			}
			close(arrived)
			w.Header().Set("Content-Type", label)
			for range 2 {
				_, _ = io.WriteString(w, <-messages)
				_ = http.NewResponseController(w).Flush()
			}
		})))
		c := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("POST / HTTP/1.1|Host: a|Content-Type: " + label + "||"))
		gwtest.Receive(t, "call", arrived)
		for _, message := range []string{"a", "b"} {
			outlastCall(t, g) // which is longer than body_timeout
			messages <- message
		}
		a := c.ReadResponse()
		gwtest.Equal(t, "response", fmt.Sprint(a.Text, " ", a.Err), "ab <nil>")
	})
}

func TestDefaultBodyLimitBoundsAnyOtherBodyWhole(t *testing.T) {
	t.Parallel()
	r := gwtest.Protocols{In: "h1", Out: "h2c"}.Start(t, gwtest.Keys{}, gwtest.Echo)
	a := gwtest.Dial(t, r.Address()).Ask("POST /", "Content-Type: application/grpc", fmt.Sprint("Content-Length: ", 32<<20+1))
	gwtest.Equal(t, "status", a.StatusCode, 413)
}

func TestOnlyAPostIsAGRPCWebCall(t *testing.T) {
	t.Parallel()
	keys := gwtest.Keys{Pool: "transport: {call: 200ms, connect: 200ms}"}
	r := gwtest.Protocols{In: "h1", Out: "h1"}.Start(t, keys, gwtest.Silent)
	gwtest.Equal(t, "status", gwtest.Dial(t, r.Address()).Ask("GET /", "Content-Type: application/grpc-web").StatusCode, 504)
}
