package translate

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/gw/gw/internal/proxy/router"
)

// shareHost is the annotation by which the owner of a host lets other namespaces add to it.
const shareHost = "share-host"

// hostTable holds each name or wildcard that has an owner. Requests read it once the translation has ended.
type hostTable map[string]*ownedHost

type ownedHost struct {
	name, owner string
	sharedWith  []string
	// gateways are those through which the owner names the host. Their own rules say who else may.
	gateways []*servedGateway
	// closedTo has the namespaces that lost a guard of this host to a limit.
	closedTo []string
}

// mayUse checks that a namespace may add a path, a certificate or a redirect to a host. g is nil for an Ingress.
func (t *translator) mayUse(host, namespace string, g *servedGateway) error {
	h := t.hosts[host]
	switch {
	case host == "":
	case h == nil:
		return t.quotas.hosts.refusal()
	case h.owner != namespace && !t.settings.SharedHosts && !slices.Contains(h.sharedWith, namespace) && !slices.Contains(h.gateways, g):
		return withCause(CauseHost, fmt.Errorf("the host %s belongs to the namespace %s, which does not list %s in %s; "+
			"its requests go to the routes of %[2]s, without the guards of %[3]s", host, h.owner, namespace, ownPrefix+shareHost))
	}
	return nil
}

// scope is where a route or a certificate is put, and by whom.
type scope struct {
	namespace, host string
	listener        *listener // nil for an Ingress
}

func isExact(host string) bool { return host != "" && host[0] != '*' }

// reaches reports whether a scope holds for a Host that it covers. A closer host keeps
// out all but its owner, and a closer listener all of the others. It allocates nothing.
func (all hostTable) reaches(s scope, host []byte) bool {
	var buffer [router.MaxName]byte
	name, _ := router.AppendName(buffer[:0], host)
	if s.listener == nil && s.host != "" && bytes.Count(name, []byte(".")) > strings.Count(s.host, ".") {
		return false // the wildcard of an Ingress stands for one label
	}
	h := all.closest(name)
	switch {
	case s.listener != nil && !s.listener.mayServe(h):
		return false
	case h == nil || h.name == s.host:
		return true
	case slices.Contains(h.closedTo, s.namespace):
		return false
	case s.listener == nil:
		return h.owner == s.namespace
	}
	return s.listener.isClosestTo(h.name) && (h.owner == s.namespace || slices.Contains(h.gateways, s.listener.gateway))
}

// closest returns the entry of a name, or else that of the longest wildcard that covers it, or nil. It writes over name.
func (all hostTable) closest(name []byte) *ownedHost {
	h := all[string(name)]
	for i := 1; h == nil && i < len(name); i++ {
		if name[i] == '.' {
			name[i-1] = '*'
			h = all[string(name[i-1:])]
		}
	}
	return h
}

// hostAndWider returns a host, the wildcards that cover it, closest first, and then "".
func hostAndWider(host string) []string {
	all := []string{host}
	for i := 1; i < len(host); i++ {
		if host[i] == '.' && host[:i] != "*" {
			all = append(all, "*"+host[i:])
		}
	}
	return slices.Compact(append(all, ""))
}

// wildcardOf returns the wildcard that stands for a host's first label.
func wildcardOf(host string) string {
	_, parent, _ := strings.Cut(host, ".")
	return "*." + parent
}
