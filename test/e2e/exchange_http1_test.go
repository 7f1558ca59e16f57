package e2e_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

var addedLines = regexp.MustCompile(`(?m)^((X-Forwarded-\w+|X-Request-Id|Via): .*|Connection: keep-alive\r)\n`)

var dateLine = regexp.MustCompile(`(?m)^Date: .*\n`)

func TestBytesPassAsTheyCame(t *testing.T) {
	const get, ok, chunks = "GET / HTTP/1.1|Host: a||", "HTTP/1.1 200 OK|Content-Length: 2||ok", "HTTP/1.1 200 OK|Transfer-Encoding: chunked|"
	big := "X-Big: " + strings.Repeat("x", 30_000) + "|"
	// sent and response are changed into seen and got, where those are given.
	type row struct {
		sent, seen, response, got string
		closes                    bool
	}
	gwtest.Cases(t, map[string]row{
		"odd target":       {sent: "GET /q/%2F/a//caf%c3%a9;v=1?b=1;2&a=%20+%zz? HTTP/1.1|Host: A.test:81||", response: ok},
		"empty query":      {sent: "GET /item? HTTP/1.1|Host: a||", response: ok},
		"asterisk":         {sent: "OPTIONS * HTTP/1.1|Host: a||", response: ok},
		"absolute target":  {sent: "GET http://b.test?q HTTP/1.1|Host: a||", seen: "GET /?q HTTP/1.1|Host: b.test||", response: ok},
		"any method":       {sent: "M-search / HTTP/1.1|Host: a|Content-Length: 1||x", response: ok},
		"GET with a body":  {sent: "GET / HTTP/1.1|Host: a|Content-Length: 1||x", response: ok},
		"POST with none":   {sent: "POST / HTTP/1.1|Host: a||", response: "HTTP/1.1 204 No Content||"},
		"large heads":      {sent: "GET / HTTP/1.1|Host: a|" + big + "|", response: "HTTP/1.1 204 No Content|" + big + "|"},
		"spare blank line": {sent: "|" + get, seen: get, response: ok},
		"order, case and repeats": {
			sent:     "PUT / HTTP/1.1|Host: a|b: 1|Cookie: x=1|content-length: 0|A: |B: \xff|Cookie: j={\"k\":1}|Content-Type: a|Content-Type: b||",
			response: "HTTP/1.1 299 Fine, thanks|set-cookie: a=1|Content-Length: 1|X: y|Set-Cookie: a=2; Path=/y||x"},
		"hop-by-hop": {
			sent: "GET / HTTP/1.1|Host: a|Connection: X-Hop, keep-alive|X-Hop: 1|Keep-Alive: 5|Proxy-Connection: x|TE: gzip|Upgrade: x||", seen: get,
			response: "HTTP/1.1 200 OK|Connection: close, X-Hop|X-Hop: 1|Keep-Alive: 5|Content-Length: 2||ok", got: ok},
		"framing named in Connection": {sent: "PUT / HTTP/1.1|Host: a|Connection: Content-Length, Host|Content-Length: 1||x", seen: "PUT / HTTP/1.1|Host: a|Content-Length: 1||x", response: ok},
		"h2c offer":                   {sent: "GET / HTTP/1.1|Host: a|Connection: Upgrade, HTTP2-Settings|Upgrade: h2c|HTTP2-Settings: AA||", seen: get, response: ok},
		"declined upgrade":            {sent: "GET / HTTP/1.1|Host: a|Connection: Upgrade|Upgrade: websocket||", response: ok},
		"HEAD":                        {sent: "HEAD / HTTP/1.1|Host: a||", response: "HTTP/1.1 200 OK|Content-Length: 5000||"},
		"HEAD of chunks":              {sent: "HEAD / HTTP/1.1|Host: a||", response: chunks + "|", got: "HTTP/1.1 200 OK||"},
		"304 with a length":           {sent: get, response: "HTTP/1.1 304 Not Modified|Content-Length: 9||"},
		"interim responses":           {sent: get, response: "HTTP/1.1 102 Processing||HTTP/1.1 103 Early Hints|Link: <a>||" + ok},
		"trailers": {
			sent:     "PUT / HTTP/1.1|Host: a|Transfer-Encoding: chunked||1;ext=1|x|0|X-Sum: 1|X-Real-IP: 10.0.0.1|Content-Length: 3||",
			seen:     "PUT / HTTP/1.1|Host: a|Transfer-Encoding: chunked||1|x|0|X-Sum: 1||",
			response: chunks + "|1|y|0|X-Sum: 2||"},
		"trailers named in Connection": {
			sent:     "PUT / HTTP/1.1|Host: a|Connection: x-hop|Transfer-Encoding: chunked||1|x|0|X-Hop: 1|X-Sum: 1||",
			seen:     "PUT / HTTP/1.1|Host: a|Transfer-Encoding: chunked||1|x|0|X-Sum: 1||",
			response: chunks + "Connection: A, X-Sum||1|y|0|X-Hop: 2|x-sum: 2||",
			got:      chunks + "|1|y|0|X-Hop: 2||"},
		"ended by close":      {sent: get, response: "HTTP/1.0 200 OK||all", got: chunks + "|3|all|0||"},
		"chunks and a length": {sent: get, response: chunks + "Content-Length: 1||2|ok|0||", got: chunks + "|2|ok|0||"},
		"bare LF in response": {sent: get, response: "HTTP/1.1 200 OK\nContent-Length : 2\n\nok", got: ok},
		"client says close":   {sent: "GET / HTTP/1.1|Host: a|Connection: close||", seen: get, response: ok, got: "HTTP/1.1 200 OK|Content-Length: 2|Connection: close||ok", closes: true},
		"HTTP/1.0": {sent: "GET / HTTP/1.0|Host: a|Connection: keep-alive||", seen: get,
			response: "HTTP/1.1 103 Early Hints||" + chunks + "|2|ok|0||", got: "HTTP/1.1 200 OK|Connection: close||ok", closes: true},
		"HTTP/1.0 kept alive": {sent: "GET / HTTP/1.0|Host: a|Connection: Keep-Alive||", seen: get, response: ok, got: "HTTP/1.1 200 OK|Content-Length: 2|Connection: keep-alive||ok"},
	}, func(t *testing.T, tc row) {
		if tc.seen == "" {
			tc.seen = tc.sent
		}
		if tc.got == "" {
			tc.got = tc.response
		}
		seen := make(chan string, 1)
		up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
			head := addedLines.ReplaceAllString(w.ReadHead(), "")
			seen <- head + w.ReadN(max(len(gwtest.CRLF(tc.seen))-len(head), 0))
			w.Send(gwtest.CRLF(tc.response))
		})
		g := gwtest.Start(t, strings.Replace(gwtest.Keys{}.YAML(up), "routes: [", "routes: [{host: next, respond: {status: 201}}, ", 1))
		c := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF(tc.sent))
		got := c.ReadN(len(gwtest.CRLF(tc.got + "Date: " + http.TimeFormat + "|")))
		gwtest.Equal(t, "response", dateLine.ReplaceAllString(got, ""), gwtest.CRLF(tc.got))
		gwtest.Equal(t, "request", gwtest.Receive(t, "request", seen), gwtest.CRLF(tc.seen))
		if tc.closes {
			c.WantClose()
		} else {
			gwtest.Equal(t, "next status", c.Ask("GET /", "Host: next").StatusCode, 201)
		}
	})
}

