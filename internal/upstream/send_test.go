package upstream

import (
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/gw/gw/config"
)

func TestBatchReachesItsOriginInOneAttempt(t *testing.T) {
	a, b, outside, gone := serve(t, echoHost), serve(t, echoHost), serve(t, echoHost), dead(t, 1)[0]
	p := start(t, config.Pool{}, a.addr, b.addr, gone)
	for range 5 {
		p.send(b.addr).is(t, 200, b.addr)
		p.send(outside.addr).is(t, 200, outside.addr)
	}
	same(t, "calls elsewhere", a.calls.Load(), 0)
	same(t, "the member's own connections", p.endpoint(b.addr).Connections, 1)
	same(t, "the member's attempts", p.endpoint(b.addr).Attempts, 5)
	same(t, "connections outside", outside.conns.Load(), 1)
	same(t, "has the outsider", p.Has(outside.addr), false)

	r := p.send(gone)
	same(t, "attempts", r.fails(t, false).Attempts, 1)
	same(t, "fail count", p.endpoint(gone).FailCount, 1)
	for _, origin := range []string{"nowhere", ":80", "a:b", "a:99999"} {
		r := p.send(origin)
		same(t, "attempts for "+origin, r.fails(t, false).Attempts, 0)
	}
	start(t, config.Pool{}, a.addr).send("").is(t, 200, a.addr)
}

func TestOriginOutsideThePoolUsesItsTLS(t *testing.T) {
	s, cert, _ := serveTLS(t)
	member := "https://" + dead(t, 1)[0]
	p := start(t, config.Pool{TLS: &config.PoolTLS{CA: cert, ServerName: "example.com"}}, member)
	p.send(s.addr).is(t, 200, "example.com")
	p.Apply(prepare(t, config.Pool{}, member))
	p.send(s.addr).fails(t, false) // its authority is gone
}

func TestNonMembersAreBoundedAndDroppedWhenIdle(t *testing.T) {
	s := serve(t, echoHost)
	p := start(t, config.Pool{}, s.addr)
	for port := range maxNonMembers + 5 { // nothing is dialled
		if _, err := p.nonMemberClient("127.0.0.1:"+strconv.Itoa(port+1), time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	nonMembers := p.nonMembersNow()
	same(t, "non-members", len(nonMembers), maxNonMembers)
	same(t, "the idlest went", nonMembers["127.0.0.1:1"], nil)

	p = start(t, config.Pool{Transport: config.Transport{PoolIdle: 20 * ms}}, dead(t, 1)...)
	p.send(s.addr).is(t, 200, s.addr)
	eventually(t, "dropped", func() bool { return len(p.nonMembersNow()) == 0 })
}

func (r *running) nonMembersNow() map[string]*nonMember {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.nonMembers)
}
