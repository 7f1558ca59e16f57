package store

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// oneKey is a store in which a test uses one key.
type oneKey struct {
	*Store
	t      *testing.T
	server *miniredis.Miniredis
}

func openOneKey(t *testing.T, memory *budget.Budget) *oneKey {
	server := miniredis.RunT(t)
	options, err := clientOptions(config.Store{URL: "redis://" + server.Addr()})
	if err != nil {
		t.Fatal(err)
	}
	s := open(options, zerolog.Nop(), memory, false)
	t.Cleanup(s.close)
	return &oneKey{s, t, server}
}

func (k *oneKey) use() *Use {
	u := k.Use(Key{TTL: time.Hour, Awaits: true}, nil)
	k.t.Cleanup(u.Close)
	return u
}

// begin does not wait for a running command.
func (k *oneKey) begin(when string, claimed bool, want error) (*Use, Record) {
	k.t.Helper()
	u := k.use()
	record, err := u.Begin(new(task.Task), time.Now())
	if record.Claimed != claimed || !errors.Is(err, want) {
		k.t.Fatalf("%s: got %+v and %v; want claimed %v and %v", when, record, err, claimed, want)
	}
	return u, record
}

func TestLeaseHoldsOnlyWhileItIsRenewed(t *testing.T) {
	k, start := openOneKey(t, nil), time.Now()
	k.server.SetTime(start)
	first, _ := k.begin("at first", true, nil)

	k.server.SetTime(start.Add(lease - time.Second))
	k.noteRenewal(first.claim, true, time.Time{})
	k.renewLeases(t.Context(), k.link.Load().client)
	k.forget(first.claim) // as if its replica had stalled
	k.server.SetTime(start.Add(lease + time.Second))
	k.begin("after a renewal", false, ErrRunning)
	k.server.SetTime(start.Add(2 * lease))
	k.begin("with no further one", false, ErrLost)

	k.use().End(Ending{})
	k.begin("after a stranger tried to free it", false, ErrLost)
	first.End(Ending{Response: []byte("late")})
	if _, record := k.begin("after a late response", false, nil); string(record.Response) != "late" {
		t.Errorf("got %+v", record)
	}
}

func TestLostKeyTakesItsReply(t *testing.T) {
	k := openOneKey(t, nil)
	first, _ := k.begin("at first", true, nil)
	k.forget(first.claim)
	k.server.SetTime(time.Now().Add(2 * lease))
	k.begin("after the lease", false, ErrLost)
	id, ok := ParseWaitID(first.WaitID())
	if stored, err := k.Reply(id, []byte("made")); !ok || !stored || err != nil {
		t.Fatalf("parsed %v, stored %v, %v", ok, stored, err)
	}
	if _, record := k.begin("after the reply", false, nil); string(record.Result) != "made" {
		t.Errorf("got %+v", record)
	}
}

func TestVoidClaimCountsInNoOrderOfArrival(t *testing.T) {
	k := openOneKey(t, nil)
	void := func(u *Use) {
		if _, err := k.run((&ending{void: true}).step(u.claim)); err != nil {
			t.Fatal(err)
		}
	}
	early, _ := k.begin("a claim that gw gives up on", true, nil)
	k.forget(early.claim)
	void(early)

	late := k.use()
	void(late)
	between, _ := k.begin("after both are void", true, nil)
	between.End(Ending{})
	if reply, err := late.look(late.claim.owner); err != nil || reply[0] != "free" {
		t.Errorf("the late claim got %q and %v", reply, err)
	}
	if ttl := k.server.TTL(late.claim.name); ttl != voidFor {
		t.Errorf("the voids last %v", ttl)
	}
	k.begin("after the late claim", true, nil)
}

