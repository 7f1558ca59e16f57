package discovery

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/goleak"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/upstream/discovery/dnstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// follow returns a function that lets one more look-up run and checks it.
func follow(t *testing.T, server *dnstest.Server, name Name, allowEmpty bool) func(members, failure string) {
	ctx, cancel := context.WithCancel(t.Context())
	turn, done := make(chan struct{}), make(chan struct{})
	var got, gotErr string
	var wg sync.WaitGroup
	t.Cleanup(func() { cancel(); close(turn); wg.Wait() })
	wg.Go(func() {
		<-turn
		Follow(ctx, name, config.Discovery{Interval: time.Millisecond, Resolver: server.Addr, AllowEmpty: allowEmpty}, nil, func(members []Member, err error) {
			var list []string
			for _, m := range members {
				if list = append(list, m.Addr.String()); name.SRV {
					list = append(list, fmt.Sprintf("(%s %d %d)", m.Host, m.Priority, m.Weight))
				}
			}
			if got, gotErr = strings.Join(list, " "), ""; err != nil {
				gotErr = err.Error()
			}
			done <- struct{}{}
			<-turn
		})
	})
	return func(members, failure string) {
		t.Helper()
		turn <- struct{}{}
		<-done
		if got != members || !strings.Contains(gotErr, failure) || (failure == "") != (gotErr == "") {
			t.Errorf("got %.200q, %q; want %.200q, %q", got, gotErr, members, failure)
		}
	}
}

func everything(dns.Question) bool { return true }

var app = Name{Host: "app.test.", Port: 80}

func TestANameIsFollowedAndKeepsItsLastMembers(t *testing.T) {
	server := dnstest.Start(t)
	expect := follow(t, server, app, false)
	expect("", "no addresses")
	server.Set("app.test. A 127.0.0.2", "app.test. AAAA ::1", "app.test. A 127.0.0.1", "app.test. A 127.0.0.1")
	expect("127.0.0.1:80 127.0.0.2:80 [::1]:80", "")
	server.Set("app.test. A 127.0.0.3")
	expect("127.0.0.3:80", "")
	server.Break(everything)
	expect("127.0.0.3:80", "app.test.: the look-up failed")
	server.Set()
	expect("127.0.0.3:80", "no addresses")
}

func TestOnlyARealEmptyAnswerEmpties(t *testing.T) {
	server := dnstest.Start(t, "app.test. A 127.0.0.1")
	expect := follow(t, server, app, true)
	expect("127.0.0.1:80", "")
	server.Break(func(q dns.Question) bool { return q.Qtype == dns.TypeA })
	expect("127.0.0.1:80", "failed")
	server.Set()
	expect("", "")
}

func TestBrokenAAAADoesNotFreezeIPv4(t *testing.T) {
	server := dnstest.Start(t, "app.test. A 127.0.0.1", "app.test. AAAA ::1")
	expect := follow(t, server, app, false)
	expect("127.0.0.1:80 [::1]:80", "")
	server.Set("app.test. A 127.0.0.2")
	server.Break(func(q dns.Question) bool { return q.Qtype == dns.TypeAAAA })
	expect("127.0.0.2:80 [::1]:80", "")
}

func TestSRVGivesPortsWeightsAndPriorities(t *testing.T) {
	srv := []string{
		"_http._tcp.test. SRV 1 30 81 a.test.", "_http._tcp.test. SRV 2 0 82 b.test.",
		"_http._tcp.test. SRV 1 1 83 missing.test.", "a.test. A 127.0.0.1",
	}
	server := dnstest.Start(t, append(srv, "b.test. A 127.0.0.2")...)
	expect := follow(t, server, Name{Host: "_http._tcp.test.", SRV: true}, true)
	expect("127.0.0.1:81 (a.test 1 30) 127.0.0.2:82 (b.test 2 0)", "")

	server.Set(append(srv, "b.test. A 127.0.0.3")...)
	server.Break(func(q dns.Question) bool { return q.Name == "a.test." })
	const moved = "127.0.0.1:81 (a.test 1 30) 127.0.0.3:82 (b.test 2 0)"
	expect(moved, "")
	server.Break(func(q dns.Question) bool { return q.Qtype != dns.TypeSRV })
	expect(moved, "failed")
	server.Break(everything)
	expect(moved, "failed")
	server.Set("_http._tcp.test. SRV 0 0 0 .")
	expect("", "")
}

func TestLargeAnswersWorkUpToTheLimit(t *testing.T) {
	var records, want []string
	for i := range 1000 {
		ip := fmt.Sprintf("127.0.%d.%d", i/250, i%250+1)
		records, want = append(records, "app.test. A "+ip), append(want, ip+":80")
	}
	server := dnstest.Start(t, records...)
	follow(t, server, app, false)(strings.Join(want, " "), "")

	for port := range MaxMembers/1000 + 1 {
		records = append(records, fmt.Sprintf("_http._tcp.test. SRV 0 0 %d app.test.", port+1))
	}
	server.Set(records...)
	follow(t, server, Name{Host: "_http._tcp.test.", SRV: true}, false)("", "the limit is 4096")
}

func TestStoppingDoesNotWaitForASilentServer(t *testing.T) {
	server := dnstest.Start(t)
	server.Mute()
	for _, name := range []Name{app, {Host: "_http._tcp.test.", SRV: true}} {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(20*time.Millisecond, cancel)
		start := time.Now()
		Follow(ctx, name, config.Discovery{Interval: time.Second, Resolver: server.Addr}, nil, func([]Member, error) {
			t.Error("a look-up that was cut off was reported")
		})
		if took := time.Since(start); took > 3*time.Second {
			t.Errorf("stopping took %v", took)
		}
	}
}