func TestPipelinedRequestsKeepTheirOrderHoweverTheyAreSplit(t *testing.T) {
	text := gwtest.CRLF("POST /1 HTTP/1.1|Host: a|Content-Length: 3||one|POST /2 HTTP/1.1|Host: a|Transfer-Encoding: chunked||1|t|2|wo|0||GET /3 HTTP/1.0||")
	gwtest.Cases(t, map[string]int{"together": len(text), "in sevens": 7, "byte by byte": 1}, func(t *testing.T, size int) {
		c := gwtest.Dial(t, gwtest.StartEcho(t, gwtest.Keys{}).Address())
		for i := 0; i < len(text); i += size {
			c.Send(text[i:min(i+size, len(text))])
		}
		for _, want := range []string{"POST /1 one", "POST /2 two", "GET /3 "} {
			a := c.ReadResponse()
			gwtest.Equal(t, "response", a.Header.Get("Got-Line")+" "+a.Text, want)
		}
		c.WantClose()
	})
}

func TestBadRequestsAreRefusedAndHideNoOther(t *testing.T) {
	const post, chunked = "POST / HTTP/1.1|Host: a|", "POST / HTTP/1.1|Host: a|Transfer-Encoding: chunked||"
	type row struct {
		text   string
		status int
	}
	gwtest.Cases(t, map[string]row{
		"length and chunks":     {post + "Content-Length: 5|Transfer-Encoding: chunked||0||", 400},
		"two lengths":           {post + "Content-Length: 0|Content-Length: 1||x", 400},
		"list of lengths":       {post + "Content-Length: 1, 1||x", 400},
		"signed length":         {post + "Content-Length: +1||x", 400},
		"huge length":           {post + "Content-Length: 18446744073709551617||x", 400},
		"other coding":          {post + "Transfer-Encoding: gzip, chunked||0||", 501},
		"chunked not last":      {post + "Transfer-Encoding: chunked, gzip||0||", 400},
		"chunked listed twice":  {post + "Transfer-Encoding: chunked, chunked||0||", 400},
		"identity coding":       {post + "Transfer-Encoding: identity||", 400},
		"chunked twice":         {post + "Transfer-Encoding: chunked|Transfer-Encoding: chunked||0||", 400},
		"chunks in HTTP/1.0":    {"POST / HTTP/1.0|Transfer-Encoding: chunked||0||", 400},
		"space before colon":    {post + "Transfer-Encoding : chunked||0||", 400},
		"folded line":           {post + "X: a| Content-Length: 1||", 400},
		"folded first line":     {"GET / HTTP/1.1| X: y|Host: a||", 400},
		"bare LF":               {post + "X: a\nContent-Length: 1||x", 400},
		"bare LF as blank line": {post + "\n", 400},
		"bare CR":               {post + "X: a\rb||", 400},
		"NUL":                   {post + "X: a\x00||", 400},
		"no Host":               {"GET / HTTP/1.1||", 400},
		"two Hosts":             {post + "Host: b||", 400},
		"path in Host":          {"GET / HTTP/1.1|Host: a/b||", 400},
		"space in target":       {"GET /a b HTTP/1.1|Host: a||", 400},
		"other scheme":          {"GET ftp://a/ HTTP/1.1|Host: a||", 400},
		"CONNECT":               {"CONNECT a:443 HTTP/1.1|Host: a||", 400},
		"CONNECT to a path":     {"CONNECT / HTTP/1.1|Host: a||", 400},
		"HTTP/3":                {"GET / HTTP/3.0|Host: a||", 505},
		"TLS on a plain port":   {"\x16\x03\x01", 400},
		"bad chunk size":        {chunked + "0x1|x|0||", 400},
		"huge chunk size":       {chunked + "10000000000000001|x|0||", 400},
		"chunk runs over":       {chunked + "1|xyz0||", 400},
		"bare LF in chunk line": {chunked + "1;\nx|0||", 400},
		"bad trailer":           {chunked + "0|GET / HTTP/1.1||", 400},
		"large head":            {post + "X: " + strings.Repeat("x", 9000) + "||", 431},
		"many lines":            {post + strings.Repeat("X:|", 1025) + "|", 431},
		"large body":            {post + "Content-Length: 1001||", 413},
		"large, and expected":   {post + "Expect: 100-continue|Content-Length: 1001||", 413},
		"slow body":             {post + "Content-Length: 1000||", 408},
	}, func(t *testing.T, tc row) {
		up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
			if all, _ := io.ReadAll(w.In); len(all) > 0 && (!strings.HasPrefix(tc.text, chunked) || strings.HasSuffix(string(all), "0\r\n\r\n")) {
				t.Errorf("the endpoint got %q", all)
			}
		})
		keys := gwtest.Keys{Listener: "max_header_bytes: 8KiB", Route: "max_request_bytes: 1000"}
		if tc.status == 408 {
			keys.Listener = "body_timeout: 50ms"
		}
		c := gwtest.Dial(t, gwtest.Start(t, keys.YAML(up)).Address()).Send(gwtest.CRLF(tc.text + "GET /hidden HTTP/1.1|Host: a||"))
		a := c.ReadResponse()
		gwtest.Equal(t, "status and close", fmt.Sprint(a.StatusCode, a.Close), fmt.Sprint(tc.status, true))
		c.WantClose()
	})
}

