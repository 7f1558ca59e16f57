package store

import (
	"errors"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/gw/gw/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// oneKey is a store in which a test uses one key.
type oneKey struct {
	*Store
	t      *testing.T
	server *miniredis.Miniredis
}

func openOneKey(t *testing.T) *oneKey {
	server := miniredis.RunT(t)
	options, err := clientOptions(config.Store{URL: "redis://" + server.Addr()})
	if err != nil {
		t.Fatal(err)
	}
	s := open(options, zerolog.Nop(), nil, false)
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
	record, err := u.Begin(func() bool { return true })
	if record.Claimed != claimed || !errors.Is(err, want) {
		k.t.Fatalf("%s: got %+v and %v; want claimed %v and %v", when, record, err, claimed, want)
	}
	return u, record
}

func TestLeaseHoldsOnlyWhileItIsRenewed(t *testing.T) {
	k, start := openOneKey(t), time.Now()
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
	k := openOneKey(t)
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
	k := openOneKey(t)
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
