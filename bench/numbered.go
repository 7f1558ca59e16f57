package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"
)

// numbered sends signals that each carry a number, beside wrk, to a sink of
// its own. A count cannot show that no signal was lost: a repeat would hide a
// loss, and wrk does not know which of its last requests were accepted.
type numbered struct {
	sink *httptest.Server
	stop func() // ends the sending, and waits for it

	mu       sync.Mutex
	owed     map[int]bool // sent or being sent, and not yet seen at the sink
	accepted int
	failure  error // of the first signal that was not accepted
}

func (t *trial) newNumbered() *numbered {
	n := &numbered{owed: map[int]bool{}}
	n.sink = httptest.NewServer(n)
	t.cleanup(n.sink.Close)
	return n
}

func (n *numbered) route(c *gwConfig) {
	c.pools["numbered"] = object{"endpoints": []string{n.sink.URL}}
	c.routes = append(c.routes, object{"name": "numbered", "path": "/numbered", "pool": "numbered", "signal": object{}})
}

func (n *numbered) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if len(body) > 0 && body[0] != '[' {
		body = fmt.Appendf(nil, "[%s]", body)
	}
	var batch []struct{ Number int }
	if err != nil || json.Unmarshal(body, &batch) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range batch {
		delete(n.owed, s.Number)
	}
}

func (n *numbered) start(t *trial) {
	ctx, cancel := context.WithCancel(t.ctx)
	var sending sync.WaitGroup
	n.stop = func() {
		cancel()
		sending.Wait()
	}
	t.cleanup(n.stop)
	url := t.proxy.url() + "/numbered"
	sending.Go(func() {
		client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{}}
		defer client.CloseIdleConnections()
		for number := 1; ctx.Err() == nil; number++ {
			n.send(client, url, number)
			time.Sleep(time.Millisecond)
		}
	})
}

func (n *numbered) send(client *http.Client, url string, number int) {
	n.mu.Lock()
	n.owed[number] = true // before the sink can see it
	n.mu.Unlock()
	res, err := client.Post(url, "application/json", strings.NewReader(fmt.Sprintf(`{"number":%d}`, number)))
	if err == nil {
		_, err = io.Copy(io.Discard, res.Body)
		if res.Body.Close(); res.StatusCode != http.StatusAccepted {
			err = errors.New(res.Status)
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err == nil {
		n.accepted++
		return
	}
	delete(n.owed, number)
	if n.failure == nil {
		n.failure = fmt.Errorf("signal %d was not accepted: %w", number, err)
	}
}

// finish waits for gw to come to rest, and fails if a signal was refused, dropped or lost.
func (n *numbered) finish(t *trial) (ledger, error) {
	n.stop()
	l, err := t.proxy.settle()
	n.mu.Lock()
	defer n.mu.Unlock()
	t.found("Numbered signals accepted", float64(n.accepted), "")
	t.found("Numbered signals lost", float64(len(n.owed)), "")
	if len(n.owed) > 0 || l.dropped > 0 {
		err = errors.Join(err, fmt.Errorf("%d numbered signals never arrived, and gw dropped %.0f signals", len(n.owed), l.dropped))
	}
	return l, errors.Join(err, n.failure)
}