func TestBrokenResponsesAre502(t *testing.T) {
	const ok = "HTTP/1.1 200 OK|"
	gwtest.Cases(t, map[string]string{
		"nothing":          "",
		"another protocol": "SSH-2.0-x|",
		"half a head":      ok + "X: ",
		"bad status":       "HTTP/1.1 20 OK||",
		"two lengths":      ok + "Content-Length: 1|Content-Length: 2||ab",
		"negative length":  ok + "Content-Length: -1||",
		"other coding":     ok + "Transfer-Encoding: gzip||",
		"control byte":     ok + "X: a\rb||",
		"folded line":      ok + "X: a| b||",
		"large head":       ok + "X: " + strings.Repeat("x", 200<<10) + "||",
		"unasked upgrade":  "HTTP/1.1 101 Switching Protocols|Connection: Upgrade|Upgrade: x||",
		"endless interims": strings.Repeat("HTTP/1.1 100 Continue||", 200) + ok + "|",
		"over the payload": ok + "Content-Length: 101||",
	}, func(t *testing.T, response string) {
		var runs atomic.Int64
		up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) { w.ReadHead(); runs.Add(1); w.Send(gwtest.CRLF(response)) })
		c := gwtest.Dial(t, gwtest.Start(t, gwtest.Keys{Pool: "transport: {payload_max_bytes: 100}"}.YAML(up)).Address())
		for range 2 { // the client's connection outlives the endpoint's
			gwtest.Equal(t, "status", c.Ask("POST /").StatusCode, 502)
		}
		gwtest.Equal(t, "runs", runs.Load(), 2)
	})
}

