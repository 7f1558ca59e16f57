// Command orders is an order service and its worker, for the gateway in gw.yaml.
// Neither keeps a request open, and neither looks for repeated orders: gw does both.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"time"
)

// job is what a real service would put on its queue or in its database.
type job struct {
	Item    string `json:"item"`
	waitID  string
	replyTo string
}

func main() {
	address := flag.String("listen", "127.0.0.1:9001", "the service's address")
	work := flag.Duration("work", 1500*time.Millisecond, "how long an order takes")
	flag.Parse()

	jobs := make(chan job, 100)
	go runWorker(jobs, *work)
	http.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		j := job{waitID: r.Header.Get("Gw-Wait-Id"), replyTo: r.Header.Get("Gw-Reply-To")}
		if err := json.NewDecoder(r.Body).Decode(&j); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		select {
		case jobs <- j:
			w.WriteHeader(http.StatusAccepted)
		default:
			w.WriteHeader(http.StatusServiceUnavailable) // after a 503, gw lets the same key run
		}
	})
	log.Fatal(http.ListenAndServe(*address, nil))
}

type reply struct {
	WaitID string `json:"waitId"`
	Status int    `json:"status,omitempty"`
	Result result `json:"result"`
}

type result struct {
	Order int    `json:"order,omitempty"`
	Item  string `json:"item,omitempty"`
	Error string `json:"error,omitempty"`
}

// runWorker could run on any machine that reaches the URL in Gw-Reply-To.
func runWorker(jobs <-chan job, work time.Duration) {
	number := 0
	for j := range jobs {
		time.Sleep(work)
		r := reply{WaitID: j.waitID, Status: http.StatusConflict, Result: result{Error: "sold out"}}
		if j.Item == "tea" {
			number++
			log.Printf("order %d: %s", number, j.Item)
			r = reply{WaitID: j.waitID, Result: result{Order: number, Item: j.Item}}
		}
		if j.waitID != "" { // or nobody waits
			report(j.replyTo, r)
		}
	}
}

// report sends a reply until gw has taken it. Sending it twice is harmless.
func report(url string, r reply) {
	body, _ := json.Marshal(r)
	client := http.Client{Timeout: 10 * time.Second}
	for range 60 {
		resp, err := client.Post(url, "application/json", bytes.NewReader(body))
		if err == nil {
			resp.Body.Close()
			if resp.StatusCode == http.StatusNoContent {
				return
			}
		}
		time.Sleep(time.Second)
	}
	log.Print("gw took no reply for a minute, so the order's client gets 202")
}
