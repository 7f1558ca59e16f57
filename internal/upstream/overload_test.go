package upstream

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// eachVersion runs a test over HTTP/1.1 and HTTP/2, with pools that have room for one command at a time.
func eachVersion(t *testing.T, test func(t *testing.T, pool func(call time.Duration, handle http.HandlerFunc) *running)) {
	for _, scheme := range []string{"http", "h2c"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			test(t, func(call time.Duration, handle http.HandlerFunc) *running {
				s := unstarted(t, handle)
				s.Config.Protocols = new(http.Protocols)
				s.Config.Protocols.SetHTTP1(true)
				s.Config.Protocols.SetUnencryptedHTTP2(true)
				s.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 1}
				s.Start()
				return start(t, config.Pool{Transport: config.Transport{PoolSize: 1, Call: call}}, scheme+"://"+s.addr)
			})
		})
	}
}

func TestStandingQueueIsShedAndBlamesNobody(t *testing.T) {
	eachVersion(t, func(t *testing.T, pool func(time.Duration, http.HandlerFunc) *running) {
		p := pool(time.Minute, func(http.ResponseWriter, *http.Request) { time.Sleep(40 * ms) })
		var commands sync.WaitGroup
		var served, shed atomic.Uint64
		eventually(t, "the endpoint shows as overloaded", func() bool {
			commands.Go(func() {
				switch r := p.ask("POST"); {
				case r.err == nil:
					served.Add(1)
				case errors.Is(r.err, wire.ErrShed) && !r.MayHaveRun:
					shed.Add(1)
				default:
					t.Errorf("a command ended in %v", r.err)
				}
			})
			return shed.Load() > 20 && p.state().Endpoints[0].Symptom == status.Overloaded
		})
		commands.Wait()
		e := p.state().Endpoints[0]
		same(t, "failures", e.Failures, 0)
		same(t, "shed", e.Shed, shed.Load())
		if served.Load() <= 5 {
			t.Errorf("only %d were served", served.Load())
		}
		p.ask("POST").is(t, 200, "")
		eventually(t, "it is UP again", func() bool { return p.state().Endpoints[0].Health == "UP" })
	})
}

func TestTimeInLineIsNotTheEndpoints(t *testing.T) {
	eachVersion(t, func(t *testing.T, pool func(time.Duration, http.HandlerFunc) *running) {
		begun := make(chan struct{})
		p := pool(time.Second, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				stall(w, r)
				return
			}
			close(begun)
			time.Sleep(300 * ms)
		})
		var first sync.WaitGroup
		first.Go(func() { p.ask("GET") })
		<-begun
		if r := p.ask("POST"); r.err == nil {
			t.Error("a stalled command succeeded")
		}
		first.Wait()
		same(t, "failures", p.state().Endpoints[0].Failures, 0)
	})
}

// silentUpload sends nothing until its task is aborted.
type silentUpload struct{ upload }

func (*silentUpload) Next(t *task.Task) ([]byte, error) {
	<-t.Done()
	return nil, t.Aborted()
}

func TestStalledUploadsMakeWay(t *testing.T) {
	eachVersion(t, func(t *testing.T, pool func(time.Duration, http.HandlerFunc) *running) {
		p := pool(time.Minute, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
		p.ask("GET").is(t, 200, "")
		var uploads sync.WaitGroup
		var ended atomic.Int64
		var clients []*task.Task
		for range 10 {
			transaction := newTrip("POST")
			clients, transaction.Request.Length = append(clients, transaction.Task), wire.Unknown
			transaction.Request.Upload = new(silentUpload)
			uploads.Go(func() {
				if errors.Is(p.do(transaction).err, wire.ErrUploadStalled) {
					ended.Add(1)
				}
			})
		}
		eventually(t, "all uploads have begun", func() bool { return p.state().Endpoints[0].Inflight+ended.Load() == 10 })
		p.ask("GET").is(t, 200, "")
		for _, client := range clients {
			client.Abort(task.ClientLeft)
		}
		uploads.Wait()
		if n := ended.Load(); n < 1 || n > 4 {
			t.Errorf("%d uploads were ended before a command that came after all 10", n)
		}
		same(t, "failures", p.state().Endpoints[0].Failures, 0)
	})
}
