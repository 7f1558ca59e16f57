package main

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

// Caddy keeps as many idle connections to its upstreams as the others. Like gw, it adds forwarding headers.
const caddyConfig = `
{
  admin off
  persist_config off
  auto_https off
  storage file_system {{.Dir}}/caddy
  log {
    level ERROR
  }
}
https://:{{.Port}} {
  bind 127.0.0.1
  tls {{.Cert}} {{.Cert}}
  reverse_proxy {{range .Endpoints}}{{.}} {{end}}{
    lb_policy round_robin
    transport http {
      keepalive_idle_conns_per_host 1024
      compression off
    }
  }
}
`

func launchCaddy(p *proxy) ([]string, error) {
	err := p.writePeerConfig("*.caddyfile", caddyConfig)
	p.env = append(slices.Clip(p.env), "XDG_DATA_HOME="+p.rig.dir, "XDG_CONFIG_HOME="+p.rig.dir)
	return []string{"caddy", "run", "--adapter", "caddyfile", "--config", p.config}, err
}

var gwAndCaddy = []contestant{plainGW, {name: "caddy", program: "caddy"}}

func overHTTP3(l load) setup {
	l.tool = "http3"
	return setup{tlsIn: true, load: l}
}

// sendHTTP3 keeps l.streams requests open on each connection, as h2load does.
func (p *proxy) sendHTTP3(l load, d time.Duration) (total tally, err error) {
	ctx, cancel := context.WithTimeout(p.rig.ctx, d+time.Minute)
	defer cancel()
	secure := &tls.Config{InsecureSkipVerify: true, NextProtos: []string{http3.NextProtoH3}}
	var clients []*http3.ClientConn
	for range l.connections {
		conn, err := quic.DialAddr(ctx, p.address, secure, nil)
		if err != nil {
			return total, err
		}
		defer conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") //nolint:errcheck // it cannot fail
		clients = append(clients, (&http3.Transport{DisableCompression: true}).NewClientConn(conn))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url()+l.calls[0].path, nil)
	if err != nil {
		return total, err
	}
	for _, header := range l.headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	var (
		senders   sync.WaitGroup
		mu        sync.Mutex
		latencies []float64
	)
	began := time.Now()
	for _, client := range slices.Repeat(clients, l.streams) {
		senders.Go(func() {
			t, took := repeatRequest(client, request, began.Add(d))
			mu.Lock()
			defer mu.Unlock()
			total.Succeeded += t.Succeeded
			total.Refused += t.Refused
			total.Broken += t.Broken
			latencies = append(latencies, took...)
		})
	}
	senders.Wait()
	total.Seconds = time.Since(began).Seconds()
	total.setLatencies(latencies)
	return total, nil
}

// repeatRequest stops at the first request that gets no whole response.
func repeatRequest(client http.RoundTripper, request *http.Request, end time.Time) (t tally, latencies []float64) {
	for sent := time.Now(); sent.Before(end); sent = time.Now() {
		response, err := client.RoundTrip(request)
		if err == nil {
			_, err = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
		switch {
		case err != nil:
			t.Broken++
			return t, latencies
		case response.StatusCode >= http.StatusBadRequest:
			t.Refused++
		default:
			t.Succeeded++
		}
		latencies = append(latencies, float64(time.Since(sent).Microseconds()))
	}
	return t, latencies
}