func TestSurplusOfOneResponseReachesNoOtherClient(t *testing.T) {
	t.Parallel()
	up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
		for w.ReadHead() != "" {
			w.Send(gwtest.CRLF("HTTP/1.1 200 OK|Content-Length: 2||okHTTP/1.1 200 OK|Content-Length: 2||no"))
		}
	})
	g := gwtest.Start(t, gwtest.Keys{}.YAML(up))
	for range 3 {
		gwtest.Equal(t, "body", gwtest.Dial(t, g.Address()).Ask("GET /").Text, "ok")
	}
}

func TestCutResponseResetsAnHTTP10Client(t *testing.T) {
	t.Parallel()
	up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
		w.ReadHead()
		w.Send(gwtest.CRLF("HTTP/1.1 200 OK|Transfer-Encoding: chunked||4|half|"))
	})
	c := gwtest.Dial(t, gwtest.Start(t, gwtest.Keys{}.YAML(up)).Address()).Send(gwtest.CRLF("GET / HTTP/1.0||"))
	if all, err := io.ReadAll(c.In); err == nil {
		t.Errorf("%q looks whole", all)
	}
}

// A connection that a response leaves open must take another request.
func TestResponseBeforeTheBodyKeepsItsWordAboutTheConnection(t *testing.T) {
	type row struct {
		path, response string
		closes         bool
	}
	gwtest.Cases(t, map[string]row{
		"gw's own":           {path: "/fixed", closes: true},
		"refusal":            {"/", "HTTP/1.1 403 Forbidden|Content-Length: 0||", true},
		"yes, then reads":    {"/", "HTTP/1.1 200 OK|Content-Length: 0||", false},
		"yes, and hangs up":  {"/", "HTTP/1.1 200 OK|Content-Length: 0|Connection: close||", false},
		"yes, with no sizes": {"/", "HTTP/1.0 204 No Content||", false},
	}, func(t *testing.T, tc row) {
		read := make(chan int64, 1)
		up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
			w.ReadHead()
			n, _ := io.CopyN(io.Discard, w.Send(gwtest.CRLF(tc.response)).In, 100_000)
			read <- n
		})
		g := gwtest.Start(t, strings.Replace(gwtest.Keys{}.YAML(up), "routes: [", "routes: [{path: /fixed, respond: {body: hello}}, ", 1))
		c := gwtest.Dial(t, g.Address())
		gwtest.Equal(t, "close", c.Ask("POST "+tc.path, "Content-Length: 100000").Close, tc.closes)
		if c.Send(strings.Repeat("x", 100_000)); tc.closes {
			c.WantClose()
			return
		}
		gwtest.Equal(t, "next response", c.Ask("GET /fixed").Text, "hello")
		if strings.HasSuffix(tc.response, "Length: 0||") {
			gwtest.Equal(t, "bytes at the endpoint", gwtest.Receive(t, "body", read), 100_000)
		}
	})
}

func TestHeadAndIdleTimeouts(t *testing.T) {
	type row struct {
		keys, sent string
		status     int
	}
	gwtest.Cases(t, map[string]row{
		"silent from the start": {"header_timeout: 50ms", "", 0},
		"silent before PROXY":   {"header_timeout: 50ms, proxy_protocol: true, trusted_proxies: [127.0.0.1]", "", 0},
		"slow head":             {"header_timeout: 500ms", "GET / HTTP/1.1|Ho", 408},
		"idle":                  {"idle_timeout: 50ms", "GET / HTTP/1.1|Host: a||", 200},
	}, func(t *testing.T, tc row) {
		c := gwtest.Dial(t, gwtest.StartEcho(t, gwtest.Keys{Listener: tc.keys}).Address()).Send(gwtest.CRLF(tc.sent))
		if tc.status != 0 {
			gwtest.Equal(t, "status", c.ReadResponse().StatusCode, tc.status)
		}
		c.WantClose()
	})
}

