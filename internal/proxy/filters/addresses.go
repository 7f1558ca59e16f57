package filters

import (
	"fmt"
	"net/http"
	"net/netip"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/proto/networks"
)

// addressList admits only the clients in its networks, or only those outside them.
type addressList struct {
	prefixes []netip.Prefix
	set      *networks.Set
	allows   bool
}

func newAllow(env *Env) (filter.Filter, error) { return newAddressList(env.Route.Allow, true), nil }
func newDeny(env *Env) (filter.Filter, error)  { return newAddressList(env.Route.Deny, false), nil }

func newAddressList(prefixes []netip.Prefix, allows bool) filter.Filter {
	if len(prefixes) == 0 {
		return nil
	}
	return &addressList{prefixes: prefixes, set: networks.New(prefixes), allows: allows}
}

func (*addressList) Traits() filter.Traits { return filter.Traits{Guard: true} }

func (l *addressList) Request(r *filter.Request) filter.Verdict {
	if !r.Client.IsValid() {
		return filter.Refuse(http.StatusForbidden, "the proxy in front did not give the client's address")
	}
	if l.set.Contains(r.Client) != l.allows {
		return filter.Refuse(http.StatusForbidden, "the route is closed to this address")
	}
	return filter.Admit()
}

func (l *addressList) checks() (checks []string) {
	if l.allows {
		return []string{fmt.Sprint("allow ", l.prefixes)}
	}
	for _, prefix := range l.prefixes {
		checks = append(checks, fmt.Sprint("deny ", prefix))
	}
	return checks
}
