package demo

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Eight clients, each pausing 40 ms on average, make up to 200 commands and 200 signals a second.
const (
	clients       = 8
	maxPause      = 80 * time.Millisecond
	trafficSignal = `{"event":"demo-traffic"}`
)

func sendTraffic(ctx context.Context, base string) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	var running sync.WaitGroup
	for range clients {
		running.Go(func() {
			for ctx.Err() == nil {
				post(ctx, client, base+"/orders", `{"item":"tea"}`)
				post(ctx, client, base+"/signals", trafficSignal)
				time.Sleep(rand.N(maxPause))
			}
		})
	}
	running.Wait()
}

// post ignores the result: the gateway's status page is what shows it.
func post(ctx context.Context, client *http.Client, url, body string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return
	}
	request.Header.Set("Content-Type", "application/json")
	if response, err := client.Do(request); err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}
