package pool

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAnySequenceKeepsPickingCountsCallsAndRecovers(t *testing.T) {
	type openCall struct {
		Pick[int]
		reported bool
	}
	rapid.Check(t, func(rt *rapid.T) {
		// Hash is drawn seldom, since each change of members fills its whole table.
		policy := policies[rapid.IntRange(0, 3).Draw(rt, "policy")]
		if rapid.IntRange(0, 40).Draw(rt, "hash") == 17 {
			policy = "hash"
		}
		r := newRig(t, Options{Balance: policy, EjectAfter: rapid.IntRange(1, 2).Draw(rt, "eject after")}, 3)
		everyone := r.Endpoints()
		var open []*openCall
		someCall := func(rt *rapid.T) int {
			if len(open) == 0 {
				rt.Skip("no call is open")
			}
			return rapid.IntRange(0, len(open)-1).Draw(rt, "call")
		}
		someEndpoint := func(rt *rapid.T) *Endpoint[int] {
			return everyone[rapid.IntRange(0, len(everyone)-1).Draw(rt, "endpoint")]
		}
		checkInflight := func(rt *rapid.T) {
			for _, e := range everyone {
				want := len(slices.DeleteFunc(slices.Clone(open), func(c *openCall) bool { return c.Endpoint != e }))
				if got := e.Stats().Inflight; got != want {
					rt.Fatalf("endpoint %s has %d in flight, want %d", e.ID(), got, want)
				}
			}
		}
		pick := func(rt *rapid.T, avoid ...*Endpoint[int]) {
			k, err := r.Pick(r.now, rapid.Uint64().Draw(rt, "key"), avoid...)
			if err != nil || !slices.Contains(r.Endpoints(), k.Endpoint) {
				rt.Fatalf("picked no member: %v", err)
			}
			open = append(open, &openCall{Pick: k})
			lastResort := slices.Contains(avoid, k.Endpoint) || k.Endpoint.Stats().State >= Ejected && k.trial == 0
			for _, e := range r.Endpoints() {
				if lastResort && e.Stats().State < Ejected && !slices.Contains(avoid, e) {
					rt.Fatalf("picked %s while %s was in and untried", k.Endpoint.ID(), e.ID())
				}
			}
		}
		rt.Repeat(map[string]func(*rapid.T){
			"":      checkInflight,
			"pick":  func(rt *rapid.T) { pick(rt) },
			"retry": func(rt *rapid.T) { pick(rt, someEndpoint(rt)) },
			"fail":  func(*rapid.T) { call(r.Pool, r.now, Failed) },
			"report": func(rt *rapid.T) {
				if c := open[someCall(rt)]; !c.reported {
					c.reported = true
					c.Report(r.now, Result(rapid.IntRange(0, 2).Draw(rt, "result")))
				}
			},
			"done": func(rt *rapid.T) {
				i := someCall(rt)
				open[i].Done()
				open = slices.Delete(open, i, i+1)
			},
			"set down": func(rt *rapid.T) { someEndpoint(rt).SetDown(rapid.Bool().Draw(rt, "down"), "probe") },
			"wait":     func(rt *rapid.T) { r.pass(time.Duration(rapid.IntRange(0, 40).Draw(rt, "seconds")) * time.Second) },
			"update": func(rt *rapid.T) {
				var members []Member[int]
				for _, id := range rapid.SliceOfNDistinct(rapid.IntRange(0, 4), 1, 4, rapid.ID).Draw(rt, "members") {
					members = append(members, Member[int]{ID: strconv.Itoa(id), Weight: id % 3})
				}
				if err := r.Update(members); err != nil {
					rt.Fatal(err)
				}
				for _, e := range r.Endpoints() {
					if !slices.Contains(everyone, e) {
						everyone = append(everyone, e)
					}
				}
			},
		})

		// Once all is well, nobody stays out, even with calls still open.
		for _, e := range r.Endpoints() {
			e.SetDown(false, "probe")
		}
		for range 200 {
			r.pass(time.Second)
			call(r.Pool, r.now, Succeeded)
		}
		for _, e := range r.Endpoints() {
			if state := e.Stats().State; state != Active {
				rt.Fatalf("endpoint %s is still %v", e.ID(), state)
			}
		}
		for _, c := range open {
			c.Done()
		}
		open = nil
		checkInflight(rt)
	})
}
