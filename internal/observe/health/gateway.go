package health

import (
	"fmt"
	"strings"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/observe/status"
)

func judgeGateway(s *status.Snapshot, stall string) Component {
	c := Component{Kind: Gateway, Status: Up, Required: true}
	switch {
	case s.Draining:
		c.note(Outage, "draining")
	case !s.Serving:
		c.note(Outage, "the listeners are not open")
	}
	if stall != "" {
		c.note(Outage, stall)
	}
	return c
}

func judgeReload(now time.Time, r status.Reload, limits config.Health) Component {
	c := Component{Kind: Reload, Status: Up}
	if r.Error != "" {
		c.note(Harmless, "the last reload failed, so the former config serves")
	}
	if d := age(now, r.Handover); d > limits.HandoverGrace {
		c.note(Impaired, "a config replaced "+roundDuration(d)+" ago has not drained")
	}
	return c
}

// judgeUpgrade reports false if there has been no upgrade to tell of.
func judgeUpgrade(now time.Time, u *status.Upgrade, limits config.Health) (Component, bool) {
	c := Component{Kind: Upgrade, Status: Up}
	if u.Error != "" {
		c.note(Harmless, "the upgrade "+roundDuration(age(now, u.FailedAt))+" ago failed, so the former binary serves: "+u.Error)
	}
	switch f := u.Former; {
	case f == nil:
	case f.Ended.IsZero() && len(f.Pending) > 0:
		c.note(Impaired, fmt.Sprintf("the former process is draining, with %d signals in its memory", status.Sum(f.Pending)))
	case f.Ended.IsZero():
		c.note(Harmless, "the former process is draining")
	case f.Error != "" && age(now, f.Ended) <= limits.Window:
		c.note(Losing, "the former process ended "+roundDuration(age(now, f.Ended))+" ago: "+f.Error)
	}
	return c, c.Reason != ""
}

// judgeResources looks at what has been turned away between two samples. A full
// budget or a busy reserve harms nobody until then.
func judgeResources(before, now *status.Resources) Component {
	c := Component{Kind: Resources, Status: Up}
	if n := now.BufferEvicted + now.BufferRefused - before.BufferEvicted - before.BufferRefused; n > 0 {
		c.note(Impaired, fmt.Sprintf("request bodies filled limits.buffer_bytes (%d MiB); requests ended: %d", now.MaxBufferBytes>>20, n))
	}
	for s := budget.Bodies + 1; s < budget.NumShares; s++ {
		share, was := now.Memory[s], before.Memory[s]
		if n := share.Evicted + share.Refused - was.Evicted - was.Refused; n > 0 {
			c.note(Impaired, fmt.Sprintf("%s filled their share of the memory limit (%d MiB); clients refused or cut: %d", s, share.Max>>20, n))
		}
	}
	if now.DescriptorShortages > before.DescriptorShortages {
		c.note(Impaired, fmt.Sprintf("clients took all of the %d file descriptors but the reserve; raise the limit on open files", now.MaxDescriptors))
	}
	return c
}

// judgeStore does not make the store required: other requests are served, and every replica would leave at once.
func judgeStore(s *status.Store) Component {
	c := Component{Kind: Store, Name: s.Address, Status: Up}
	if s.ShardError != "" {
		c.note(Impaired, "a shard of the store is away, and its keys with it: "+s.ShardError)
	}
	if s.Eviction != "" {
		c.note(Impaired, "the store may evict keys ("+s.Eviction+"), and a command can then run twice; set maxmemory-policy noeviction")
	}
	if s.EvictionUnknown != "" {
		c.note(Harmless, "gw cannot check whether the store may evict keys: "+s.EvictionUnknown)
	}
	if s.Error == "" {
		return c
	}
	effects := []string{"the store is away"}
	if s.ForKeys {
		effects = append(effects, "commands with an idempotency key get 503")
	}
	if s.ForLimits {
		effects = append(effects, "this replica counts shared rate limits by itself")
	}
	c.note(Impaired, strings.Join(effects, ", and ")+": "+s.Error)
	return c
}
