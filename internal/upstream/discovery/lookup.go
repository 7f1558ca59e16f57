package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// parallelTargets is how many SRV targets are looked up at a time.
const parallelTargets = 16

type resolver struct {
	// dns stops at the first failure. Otherwise a lost A answer beside an empty
	// AAAA answer can pass for a name with no addresses.
	dns *net.Resolver
	// lenient goes on to the next search domain, as the C library does after a
	// SERVFAIL. What it finds counts; what it does not find is unknown.
	lenient *net.Resolver
}

func newResolver(server string) resolver {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, cmp.Or(server, address))
		if err == nil { // the resolver itself reads on after a cancel
			context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}
	return resolver{
		dns:     &net.Resolver{PreferGo: server != "", Dial: dial, StrictErrors: true},
		lenient: &net.Resolver{PreferGo: server != "", Dial: dial},
	}
}

// lookup returns no members and no error for a name that has no records.
func (r resolver) lookup(ctx context.Context, name Name, known []Member) (found []Member, err error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if name.SRV {
		found, err = r.services(ctx, name.Host, known)
	} else {
		found, err = r.addresses(ctx, name.Host, name.Port, known)
	}
	slices.SortFunc(found, func(a, b Member) int {
		return cmp.Or(a.Addr.Compare(b.Addr), cmp.Compare(a.Priority, b.Priority),
			cmp.Compare(a.Host, b.Host), cmp.Compare(b.Weight, a.Weight))
	})
	found = slices.CompactFunc(found, func(a, b Member) bool { return a.Addr == b.Addr })
	// The resolver's own text names the system's server even when another was
	// asked, and a local port that differs every time.
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		parts := strings.Split(dns.Err, ": ")
		err = fmt.Errorf("the look-up failed: %s", parts[len(parts)-1])
	}
	return found, err
}

func (r resolver) addresses(ctx context.Context, host string, port uint16, known []Member) ([]Member, error) {
	var found []Member
	name := strings.TrimSuffix(host, ".")
	ips, err := r.dns.LookupNetIP(ctx, "ip", host)
	if err != nil && !notFound(err) {
		if timedOut(err) { // some servers ignore every AAAA question (RFC 4074)
			ips, _ = r.dns.LookupNetIP(ctx, "ip4", host)
		} else {
			ips, _ = r.lenient.LookupNetIP(ctx, "ip", host)
		}
		if len(ips) == 0 {
			return nil, err
		}
		// The members of a family that gave no address are unknown, so they stay.
		found = slices.DeleteFunc(membersAt(known, name, port), func(m Member) bool {
			return slices.ContainsFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() == m.Addr.Addr().Is4() })
		})
	}
	for _, ip := range ips {
		found = append(found, Member{Addr: netip.AddrPortFrom(ip.Unmap(), port), Host: name})
	}
	return found, nil
}

func (r resolver) services(ctx context.Context, name string, known []Member) ([]Member, error) {
	// An error beside records means that malformed ones were left out.
	_, records, err := r.dns.LookupSRV(ctx, "", "", name)
	if len(records) == 0 && !notFound(err) {
		if !timedOut(err) {
			_, records, _ = r.lenient.LookupSRV(ctx, "", "", name)
		}
		if len(records) == 0 {
			return nil, err
		}
	}
	found, failed := make([][]Member, len(records)), make([]error, len(records))
	var lookups errgroup.Group
	lookups.SetLimit(parallelTargets)
	for i, srv := range records {
		if srv.Target == "." { // RFC 2782: the service is not offered
			continue
		}
		lookups.Go(func() error {
			found[i], failed[i] = r.addresses(ctx, srv.Target, srv.Port, known)
			if failed[i] != nil {
				found[i] = membersAt(known, strings.TrimSuffix(srv.Target, "."), srv.Port)
			}
			for j := range found[i] {
				found[i][j].Priority, found[i][j].Weight = srv.Priority, srv.Weight
			}
			return failed[i]
		})
	}
	_ = lookups.Wait() // failed has each error, in a stable order
	// One broken target must not freeze the others.
	if all := slices.Concat(found...); len(all) > 0 && slices.Contains(failed, nil) {
		return all, nil
	}
	return nil, cmp.Or(failed...)
}

func membersAt(members []Member, host string, port uint16) (at []Member) {
	for _, m := range members {
		if m.Host == host && m.Addr.Port() == port {
			at = append(at, m)
		}
	}
	return at
}

func timedOut(err error) bool {
	dns, ok := errors.AsType[*net.DNSError](err)
	return ok && dns.IsTimeout
}

func notFound(err error) bool {
	dns, ok := errors.AsType[*net.DNSError](err)
	return ok && dns.IsNotFound
}
