package e2e_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestHTTP3CarriesRequestsOfEverySize(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Top: "log: {access: true}"}, gwtest.Echo)
	c := s.client()
	for _, size := range []int{0, 1, 4000, 5000, 70_000, 3 << 20} {
		body := string(gwtest.Noise(size))
		got := c.Want(200, "POST /a%2Fb?c", body, "Cookie: a=1", "Cookie: b=2", "X-Name: value")
		gwtest.Equal(t, fmt.Sprint("whether a body came back, of ", size), got.Text == body, true)
		gwtest.Equal(t, "the protocol", got.Proto, "HTTP/3.0")
		gwtest.Equal(t, "the line", got.Header.Get("Got-Line"), "POST /a%2Fb?c")
		gwtest.Equal(t, "the cookies", got.Header["Got-Cookie"], []string{"a=1; b=2"})
		gwtest.Equal(t, "the client", got.Header.Get("Got-X-Forwarded-For"), "127.0.0.1")
		gwtest.Equal(t, "the scheme", got.Header.Get("Got-X-Forwarded-Proto"), "https")
	}
	c.Want(200, "HEAD /", "")
	gwtest.Equal(t, "connections", c.Dials.Load(), 1)
	s.AwaitMetric(7, "gw_http3_requests_total", `listener="main"`)
	s.AwaitMetric(1, "gw_http3_connections", `listener="main"`)
	gwtest.Await(t, "the access log", func() bool { return strings.Count(s.Log(), `"http":"3"`) == 7 })
}

func TestAltSvcOffersThePortThatTheClientAskedFor(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) { w.Header()["Alt-Svc"] = r.Header["Own"] })
	_, port, _ := net.SplitHostPort(s.Address())
	offer := func(protocol, host string, lines ...string) string {
		req := gwtest.NewRequest(t, "GET", "https://"+s.Address(), nil, lines...)
		req.Host = host
		resp, err := gwtest.HTTPClient(t, protocol, &tls.Config{RootCAs: s.authority.Pool}).Do(req)
		gwtest.Must(t, err)
		defer resp.Body.Close()
		return strings.Join(resp.Header["Alt-Svc"], "|")
	}
	for _, protocol := range []string{"h1-tls", "h2-tls"} {
		gwtest.Equal(t, "the offer", offer(protocol, s.Address()), `h3=":`+port+`"; ma=86400`)
		gwtest.Equal(t, "the offer with no port", offer(protocol, "[::1]"), `h3=":443"; ma=86400`)
		gwtest.Equal(t, "the endpoint's own", offer(protocol, "a", "Own: clear"), "clear")
	}
	s.reload(gwtest.Keys{}, "http3: false")
	gwtest.Equal(t, "the offer without the key", offer("h2-tls", "a"), "")
}

func TestHTTP3PassesTrailersAndInterimResponses(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "X-Sum")
		_, _ = w.Write(body)
		w.Header().Set("X-Sum", "got "+r.Trailer.Get("X-Sum"))
	})
	req := gwtest.NewRequest(t, "POST", "https://"+s.Address(), strings.NewReader("body"))
	req.Trailer = http.Header{"X-Sum": {"7"}}
	resp := s.begin(s.client(), req).ReadAll()
	gwtest.Equal(t, "the body and trailer", resp.Text+", "+resp.Trailer.Get("X-Sum"), "body, got 7")

	stream := sendFrames(t, s.dial(nil), headFrame("POST", "expect: 100-continue", "content-length: 2"))
	gwtest.Equal(t, "the first status", nextStatus(stream), "100")
	_, _ = stream.Write(dataFrame("ab"))
	gwtest.Must(t, stream.Close())
	gwtest.Equal(t, "the others", nextStatus(stream)+" "+nextStatus(stream), "103 200")
}

func TestHTTP3StreamsBothWaysAtOnce(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		_ = control.Flush()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
			fmt.Fprintln(w, lines.Text())
		}
	})
	upload, send := gwtest.Pipe(t)
	download := bufio.NewReader(s.begin(s.client(), gwtest.NewRequest(t, "POST", "https://"+s.Address(), upload)).Body)
	for n := range 20 {
		line := strings.Repeat("x", n*500) + "\n"
		_, _ = io.WriteString(send, line)
		got, err := download.ReadString('\n')
		gwtest.Must(t, err)
		gwtest.Equal(t, "the line", got, line)
	}
	gwtest.Must(t, send.Close())
	_, err := download.ReadByte()
	gwtest.Equal(t, "the end", err, io.EOF)
}

func TestHTTP3ResponseThatIsCutNeverLooksWhole(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "half")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	gwtest.Contains(t, fmt.Sprint(s.client().Do("GET /", "").Err), "H3_INTERNAL_ERROR")
}

func TestHTTP3ClientThatLeavesEndsItsCommand(t *testing.T) {
	events := make(chan string)
	s := startHTTP3(t, gwtest.Keys{}, func(_ http.ResponseWriter, r *http.Request) {
		events <- "came"
		<-r.Context().Done()
		events <- "ended"
	})
	conn := s.dial(nil)
	for _, closesConnection := range []bool{false, true} {
		stream := sendFrames(t, conn, headFrame("GET"))
		gwtest.Must(t, stream.Close())
		gwtest.Equal(t, "the event", gwtest.Receive(t, "the request", events), "came")
		if closesConnection {
			gwtest.Must(t, conn.CloseWithError(0x100, ""))
		}
		stream.CancelRead(0x10c)
		gwtest.Equal(t, "the event", gwtest.Receive(t, "its end", events), "ended")
	}
	s.AwaitMetric(0, "gw_http3_connections")
	s.AwaitMetric(0, "gw_memory_bytes")
}

func TestHTTP3RefusalArrivesDuringALargeUpload(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Route: "max_request_bytes: 100KiB"}, gwtest.Echo)
	c := s.client()
	c.Want(413, "POST /", strings.Repeat("x", 4<<20))
	unannounced := io.MultiReader(bytes.NewReader(gwtest.Noise(4 << 20)))
	gwtest.Equal(t, "the status", s.begin(c, gwtest.NewRequest(t, "POST", c.URL, unannounced)).StatusCode, 413)
	c.Want(200, "POST /", "small")
}

func TestHTTP3GuardsSeeWhereAClientHasMoved(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Route: "allow: [127.0.0.1/32]"}, gwtest.Echo)
	probe, err := net.ListenPacket("udp", "127.0.0.2:0")
	if err != nil {
		t.Skip("the system has only one loopback address")
	}
	gwtest.Must(t, probe.Close())
	conn := s.dial(nil)
	ask := func() string {
		stream := sendFrames(t, conn, headFrame("GET"))
		gwtest.Must(t, stream.Close())
		defer stream.CancelRead(0x10c)
		return nextStatus(stream)
	}
	gwtest.Equal(t, "the status", ask(), "200")
	path, err := conn.AddPath(gwtest.QUICTransport(t, "127.0.0.2"))
	gwtest.Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), gwtest.Timeout)
	defer cancel()
	gwtest.Must(t, path.Probe(ctx))
	gwtest.Must(t, path.Switch())
	gwtest.Await(t, "a refusal", func() bool { return ask() == "403" })
}

func TestHTTP3SendsNTLMToHTTP1(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, gwtest.Echo)
	stream := sendFrames(t, s.dial(nil), headFrame("GET", "authorization: NTLM TlRMTVNTUAABAAAA"))
	gwtest.Must(t, stream.Close())
	gwtest.Equal(t, "the reset", nextStatus(stream), "H3_VERSION_FALLBACK")
}
