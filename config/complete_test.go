package config

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// changeAtRandom returns a config that differs in one place, and may have a fault.
func changeAtRandom(random *rand.Rand, before *Config) *Config {
	c, pool := before.Clone(), pick(random, "a", "b", "c", "d")
	at := random.IntN(len(c.Routes) + 1)
	switch random.IntN(10) {
	case 0:
		delete(c.Pools, pool)
	case 1, 2:
		c.Pools[pool] = Pool{
			Endpoints: []Endpoint{{Address: pick(random, "10.0.0.1:80", "10.0.0.2:80", "no address")}},
			Balance:   pick(random, "", "hash"), Transport: Transport{PoolTTL: pick(random, nil, new(time.Duration))},
		}
	case 3:
		c.Listeners = map[string]Listener{pick(random, "main", "other"): {Address: ":80"}}
	case 4, 5:
		c.Routes = slices.Delete(c.Routes, at, min(at+2, len(c.Routes)))
	default:
		c.Routes = slices.Insert(c.Routes, at, Route{
			Name: pick(random, "", "", "x", "/", "/#2"), Path: pick(random, "", "/a"), Pool: pool,
			Listeners: pick(random, nil, nil, nil, []string{}, []string{"main"}), Methods: pick(random, nil, []string{"get"}),
		})
	}
	return c
}

func TestCompleteGivesTheSameWithAndWithoutTheLast(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	given, same := &Config{Listeners: map[string]Listener{"main": {Address: ":80"}}, Pools: map[string]Pool{}}, 0
	var last *Completed
	for step := range 3000 {
		next := changeAtRandom(random, given)
		want, wantErr := next.Complete(nil)
		offered := next.Clone()
		offered.Disposable = step%2 == 0
		got, err := offered.Complete(last)
		if !offered.Disposable && !reflect.DeepEqual(offered, next) {
			t.Fatalf("step %d: the given config has changed", step)
		}
		if fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("step %d: got the faults %v, want %v", step, err, wantErr)
		}
		if err != nil {
			continue
		}
		if !reflect.DeepEqual(got.Config, want.Config) || !slices.Equal(got.PoolNames(), slices.Sorted(maps.Keys(next.Pools))) {
			t.Fatalf("step %d: got %+v with the pools %q, want %+v", step, got.Config, got.PoolNames(), want.Config)
		}
		for i, r := range got.Config.Routes {
			former, isSame := got.SameRoute(i)
			if !isSame {
				continue
			}
			same++
			if !reflect.DeepEqual(r, last.Config.Routes[former]) || !reflect.DeepEqual(got.Config.Pools[r.Pool], last.Config.Pools[r.Pool]) {
				t.Fatalf("step %d: routes[%d] or its pool has changed, and counts as the same", step, i)
			}
		}
		given, last = next, got
	}
	if same < 500 {
		t.Errorf("only %d routes counted as the same", same)
	}
}

func TestSameRouteGetsItsNewFunctions(t *testing.T) {
	complete := func(last *Completed, matches bool) *Completed {
		c := Config{Listeners: map[string]Listener{"main": {Address: ":80"}}, Routes: []Route{{
			Respond: &Respond{}, MatchHost: func([]byte) bool { return matches }, ExemptFrom: func(int, bool) bool { return matches },
		}}}
		completed, err := c.Complete(last)
		if err != nil {
			t.Fatal(err)
		}
		return completed
	}
	second := complete(complete(nil, false), true)
	r := second.Config.Routes[0]
	if _, same := second.SameRoute(0); !same || !r.MatchHost(nil) || !r.ExemptFrom(0, false) {
		t.Errorf("same: %t; the functions give %t and %t", same, r.MatchHost(nil), r.ExemptFrom(0, false))
	}
}

// A field that a fingerprint cannot read would keep its old value in a reload.
func TestFingerprintReadsEveryField(t *testing.T) {
	var unread []string
	var walk func(path string, typ reflect.Type)
	walk = func(path string, typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Struct:
			for f := range typ.Fields() {
				walk(path+"."+f.Name, f.Type)
			}
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			walk(path, typ.Elem())
		case reflect.Func, reflect.Interface, reflect.Chan, reflect.UnsafePointer:
			unread = append(unread, path)
		}
	}
	walk("", reflect.TypeFor[Config]())
	if got := strings.Join(unread, " "); got != ".Routes.MatchHost .Routes.ExemptFrom" {
		t.Errorf("addSameRoutes must copy each of %s", got)
	}
}

func TestFingerprintsDiffer(t *testing.T) {
	seen := map[string]int{}
	for i, r := range []Route{
		{}, {Host: "a"}, {Path: "a"}, {Hosts: []string{}}, {Hosts: []string{""}}, {Hosts: []string{"a", "b"}}, {Hosts: []string{"ab"}},
		{Headers: map[string]string{}}, {Headers: map[string]string{"a": "b"}}, {Headers: map[string]string{"ab": ""}},
		{Respond: &Respond{}}, {Priority: 1}, {Priority: -1}, {Split: []Share{{}}}, {Split: []Share{{Weight: new(0)}}},
		{Allow: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}, {Allow: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/9")}},
		{Allow: []netip.Prefix{netip.MustParsePrefix("::ffff:10.0.0.0/8")}}, {MatchHost: func([]byte) bool { return true }},
	} {
		fingerprint := string(appendFingerprint(nil, reflect.ValueOf(r)))
		if other, taken := seen[fingerprint]; taken {
			t.Errorf("the routes %d and %d have one fingerprint", other, i)
		}
		seen[fingerprint] = i
	}
}
