package store

import (
	"context"
	"slices"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/budget"
)

const (
	// lease is how long a silent replica is believed to be running a command.
	lease      = 10 * time.Second
	renewAfter = 3 * time.Second
	// renewBatch is the most leases in one round trip.
	renewBatch = 500

	// voidFor is how long the network may hold a claim. Linux resends for about 15 minutes.
	voidFor = 20 * time.Minute
	// maxVoids bounds those that wait, since each request to a failed shard leaves one.
	maxVoids = 10_000
	// endingBytes is what an ending that waits costs beside its response.
	endingBytes = 512
	// maxRefusals is how often an ending may fail, on a record that takes other writes, before it is cut down.
	maxRefusals = 2
)

// renewScript takes the owner, the lease and the lifetime.
const renewScript = nowScript + `local r = redis.call('HMGET', KEYS[1], 'owner', 'answer_bytes')
if r[1] == ARGV[1] and not r[2] then
  redis.call('HSET', KEYS[1], 'lease', string.format('%.0f', now + ARGV[2]))
  redis.call('PEXPIRE', KEYS[1], ARGV[3])
end
return {'renewed'}`

// endScript takes the request, the owner, the ttl, the response or nothing to free
// the key, awaits, void, and how long a void lasts. It may be sent twice.
//
// It also writes a response whose record the server has lost, or whose lease has run
// out: that is the truth, and nobody else has sent the command. A key that has a result
// is never freed. The field void lists the latest owners whose claims must not count.
const endScript = `local r = redis.call('HMGET', KEYS[1], 'version', 'owner', 'watched', 'answer_bytes', 'result_bytes', 'void')
local taken, void = r[1], r[6]
if not taken or r[2] == ARGV[2] and not r[4] then
  if ARGV[4] ~= '' then
    redis.call('HSET', KEYS[1], 'version', '2', 'request', ARGV[1], 'owner', ARGV[2], 'ttl', ARGV[3], 'awaits', ARGV[5], 'answer', ARGV[4], 'answer_bytes', tostring(#ARGV[4]))
    redis.call('PEXPIRE', KEYS[1], ARGV[3])
    taken = true
  elseif not r[5] then
    redis.call('DEL', KEYS[1])
    taken = false
  end
  if r[3] then redis.pcall('PUBLISH', '` + endedChannel + `', KEYS[1]) end
end
if ARGV[6] ~= '' then void = string.sub((void or '') .. ARGV[2], -1024) end
if void then
  redis.call('HSET', KEYS[1], 'void', void)
  if not taken then redis.call('PEXPIRE', KEYS[1], ARGV[7]) end
end
return {'ended'}`

// claim is the right to send a key's command. Its lease is renewed until its ending is written.
type claim struct {
	name, request, owner string
	ttl                  time.Duration

	// Guarded by Store.mu. Once unwritten is set, only the store's own goroutine uses what it points to.
	renewed   time.Time
	unwritten *ending
}

// holdsDrain reports whether a drain waits for the claim. For a store that is away, it waits only as long
// as a restart or a failover may take. A void stands for no command, so it gets one round of writes. Store.mu is held.
func (c *claim) holdsDrain(storeIsUp bool) bool {
	switch e := c.unwritten; {
	case e == nil:
		return true
	case e.void:
		return storeIsUp && time.Since(e.since) < checkInterval+Timeout
	default:
		return storeIsUp || time.Since(e.since) < lease
	}
}

// Ending is how a command ended. The zero value frees its key. The texts must never change.
type Ending struct {
	Response []byte
	// Short is stored in place of a Response that the store refuses, or that has no room to wait.
	Short  []byte
	Awaits bool // the record still takes a reply
}

type ending struct {
	Ending
	void     bool // gw gave up on the claim before the store confirmed it
	since    time.Time
	counted  int // in Store.memory
	refusals int
}

func (e *ending) step(c *claim) step {
	args := []string{c.request, c.owner, milliseconds(c.ttl), valkey.BinaryString(e.Response), flag(e.Awaits), flag(e.void), milliseconds(voidFor)}
	return step{script: endScript, name: c.name, args: args, bytes: len(e.Response)}
}

