// Package discovery follows a DNS name and says which addresses it stands
// for. What becomes of them is for its caller.
package discovery

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/gw/gw/config"
)

const (
	// MaxMembers is the most addresses of one name. More fail the look-up.
	MaxMembers = 4096
	// Timeout bounds one look-up. It leaves time to ask a second server after
	// the usual 5s of silence from the first.
	Timeout = 12 * time.Second
	// emptyInterval is the longest wait while a name has no members: commands
	// fail until it has.
	emptyInterval = time.Second
)

var errEmpty = errors.New("the name has no addresses")

// Name is what is looked up.
type Name struct {
	Host string
	Port uint16 // unused with SRV
	SRV  bool
}

// Member is one address of a name.
type Member struct {
	Addr netip.AddrPort
	// Host is the name that has the address: with SRV, the record's target.
	Host string
	// Priority and Weight are the SRV record's (RFC 2782), or 0.
	Priority, Weight uint16
}

// Follow looks name up at once and then on an interval, until ctx ends. After
// each look-up it calls report with the members, in a stable order and not to
// be changed. With an error they are those from before, at first known.
func Follow(ctx context.Context, name Name, opts config.Discovery, known []Member, report func([]Member, error)) {
	r := newResolver(opts.Resolver)
	for {
		found, err := r.lookup(ctx, name, known)
		if err == nil && opts.PublicOnly {
			err = checkPublic(found)
		}
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
		case len(found) > MaxMembers:
			err = fmt.Errorf("%d addresses, and the limit is %d", len(found), MaxMembers)
		case len(found) == 0 && !opts.AllowEmpty:
			err = errEmpty
		default:
			known = found
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", name.Host, err)
		}
		report(known, err)

		wait := opts.Interval
		if len(known) == 0 {
			wait = min(wait, emptyInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}
