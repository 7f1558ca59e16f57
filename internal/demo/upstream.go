package demo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	usual      = 3 * time.Millisecond
	slow       = 60 * time.Millisecond
	sinkDelay  = 20 * time.Millisecond
	flapPeriod = 20 * time.Second
	flapDown   = 6 * time.Second
)

// app answers, after a delay, with its name and what it was asked.
func app(name string, delay time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		time.Sleep(delay)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(struct {
			Endpoint string `json:"endpoint"`
			Method   string `json:"method"`
			Path     string `json:"path"`
			Bytes    int64  `json:"bytes"`
		}{name, r.Method, r.URL.Path, n})
	})
}

// flapping fails everything, probes included, at the end of each period.
func flapping(well http.Handler, now func() time.Time) http.Handler {
	start := now()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if now().Sub(start)%flapPeriod >= flapPeriod-flapDown {
			http.Error(w, "flapping", http.StatusServiceUnavailable)
			return
		}
		well.ServeHTTP(w, r)
	})
}

// sink takes batches slowly, and prints those that hold a signal of the user's.
type sink struct {
	mu    sync.Mutex // guards out and total
	out   io.Writer
	total int
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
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
	w.WriteHeader(http.StatusNoContent)
}