func (s *Store) hold(c *claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.renewed = time.Now()
	s.claims[c] = struct{}{}
}

// End must be called once for a key that Begin has claimed. If the store is away,
// the ending is written when it returns.
func (u *Use) End(how Ending) {
	e := ending{Ending: how}
	if _, err := u.store.run(e.step(u.claim)); err != nil {
		u.store.writeLater(u.claim, e)
		return
	}
	u.store.forget(u.claim)
}

func (s *Store) forget(c *claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.claims, c)
	if e := c.unwritten; e != nil {
		s.memory.Give(budget.Responses, e.counted)
		if e.void {
			s.voids--
		}
	}
}

// writeLater cuts down a large response that has no room, and drops no ending of a command.
// Those are as many as ran when the store failed, since it then gives no more claims.
func (s *Store) writeLater(c *claim, e ending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.void {
		if s.voids == maxVoids {
			return
		}
		s.voids++
	}
	e.since = time.Now()
	if len(e.Response) > held.SmallBytes {
		if s.memory.TakeSpare(budget.Responses, cap(e.Response)) {
			e.counted = cap(e.Response)
		} else {
			e.Response = e.Short
		}
	}
	s.memory.Recount(budget.Responses, &e.counted, endingBytes+cap(e.Response)+cap(e.Short))
	c.unwritten = &e
	s.claims[c] = struct{}{}
}

// renewLeases passes over young claims, so that most commands never need it. It
// returns the claims with an unwritten ending whose records can be reached.
func (s *Store) renewLeases(ctx context.Context, client valkey.Client) (ended []*claim) {
	now := time.Now()
	for batch := range slices.Chunk(s.dueForRenewal(now), renewBatch) {
		if time.Since(now) >= renewAfter {
			break // the server hangs, which the next check must see
		}
		steps := make([]step, len(batch))
		for i, c := range batch {
			steps[i] = step{script: renewScript, name: c.name, args: []string{c.owner, milliseconds(lease), milliseconds(c.ttl + lease)}}
		}
		for i, result := range sendAll(ctx, client, steps) {
			c, renewed := batch[i], result.Error() == nil
			e := s.noteRenewal(c, renewed, now)
			switch {
			case e != nil && renewed:
				ended = append(ended, c)
			case e != nil && now.Sub(e.since) > max(c.ttl, voidFor):
				s.forget(c)
			}
		}
	}
	return ended
}

func (s *Store) noteRenewal(c *claim, renewed bool, now time.Time) (unwritten *ending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if renewed {
		c.renewed = now
	}
	return c.unwritten
}

// dueForRenewal puts the voids last, since a shard that hangs uses up the time for renewals.
func (s *Store) dueForRenewal(now time.Time) []*claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	var due, voids []*claim
	for c := range s.claims {
		switch {
		case c.unwritten != nil && c.unwritten.void:
			voids = append(voids, c)
		case c.unwritten != nil || now.Sub(c.renewed) >= renewAfter:
			due = append(due, c)
		}
	}
	return append(due, voids...)
}

// writeEndings stops in time for the next renewal. Each of these records has just
// taken a renewal, so a write that fails is at fault itself, and concerns only its key.
func (s *Store) writeEndings(ctx context.Context, client valkey.Client, ended []*claim) {
	start := time.Now()
	for _, c := range ended {
		if time.Since(start) >= renewAfter {
			return
		}
		e := c.unwritten
		_, err := e.step(c).send(ctx, client)
		if err == nil {
			s.forget(c)
			continue
		}
		e.refusals++
		switch {
		case e.refusals < maxRefusals:
		case len(e.Response) > len(e.Short):
			s.log.Warn().Int("bytes", len(e.Response)).Str("error", s.withoutPassword(err)).Msg("the store refuses a response, so its repeats get no body")
			e.Response, e.refusals = e.Short, 0
		default:
			s.log.Warn().Str("error", s.withoutPassword(err)).Msg("the store refuses the end of a keyed command, so its repeats get 502")
			s.forget(c)
		}
	}
}
