package demo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	usual      = 3 * time.Millisecond
	slow       = 60 * time.Millisecond
	sinkDelay  = 20 * time.Millisecond
	workTime   = 500 * time.Millisecond
	flapPeriod = 20 * time.Second
	flapDown   = 6 * time.Second
)

// app responds, after a delay, with its name and what it was asked.
func app(name string, delay time.Duration) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		n, _ := io.Copy(io.Discard, bodyOf(ctx))
		time.Sleep(delay)
		if id := ctx.Request.Header.Peek("Gw-Wait-Id"); len(id) > 0 {
			go finishLater(string(ctx.Request.Header.Peek("Gw-Reply-To")), string(id), name)
			ctx.SetStatusCode(fasthttp.StatusAccepted)
			return
		}
		ctx.SetContentType("application/json")
		_ = json.NewEncoder(ctx).Encode(struct {
			Endpoint string `json:"endpoint"`
			Method   string `json:"method"`
			Path     string `json:"path"`
			Bytes    int64  `json:"bytes"`
		}{name, string(ctx.Method()), string(ctx.Path()), n})
	}
}

// finishLater is the worker of an awaited command.
func finishLater(replyTo, id, name string) {
	time.Sleep(workTime)
	reply := fmt.Sprintf(`{"waitId":%q,"result":{"accepted_by":%q,"finished_after":%q}}`, id, name, workTime)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Second}
	// If this fails, the client gets the 202.
	if resp, err := client.Post(replyTo, "application/json", strings.NewReader(reply)); err == nil {
		resp.Body.Close()
	}
}

func bodyOf(ctx *fasthttp.RequestCtx) io.Reader {
	if body := ctx.RequestBodyStream(); body != nil {
		return body
	}
	return bytes.NewReader(nil)
}

// flapping fails everything, probes included, at the end of each period.
func flapping(healthy fasthttp.RequestHandler, now func() time.Time) fasthttp.RequestHandler {
	start := now()
	return func(ctx *fasthttp.RequestCtx) {
		if now().Sub(start)%flapPeriod >= flapPeriod-flapDown {
			ctx.Error("flapping", fasthttp.StatusServiceUnavailable)
			return
		}
		healthy(ctx)
	}
}

// sink takes batches slowly, and prints those that hold a signal of the user's.
type sink struct {
	mu    sync.Mutex // guards out and total
	out   io.Writer
	total int
}

func (s *sink) handle(ctx *fasthttp.RequestCtx) {
	body, err := io.ReadAll(bodyOf(ctx))
	if err != nil {
		return
	}
	var signals []json.RawMessage
	if json.Unmarshal(body, &signals) != nil {
		signals = []json.RawMessage{body} // a lone signal is no array
	}
	own := 0
	for _, signal := range signals {
		if !bytes.Equal(signal, []byte(trafficSignal)) {
			own++
		}
	}
	if own > 0 {
		s.mu.Lock()
		s.total += own
		fmt.Fprintf(s.out, "the sink got a batch of %d (%d of yours so far)\n", len(signals), s.total)
		s.mu.Unlock()
	}
	time.Sleep(sinkDelay)
	ctx.SetStatusCode(fasthttp.StatusNoContent)
}