func TestSmallEndingWaitsForTheStoreThoughOthersFillTheMemory(t *testing.T) {
	for name, tc := range map[string]struct {
		response, want string
	}{
		"a small response": {"made", "made"},
		"a large one":      {strings.Repeat("x", 100_000), "short"},
		"a freed key":      {"", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var memory budget.Budget
			var others budget.Account
			memory.SetLimits(budget.Limits{budget.Responses: 1 << 20})
			others.Open(&memory, nil)
			others.Overdraw(budget.Responses, 1<<20)
			k := openOneKey(t, &memory)
			first, _ := k.begin("at first", true, nil)
			k.server.SetError("READONLY")
			first.End(Ending{Response: []byte(tc.response), Short: []byte("short")})
			k.server.SetError("")
			awaitStore(t, "has the ending", func() bool { return k.link.Load().client != nil && k.unwritten() == 0 })
			if _, record := k.begin("afterwards", tc.want == "", nil); string(record.Response) != tc.want {
				t.Errorf("got %.20q, want %q", record.Response, tc.want)
			}
			if held := k.memory.Held(budget.Responses); held != 0 {
				t.Errorf("%d bytes still count", held)
			}
		})
	}
}

func (k *oneKey) unwritten() int {
	var snapshot status.Snapshot
	k.report(&snapshot)
	return snapshot.Store.Unwritten
}

// Each request to a shard that has failed leaves a void.
func TestVoidsLeaveMemoryAndRenewalsToOtherKeys(t *testing.T) {
	var memory budget.Budget
	memory.SetLimits(budget.Limits{budget.Responses: 64 << 20})
	s := &Store{claims: map[*claim]struct{}{}}
	s.memory.Open(&memory, nil)
	for range 200_000 {
		s.writeLater(new(claim), ending{void: true})
	}
	if held := s.memory.Held(budget.Responses); held > 8<<20 {
		t.Errorf("the voids hold %d bytes", held)
	}
	running := new(claim)
	s.hold(running)
	due := s.dueForRenewal(time.Now().Add(renewAfter))
	if place := slices.Index(due, running); place != 0 {
		t.Errorf("the running command is renewed after %d voids", place)
	}
	s.forget(due[1])
	s.writeLater(new(claim), ending{void: true})
	if len(s.claims) != len(due) {
		t.Errorf("%d claims after a void took the place of another, want %d", len(s.claims), len(due))
	}
}

func TestDrainWaitsAWhileForAStoreThatIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Store{claims: map[*claim]struct{}{}}
		s.link.Store(&link{fault: "restarting"})
		s.writeLater(new(claim), ending{Ending: Ending{Response: []byte("made")}})
		start := time.Now()
		for !s.idle() && time.Since(start) < time.Hour {
			time.Sleep(time.Second)
		}
		if waited := time.Since(start); waited != lease {
			t.Errorf("waited %v, want %v", waited, lease)
		}
	})
}

// A request that finds the store broken gets 503, and its command is not sent.
func TestDrainNeitherWaitsNorWarnsForCommandsThatNeverRan(t *testing.T) {
	server, log := miniredis.RunT(t), new(strings.Builder)
	options, err := clientOptions(config.Store{URL: "redis://" + server.Addr()})
	if err != nil {
		t.Fatal(err)
	}
	s := open(options, zerolog.New(zerolog.SyncWriter(log)), nil, false)
	<-s.tried
	server.SetError("READONLY")
	u := s.Use(Key{TTL: time.Hour}, nil)
	if record, err := u.Begin(new(task.Task), time.Time{}); err == nil {
		t.Errorf("got %+v from a store that takes no writes", record)
	}
	u.Close()
	awaitStore(t, "is away", func() bool { return s.link.Load().client == nil })
	if !s.idle() {
		t.Error("the drain waits")
	}
	s.close()
	if strings.Contains(log.String(), "not stored") {
		t.Errorf("a false warning in %s", log)
	}
}

// awaitStore polls, since the store's goroutine reads a real socket.
func awaitStore(t *testing.T, what string, holds func() bool) {
	t.Helper()
	giveUp := time.After(10 * time.Second)
	for poll := time.Tick(time.Millisecond); !holds(); {
		select {
		case <-poll:
		case <-giveUp:
			t.Fatalf("the store never %s", what)
		}
	}
}
