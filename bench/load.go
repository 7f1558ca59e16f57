package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	smallBody = 230
	// handshakesPerSecond sizes a run of h2load that reconnects.
	handshakesPerSecond = 2000
)

// load is the traffic of a run.
type load struct {
	tool        string // wrk by default; h2load; or the suite's own pace, websocket or http3
	connections int
	calls       []call   // sent in turn; the default is one small command
	headers     []string // further request headers, each "name: value"
	reconnect   bool     // a new connection for each request
	streams     int      // h2load, which then speaks HTTP/2, and http3: this many streams on each connection
	grpc        bool     // h2load: each body is a gRPC message
	rate        int      // pace: requests a second
}

// call is a POST of size bytes of JSON, or with no size a GET.
type call struct {
	path string
	size int
	// objects, if above 0, makes the body an array of that many, each of size bytes.
	objects int
	text    string // if set, it is the body
}

func (c call) body() string {
	if c.text != "" {
		return c.text
	}
	if c.objects == 0 {
		return jsonBody(c.size)
	}
	return "[" + strings.Join(slices.Repeat([]string{jsonBody(c.size)}, c.objects), ",") + "]"
}

var (
	smallCommand = call{path: "/orders", size: smallBody}
	smallSignal  = call{path: "/signals", size: smallBody}
)

// exchange sends up bytes and asks for down bytes.
func exchange(up, down int) call { return call{path: "/bytes/" + strconv.Itoa(down), size: up} }

const bodyStart, bodyEnd = `{"id":"7f3c2a10","type":"order.placed","customer":42,"amount":19.99,"note":"`, `"}`

func jsonBody(size int) string {
	return bodyStart + strings.Repeat("x", max(0, size-len(bodyStart)-len(bodyEnd))) + bodyEnd
}

// tally is what the load saw.
type tally struct {
	Succeeded, Refused, Broken float64 // a status below 400; a higher one; no response
	Seconds                    float64
	P50, P99, P999             float64 // microseconds
}

func (t tally) errors() float64 { return t.Refused + t.Broken }

// drive sends l to the proxy for d.
func (p *proxy) drive(l load, d time.Duration) (tally, error) {
	switch l.tool {
	case "h2load":
		return p.h2load(l, d)
	case "websocket":
		return sendMessages(p.address, l.connections, d)
	case "producer":
		return p.haveProduced(d)
	case "http3":
		return p.sendHTTP3(l, d)
	case "pace":
		return pace(p.rig.ctx, p.address, l, d)
	}
	w, err := p.startWrk(l, d)
	if err != nil {
		return tally{}, err
	}
	return w.wait()
}

// wrkScript makes wrk send l's calls, and end with a tally as JSON.
func wrkScript(l load) string {
	var b strings.Builder
	b.WriteString("local calls, turn = {}, 0\nfunction init()\n")
	if l.reconnect {
		b.WriteString("  wrk.headers.Connection = 'close'\n")
	}
	for _, header := range l.headers {
		name, value, _ := strings.Cut(header, ": ")
		fmt.Fprintf(&b, "  wrk.headers[%q] = %q\n", name, value)
	}
	if len(l.calls) == 0 {
		l.calls = []call{smallCommand}
	}
	for _, c := range l.calls {
		if c.size == 0 {
			fmt.Fprintf(&b, "  wrk.headers['Content-Type'] = nil\n  table.insert(calls, wrk.format('GET', %q))\n", c.path)
			continue
		}
		fmt.Fprintf(&b, "  wrk.headers['Content-Type'] = 'application/json'\n  table.insert(calls, wrk.format('POST', %q, nil, %q))\n", c.path, c.body())
	}
	if len(l.calls) == 1 {
		// With no request function, wrk sends one prepared request and stays out of Lua.
		b.WriteString("  wrk.format = function() return calls[1] end\nend\n")
	} else {
		b.WriteString("end\nfunction request()\n  turn = turn % #calls + 1\n  return calls[turn]\nend\n")
	}
	b.WriteString(`function done(s, latency)
  local e = s.errors
  print(string.format('{"Succeeded":%d,"Refused":%d,"Broken":%d,"Seconds":%f,"P50":%d,"P99":%d,"P999":%d}',
    s.requests - e.status, e.status, e.connect + e.read + e.write + e.timeout, s.duration / 1e6,
    latency:percentile(50), latency:percentile(99), latency:percentile(99.9)))
end
`)
	return b.String()
}

