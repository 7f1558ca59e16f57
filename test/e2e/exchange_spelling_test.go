package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gw/gw/internal/gwtest"
)

// spelledLine is a header line. In its value, a part between < and > is a
// token that HTTP defines as case-insensitive, and ~ is optional whitespace.
type spelledLine struct{ name, value string }

// spelledMessage is a message that can be written in many ways that all mean the same.
type spelledMessage struct {
	first    string
	lines    []spelledLine
	body     string // as it goes on the wire, up to the trailers
	trailers []spelledLine
}

// speller chooses among those ways. Without a rapid.T it takes the usual one.
type speller struct{ *rapid.T }

func (s speller) letters(text string) string {
	if s.T == nil {
		return text
	}
	switch rapid.IntRange(0, 3).Draw(s.T, "case") {
	case 0:
		return strings.ToLower(text)
	case 1:
		return strings.ToUpper(text)
	case 2:
		return strings.ToLower(text[:1]) + strings.ToUpper(text[1:])
	}
	return text
}

func (s speller) space() string {
	if s.T == nil {
		return " "
	}
	return rapid.SampledFrom([]string{"", " ", "\t", " \t "}).Draw(s.T, "space")
}

func (s speller) value(pattern string) (text string) {
	for _, part := range strings.Split(pattern, "<") {
		if token, rest, found := strings.Cut(part, ">"); found {
			part = s.letters(token) + rest
		}
		text += part
	}
	for strings.Contains(text, "~") {
		text = strings.Replace(text, "~", s.space(), 1)
	}
	return text
}

func (s speller) block(lines []spelledLine) (text string) {
	if s.T != nil && len(lines) > 0 {
		lines = rapid.Permutation(lines).Draw(s.T, "order")
	}
	for _, line := range lines {
		text += s.letters(line.name) + ":" + s.value("~"+line.value+"~") + "\r\n"
	}
	return text + "\r\n"
}

// writes returns a message in the pieces that it is written in.
func (s speller) writes(m spelledMessage) (pieces []string) {
	text := m.first + "\r\n" + s.block(m.lines) + m.body
	if m.trailers != nil {
		text += s.block(m.trailers)
	}
	for cuts := 0; s.T != nil && cuts < 3; cuts++ {
		at := rapid.IntRange(0, len(text)).Draw(s.T, "cut")
		pieces, text = append(pieces, text[:at]), text[at:]
	}
	return append(pieces, text)
}

var spelledRequests = []spelledMessage{
	{first: "GET /app HTTP/1.1", lines: []spelledLine{
		{"Host", "<app.test>"}, {"Authorization", "<Bearer> secret"}, {"X-Tenant", "a"}, {"Origin", "https://page.test"},
		{"Connection", "<keep-alive>~,~<X-Hop>~,~<TE>"}, {"X-Hop", "1"}, {"TE", "<trailers>"}, {"X-Drop", "1"},
		{"X-Forwarded-For", "192.0.2.1"}, {"Client-Cert", ":forged:"},
	}},
	{first: "POST <http>://<app.test>/app HTTP/1.1", body: "hello", lines: []spelledLine{
		{"Host", "other.test"}, {"Authorization", "<Bearer> secret"}, {"X-Tenant", "a"}, {"Content-Length", "5"}, {"Connection", "<close>"},
	}},
	{first: "PUT /app HTTP/1.1", body: "5\r\nhello\r\n0\r\n", trailers: []spelledLine{{"X-Sum", "7"}, {"Host", "late.test"}}, lines: []spelledLine{
		{"Host", "<app.test>"}, {"Authorization", "<Bearer> secret"}, {"X-Tenant", "a"}, {"Transfer-Encoding", "<chunked>"}, {"Expect", "<100-continue>"},
	}},
	{first: "GET /app HTTP/1.0", lines: []spelledLine{{"Host", "<app.test>"}, {"X-Tenant", "a"}, {"Connection", "<keep-alive>"}}},
	{first: "POST /events HTTP/1.1", body: "{}\n{}\n", lines: []spelledLine{
		{"Host", "<app.test>"}, {"Content-Length", "6"}, {"Content-Type", "<application/x-ndjson>"}, {"Content-Encoding", "<identity>"},
	}},
}

