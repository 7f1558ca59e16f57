package interop

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

const keyedSignals, keyedUsers, keyedPerRequest = 200_000, 100, 500

func TestKafkaExample(t *testing.T) { sendThroughTrouble(t, "kafka", startKafka(t)) }
func TestS3Example(t *testing.T)    { sendThroughTrouble(t, "s3", startSeaweedFS(t)) }

func TestNATSExample(t *testing.T) {
	if repeats := sendThroughTrouble(t, "nats", startNATS(t)); repeats > 0 {
		t.Errorf("%d repeats within the stream's window", repeats)
	}
}

func keyedRequest(number int) string {
	var body strings.Builder
	for n := number * keyedPerRequest; n < (number+1)*keyedPerRequest; n++ {
		fmt.Fprintf(&body, `{"messageId":"m%d","user":"user-%d","n":%d}`+"\n", n, n*n/7%keyedUsers, n)
	}
	return body.String()
}

// sendThroughTrouble runs an example through kills of gw and an outage of its sink. A request that got no 202 goes again, as an SDK's would.
func sendThroughTrouble(t *testing.T, example string, b broker) (repeats int) {
	config := signalExample(t, example, "")
	text, err := os.ReadFile(config)
	gwtest.Must(t, err)
	gwtest.Must(t, os.WriteFile(config, []byte(strings.NewReplacer(b.edits...).Replace(string(text))), 0o600))
	client, random := newClient(newTransport(t, http1)), rand.New(rand.NewPCG(1, 2))
	var g *gateway
	var url string
	kills := -1
	restart := func() {
		kills++
		g = &gateway{process: start(t, exec.Command(gwBinary, "run", "-c", config))}
		g.admin, url = g.await(t, `"address":"([^"]+)".*"admin port open"`), "http://"+g.listener(t, "public")+"/events"
	}
	restart()
	const requests = keyedSignals / keyedPerRequest
	for number := range requests {
		switch running := g.process; {
		case number == requests/3:
			b.stop()
		case number == requests/2:
			eventually(t, "gw to notice the outage", func() bool {
				return strings.Contains(get(t, "http://"+g.admin+"/status"), `"sink_failure"`)
			})
			b.run()
		case number%40 == 25:
			time.AfterFunc(time.Duration(random.Int64N(int64(10*time.Millisecond))), func() { running.end(syscall.SIGKILL) })
		}
		for {
			got, err := call(client, http.MethodPost, url, nil, strings.NewReader(keyedRequest(number)))
			if err == nil {
				gwtest.Equal(t, "the status", got.Status, http.StatusAccepted)
				break
			}
			g.end(syscall.SIGKILL)
			restart()
		}
	}
	g.end(syscall.SIGKILL)
	restart()
	eventually(t, "the backlog to be delivered", func() bool { return g.pendingSignals(t) == 0 })
	gwtest.Equal(t, "whether gw exits with 0", g.end(syscall.SIGTERM), true)
	gwtest.Equal(t, "dead letters", len(deadLetters(t, config, "events")), 0)

	arrived, last := map[int]bool{}, map[string]int{}
	for _, text := range b.readSignals() {
		var signal struct {
			User string
			N    int
		}
		gwtest.Must(t, json.Unmarshal([]byte(text), &signal))
		switch {
		case arrived[signal.N]:
			repeats++
		case signal.N < last[signal.User]:
			t.Fatalf("signal %d of %s arrived after %d", signal.N, signal.User, last[signal.User])
		default:
			arrived[signal.N], last[signal.User] = true, signal.N
		}
	}
	gwtest.Equal(t, "signals that arrived", len(arrived), keyedSignals)
	t.Logf("%d signals through %d kills and an outage, with %d repeats", len(arrived), kills, repeats)
	return repeats
}