// wrk is a running wrk.
type wrk struct {
	cmd *exec.Cmd
	out bytes.Buffer
}

func (p *proxy) startWrk(l load, d time.Duration) (*wrk, error) {
	script, err := p.rig.write("*.lua", wrkScript(l))
	if err != nil {
		return nil, err
	}
	w := &wrk{cmd: exec.CommandContext(p.rig.ctx, "wrk", "-t1", "-c", strconv.Itoa(cmp.Or(l.connections, 64)),
		"-d", strconv.Itoa(int(d.Seconds())), "--timeout", "10s", "-s", script, p.url())}
	w.cmd.Stdout, w.cmd.Stderr = &w.out, &w.out
	return w, w.cmd.Start()
}

func (w *wrk) wait() (tally, error) {
	if err := w.cmd.Wait(); err != nil {
		return tally{}, fmt.Errorf("wrk: %w\n%s", err, &w.out)
	}
	return parseWrk(w.out.String())
}

// interrupt ends the run early; wrk still reports.
func (w *wrk) interrupt() (tally, error) {
	_ = w.cmd.Process.Signal(os.Interrupt) // wait tells if it had already ended
	return w.wait()
}

func parseWrk(text string) (t tally, err error) {
	i := strings.LastIndex(text, `{"Succeeded"`)
	if i < 0 {
		return t, fmt.Errorf("wrk printed no result:\n%s", text)
	}
	return t, json.Unmarshal([]byte(text[i:]), &t)
}

func (p *proxy) h2load(l load, d time.Duration) (tally, error) {
	c := smallCommand
	if len(l.calls) > 0 {
		c = l.calls[0]
	}
	content, label := c.body(), "application/json"
	if l.grpc {
		content, label = grpcMessage(content), "application/grpc"
	}
	body, err := p.rig.write("*.json", content)
	if err != nil {
		return tally{}, err
	}
	log := body + ".log"
	defer os.Remove(log)
	protocol := "--h1"
	if l.streams > 0 {
		protocol = "-m" + strconv.Itoa(l.streams)
	}
	args := []string{protocol, "-c", strconv.Itoa(l.connections), "--tls13-ciphers", "TLS_AES_128_GCM_SHA256", "--log-file", log}
	if c.size > 0 {
		args = append(args, "-d", body, "-H", "content-type: "+label)
	}
	if l.reconnect {
		// With a duration, a client that is between two connections at its end never stops.
		args = append(args, "-n", strconv.Itoa(handshakesPerSecond*int(d.Seconds())), "-H", "connection: close", "--groups=X25519")
	} else {
		args = append(args, "-D", strconv.Itoa(int(d.Seconds())))
	}
	for _, header := range l.headers {
		args = append(args, "-H", header)
	}
	ctx, cancel := context.WithTimeout(p.rig.ctx, d+time.Minute)
	defer cancel()
	start := time.Now()
	text, err := output(exec.CommandContext(ctx, "h2load", append(args, p.url()+c.path)...))
	if err != nil {
		return tally{}, err
	}
	if l.reconnect {
		d = time.Since(start)
	}
	if l.streams > 0 && !strings.Contains(text, "Application protocol: h2") {
		return tally{}, fmt.Errorf("h2load did not speak HTTP/2:\n%s", text)
	}
	return parseH2load(text, readText(log), d)
}

var h2loadRequests = regexp.MustCompile(`(\d+) succeeded, (\d+) failed, (\d+) errored`)

// parseH2load reads h2load's summary, and its log: start, status and microseconds on each line.
func parseH2load(summary, log string, d time.Duration) (tally, error) {
	m := h2loadRequests.FindStringSubmatch(summary)
	if m == nil {
		return tally{}, fmt.Errorf("h2load printed no result:\n%s", summary)
	}
	t := tally{Seconds: d.Seconds()}
	if _, err := fmt.Sscan(strings.Join(m[1:], " "), &t.Succeeded, &t.Refused, &t.Broken); err != nil {
		return tally{}, err
	}
	t.Refused -= t.Broken // "failed" includes "errored"
	var latencies []float64
	for line := range strings.Lines(log) {
		if f := strings.Fields(line); len(f) >= 3 {
			micros, err := strconv.ParseUint(f[2], 10, 64)
			if err != nil {
				return tally{}, fmt.Errorf("h2load's log: %w", err)
			}
			latencies = append(latencies, float64(micros))
		}
	}
	t.setLatencies(latencies)
	return t, nil
}