var spelledResponses = []spelledMessage{
	{first: "HTTP/1.1 200 OK", body: "ok", lines: []spelledLine{
		{"Content-Length", "2"}, {"Connection", "<close>~,~<X-Hop>"}, {"X-Hop", "1"}, {"Server", "hidden"}, {"Keep-Alive", "<timeout>=5"},
	}},
	{first: "HTTP/1.1 201 Created", body: "2\r\nok\r\n0\r\n", trailers: []spelledLine{{"X-Sum", "9"}, {"Content-Length", "1"}}, lines: []spelledLine{
		{"Transfer-Encoding", "<chunked>"}, {"Connection", "<close>"}, {"Set-Cookie", "a=B"},
	}},
}

// meaning is a header without what differs from one exchange to the next, or passes as it was spelled.
func meaning(header http.Header) string {
	header = header.Clone()
	for _, name := range []string{"X-Request-Id", "Date", "Via", "Authorization"} {
		header.Del(name)
	}
	if host := header.Get("X-Forwarded-Host"); host != "" {
		header.Set("X-Forwarded-Host", strings.ToLower(host))
	}
	return fmt.Sprint(header)
}

func TestSpellingChangesNoResult(t *testing.T) {
	t.Parallel()
	toRespond, seen := make(chan []string, 1), make(chan string, 1)
	endpoint := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
		req, err := http.ReadRequest(w.In)
		if err != nil {
			return
		}
		body, _ := io.ReadAll(req.Body)
		seen <- fmt.Sprintln(req.Method, req.RequestURI, strings.ToLower(req.Host), meaning(req.Header), string(body), req.Trailer)
		for _, piece := range <-toRespond {
			w.Send(piece)
		}
	})
	g := gwtest.Start(t, fmt.Sprintf(`
pools: {app: {endpoints: [%q]}, sink: {endpoints: [%q]}}
routes:
  - {name: events, host: app.test, path: /events, pool: sink, signal: {ack: queued}}
  - name: app
    host: app.test
    path: /app
    headers: {X-Tenant: a}
    bearer: {file: %q}
    cors: {origins: ["https://page.test"]}
    request_headers: {remove: [X-Drop]}
    response_headers: {remove: [Server]}
    pool: app`, endpoint, gwtest.Upstream(t, gwtest.Echo), gwtest.File(t, "tokens", "secret\n")))

	exchange := func(s speller, request, response spelledMessage) (status int, result string) {
		c, err := net.Dial("tcp", g.Address())
		if err != nil {
			return 0, err.Error()
		}
		defer c.Close()
		request.first = s.value(request.first)
		pieces := s.writes(request)
		toRespond <- s.writes(response)
		for _, piece := range pieces {
			_, _ = io.WriteString(c, piece)
		}
		for in := bufio.NewReader(c); status < 200; {
			resp, err := http.ReadResponse(in, nil)
			if err != nil {
				return 0, err.Error()
			}
			body, err := io.ReadAll(resp.Body)
			_ = resp.Body.Close()
			status, result = resp.StatusCode, fmt.Sprintln(resp.Close, meaning(resp.Header), string(body), resp.Trailer, err)
		}
		select {
		case got := <-seen:
			return status, got + result
		case <-toRespond: // gw responded by itself
			return status, result
		}
	}

	var statuses []int
	for _, request := range spelledRequests {
		status, _ := exchange(speller{}, request, spelledResponses[0])
		statuses = append(statuses, status)
	}
	if want := []int{200, 200, 200, 401, 202}; !slices.Equal(statuses, want) {
		t.Fatalf("in the usual spelling, the statuses are %v, want %v", statuses, want)
	}
	rapid.Check(t, func(t *rapid.T) {
		request := rapid.SampledFrom(spelledRequests).Draw(t, "request")
		response := rapid.SampledFrom(spelledResponses).Draw(t, "response")
		wantStatus, want := exchange(speller{}, request, response)
		if status, got := exchange(speller{t}, request, response); status != wantStatus || got != want {
			t.Fatalf("got %d %s\nwant %d %s", status, got, wantStatus, want)
		}
	})
}
