package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// budgetConfig takes a sink and its route's ack. The budget is raised to 2 MiB.
const budgetConfig = `
limits: {buffer_bytes: 1MiB}
pools: {sink: {endpoints: [%q]}}
routes: [{name: events, pool: sink, max_request_bytes: 1MiB, signal: {ack: %s}}]
`

func paddedSignal(size int) string { return "{}" + strings.Repeat(" ", size-2) }

func awaitBuffered(t *testing.T, g *gwtest.Gateway, least int) {
	t.Helper()
	gwtest.Await(t, "buffered bytes", func() bool { return g.Metric("gw_buffer_bytes") >= float64(least) })
}

// beginUpload sends the start of a body, and returns the status that it will get.
func beginUpload(t *testing.T, client *http.Client, g *gwtest.Gateway, start string) (*io.PipeWriter, <-chan int) {
	t.Helper()
	body, more := gwtest.Pipe(t)
	request := gwtest.NewRequest(t, "POST", "http://"+g.Address()+"/", body)
	status := make(chan int, 1)
	go func() {
		response, err := client.Do(request)
		if err != nil {
			status <- 0
			return
		}
		status <- response.StatusCode
		response.Body.Close()
	}()
	_, err := io.WriteString(more, start)
	gwtest.Must(t, err)
	return more, status
}

func TestSlowestUploadMakesRoom(t *testing.T) {
	gwtest.Cases(t, map[string]string{"HTTP/1": "h1", "HTTP/2": "h2c"}, func(t *testing.T, protocol string) {
		g, c := gwtest.Startf(t, budgetConfig, gwtest.Upstream(t, gwtest.Echo), "queued")
		gwtest.Equal(t, "the limit", g.Metric("gw_buffer_max_bytes"), 2<<20)
		client := gwtest.HTTPClient(t, protocol, nil)
		_, slowest := beginUpload(t, client, g, paddedSignal(1000<<10))
		awaitBuffered(t, g, 1000<<10)
		rest, later := beginUpload(t, client, g, paddedSignal(400<<10))
		awaitBuffered(t, g, 1400<<10)

		c.Want(202, "POST /", paddedSignal(900<<10))
		gwtest.Equal(t, "the slowest", gwtest.Receive(t, "a status", slowest), 408)
		gwtest.Must(t, rest.Close())
		gwtest.Equal(t, "the other", gwtest.Receive(t, "a status", later), 202)
		g.AwaitMetric(1, "gw_buffer_requests_ended_total")
		g.AwaitMetric(0, "gw_buffer_bytes")
	})
}

func TestAnnouncedBytesTakeNoRoom(t *testing.T) {
	g, c := gwtest.Startf(t, budgetConfig, gwtest.Upstream(t, gwtest.Echo), "queued")
	for range 10 {
		gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("POST / HTTP/1.1|Host: a|Content-Length: 1000000||{"))
	}
	g.AwaitMetric(10<<10, "gw_buffer_bytes")
	c.Want(202, "POST /", paddedSignal(1<<20))
	gwtest.Equal(t, "requests ended", g.Metric("gw_buffer_requests_ended_total"), 0)
}

func TestFullBudgetRefusesWhenNoneHasStalled(t *testing.T) {
	endpoint := gwtest.NewRecorder(t, 200)
	release := endpoint.Hold()
	g, c := gwtest.Startf(t, "limits: {buffer_bytes: 256KiB}"+gwtest.PoolConfig, gwtest.Upstream(t, endpoint.ServeHTTP), "")
	body := paddedSignal(64 << 10)
	var held []<-chan gwtest.Response
	for i := range 4 {
		held = append(held, c.Begin("POST /", body))
		g.AwaitMetric(float64(i+1), "gw_commands_inflight")
		endpoint.Await(t, i+1)
	}
	gwtest.Contains(t, c.Want(503, "POST /", body).Text, "limits.buffer_bytes")
	multiplexed := gwtest.NewClient(t, "http://"+g.Address())
	multiplexed.UseHTTP2()
	gwtest.Contains(t, multiplexed.Want(503, "POST /", body).Text, "limits.buffer_bytes")
	held = append(held, c.Begin("POST /", "small"))
	endpoint.Await(t, 5)

	release()
	for _, response := range held {
		gwtest.Equal(t, "a held command", gwtest.Receive(t, "a response", response).StatusCode, 200)
	}
	g.AwaitMetric(0, "gw_buffer_bytes")
	multiplexed.Want(200, "POST /", body)
}

func TestUnpackedBytesNeedRoom(t *testing.T) {
	g, c := gwtest.Startf(t, budgetConfig, gwtest.Upstream(t, gwtest.Echo), "queued")
	client := gwtest.HTTPClient(t, "h1", nil)
	_, slowest := beginUpload(t, client, g, paddedSignal(1000<<10))
	awaitBuffered(t, g, 1000<<10)
	beginUpload(t, client, g, paddedSignal(400<<10))
	awaitBuffered(t, g, 1400<<10)
	c.Want(202, "POST /", gwtest.Gzip(paddedSignal(1<<20)), "Content-Encoding: gzip")
	gwtest.Equal(t, "the slowest", gwtest.Receive(t, "a status", slowest), 408)
}

func TestWaitingSendersHoldNoBody(t *testing.T) {
	sink := gwtest.NewRecorder(t, 204)
	release := sink.Hold()
	g, _ := gwtest.Startf(t, budgetConfig, gwtest.Upstream(t, sink.ServeHTTP), "delivered")
	var senders []*gwtest.RawConn
	for i := range 8 {
		body, coding := paddedSignal(1<<20), "identity"
		if i%2 == 0 {
			body, coding = gwtest.Gzip(body), "gzip"
		}
		head := fmt.Sprintf("POST / HTTP/1.1|Host: a|Content-Encoding: %s|Content-Length: %d||", coding, len(body))
		senders = append(senders, gwtest.Dial(t, g.Address()).Send(gwtest.CRLF(head)+body))
		g.AwaitMetric(float64(i+1), "gw_signals_accepted_total")
	}
	g.AwaitMetric(0, "gw_buffer_bytes")
	release()
	for _, sender := range senders {
		gwtest.Equal(t, "status", sender.ReadResponse().StatusCode, 200)
	}
}