func TestSlowClientTakesNoTimeFromTheEndpoint(t *testing.T) {
	big := strings.Repeat("x", 70_000)
	gwtest.Cases(t, map[string][2]string{
		"before the request": {"", "GET / HTTP/1.1|Host: a||"},
		"in the head":        {"GET / HTTP/1.1|", "Host: a||"},
		"in a small body":    {"PUT / HTTP/1.1|Host: a|Content-Length: 2||x", "y"},
		"in a large body":    {"PUT / HTTP/1.1|Host: a|Content-Length: 70001||" + big, "y"},
	}, func(t *testing.T, parts [2]string) {
		up := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/silent" {
				gwtest.Silent(w, r)
				return
			}
			gwtest.Echo(w, r)
		})
		g := gwtest.Start(t, gwtest.Keys{Pool: "transport: {call: 500ms, connect: 500ms}"}.YAML(up))
		c := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF(parts[0]))
		outlastCall(t, g)
		gwtest.Equal(t, "status", c.Send(gwtest.CRLF(parts[1])).ReadResponse().StatusCode, 200)
	})
}

func TestUpgrades(t *testing.T) {
	const switched = "HTTP/1.1 101 Switching Protocols|Sec-WebSocket-Accept: k|Connection: Upgrade|Upgrade: websocket||"
	open := func(t *testing.T, keys gwtest.Keys, script func(*gwtest.RawConn)) (g *gwtest.Gateway, dial func() *gwtest.RawConn) {
		g = gwtest.Start(t, keys.YAML(gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
			if head := w.ReadHead(); !strings.HasSuffix(head, gwtest.CRLF("Connection: Upgrade|Upgrade: websocket||")) {
				t.Errorf("the endpoint got %q", head)
			}
			script(w.Send(gwtest.CRLF(switched + "hi")))
		})))
		return g, func() *gwtest.RawConn {
			c := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("GET / HTTP/1.1|Host: a|Connection: keep-alive, Upgrade|Upgrade: websocket||early"))
			gwtest.Equal(t, "response", c.ReadHead()+c.ReadN(2), gwtest.CRLF(switched+"hi"))
			return c
		}
	}
	echo := func(w *gwtest.RawConn) { _, _ = io.Copy(w, w.In); w.Send("bye") }
	gwtest.Cases(t, map[string]func(*testing.T){
		"client ends first": func(t *testing.T) {
			g, dial := open(t, gwtest.Keys{}, echo)
			c, data := dial(), string(gwtest.Noise(1<<20))
			go func() { _ = c.Send(data).Conn.(*net.TCPConn).CloseWrite() }()
			gwtest.Equal(t, "echo", c.ReadN(len(data)+8), "early"+data+"bye")
			c.WantClose()
			g.AwaitMetric(1, "gw_requests_total", `code="101"`)
		},
		"endpoint ends first": func(t *testing.T) {
			got := make(chan string, 1)
			_, dial := open(t, gwtest.Keys{}, func(w *gwtest.RawConn) { _ = w.Conn.(*net.TCPConn).CloseWrite(); got <- w.ReadN(9) })
			c := dial()
			c.WantClose()
			c.Send("late")
			gwtest.Equal(t, "bytes at the endpoint", gwtest.Receive(t, "bytes", got), "earlylate")
		},
		"idle limit, put off by traffic one way": func(t *testing.T) {
			got := make(chan string, 2)
			_, dial := open(t, gwtest.Keys{Listener: "stream_idle_timeout: 500ms, body_timeout: 20ms"}, func(w *gwtest.RawConn) { got <- w.ReadN(1 << 16) })
			c, sent := dial(), "early"
			for range 2 {
				dial() // a quiet one
				gwtest.Await(t, "the end of a quiet upgrade", func() bool {
					c.Send(".")
					sent += "."
					return len(got) > 0
				})
				gwtest.Equal(t, "bytes of the quiet upgrade", <-got, "early")
			}
			c.WantClose()
			gwtest.Equal(t, "bytes at the endpoint", gwtest.Receive(t, "bytes", got), sent)
		},
		"beyond pool_size and max_inflight": func(t *testing.T) {
			_, dial := open(t, gwtest.Keys{Pool: "transport: {pool_size: 1}", Top: "limits: {max_inflight: 1}"}, echo)
			for range 3 {
				gwtest.Equal(t, "echo", dial().ReadN(5), "early")
			}
		},
	}, func(t *testing.T, test func(*testing.T)) { test(t) })
}
