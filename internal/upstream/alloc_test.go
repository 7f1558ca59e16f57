//go:build !race

package upstream

import (
	"net"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// bare starts an endpoint that allocates nothing. A request is one read.
func bare(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				in, out := make([]byte, 4096), []byte("HTTP/1.1 204 No Content\r\n\r\n")
				for _, err := conn.Read(in); err == nil; _, err = conn.Read(in) {
					_, _ = conn.Write(out)
				}
			}()
		}
	}()
	return l.Addr().String()
}

// repeatable returns a function that makes one whole transaction.
func repeatable(t testing.TB, send func(*Transaction, time.Time) error) func() {
	caller := new(task.Task)
	transaction, request := new(Transaction), &wire.Request{Method: []byte("POST"), Target: []byte("/"), Body: []byte("{}"), Length: 2}
	return func() {
		now := time.Now()
		transaction.Reset()
		transaction.Task = caller
		transaction.Request, transaction.Silence, transaction.Deadline = request, time.Minute, now.Add(time.Minute)
		if err := send(transaction, now); err != nil {
			t.Fatal(err)
		}
		if _, err := transaction.Response.Body.Next(); err == nil {
			t.Fatal("a 204 has a body")
		}
		transaction.Finish(false)
	}
}

func TestSuccessAllocatesNothing(t *testing.T) {
	member, outside := bare(t), bare(t)
	p := start(t, config.Pool{}, member, bare(t), bare(t))
	to := func(origin string) func() {
		return repeatable(t, func(transaction *Transaction, now time.Time) error { return p.Send(transaction, origin, now) })
	}
	for name, once := range map[string]func(){
		"command": repeatable(t, p.Forward), "batch": to(""), "batch to a member": to(member), "batch to a non-member": to(outside),
		"Has": func() { p.Has("Some-Long-Name.Of.A.Service.Example.Com:8080") },
	} {
		same(t, name, testing.AllocsPerRun(500, once), 0)
	}
}

func BenchmarkForward(b *testing.B) {
	once := repeatable(b, start(b, config.Pool{}, bare(b), bare(b), bare(b)).Forward)
	b.ReportAllocs()
	for b.Loop() {
		once()
	}
}
