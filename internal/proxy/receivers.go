package proxy

import (
	"cmp"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/statedir"
)

// receiver is something that gets requests, and cannot tell by which route they came.
type receiver struct {
	kind, name string
	tenant     string // of an address, which one tenant must not use to touch another's routes
}

// receivers numbers them. Pools that share an endpoint get one number, whatever their names.
type receivers struct {
	pools   map[string]*builtPool
	numbers map[receiver]int // of all but the pools, which have theirs
	// parents leads from each number to the one that stands for its group.
	parents []int
}

func newReceivers(pools map[string]*builtPool, routes []*route) *receivers {
	s := &receivers{pools: pools, parents: make([]int, len(pools), 2*len(pools))}
	for n := range s.parents {
		s.parents[n] = n
	}
	// With no filter and no refusal, nothing asks who shares an endpoint.
	joins, addresses := slices.ContainsFunc(routes, isGuardOrSupplier), 0
	if joins {
		addresses = len(pools)
	}
	s.numbers = make(map[receiver]int, addresses)
	type tenantPool struct {
		number int
		tenant string
	}
	joined := make(map[tenantPool]bool, addresses)
	for _, route := range routes {
		r := &route.Config
		for i := 0; joins && i < len(route.pools); i++ {
			pool := pools[route.pools[i]]
			if pool == nil {
				continue
			}
			if use := (tenantPool{pool.number, r.Tenant}); !joined[use] {
				joined[use] = true
				s.joinEndpoints(pool, r.Tenant)
			}
		}
		if r.Files != nil {
			s.folder(folderOfPaths(r))
			s.folder(folderOf(r))
		}
	}
	return s
}

func isGuardOrSupplier(r *route) bool { return len(r.Chain.Steps) > 0 || r.Config.Respond != nil }

// poolsReachedBy names each pool that a route's requests, their copies or the questions about them go to.
func poolsReachedBy(r *route) []string {
	pools := append(rewrite.PoolsOf(&r.Config), r.traits.CopiesTo...)
	if auth := r.Config.ForwardAuth; auth != nil {
		pools = append(pools, auth.Pool)
	}
	return pools
}

func (s *receivers) joinEndpoints(pool *builtPool, tenant string) {
	for _, server := range pool.servers {
		other := s.number(receiver{"address", server, tenant})
		s.parents[other] = s.group(pool.number)
	}
}

// serverOf is equal for the spellings of one address.
func serverOf(address string) string {
	parsed, err := netaddr.Parse(address)
	if err != nil || parsed.Host == "" {
		return address
	}
	host := strings.ToLower(strings.TrimSuffix(parsed.Host, "."))
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	}
	if host == "127.0.0.1" || host == "::1" || host == "0.0.0.0" {
		host = "localhost"
	}
	return host + " " + strconv.Itoa(parsed.Port)
}

func (s *receivers) number(r receiver) int {
	n, known := s.numbers[r]
	if !known {
		n = len(s.parents)
		s.numbers[r], s.parents = n, append(s.parents, n)
	}
	return s.group(n)
}

func (s *receivers) group(n int) int {
	for s.parents[n] != n {
		s.parents[n] = s.parents[s.parents[n]]
		n = s.parents[n]
	}
	return n
}

func (s *receivers) pool(name string) int {
	if pool := s.pools[name]; pool != nil {
		return s.group(pool.number)
	}
	return s.number(receiver{kind: "pool", name: name})
}

func (s *receivers) folder(path string) int { return s.number(receiver{kind: "folder", name: path}) }

// of returns the receivers of a route.
func (s *receivers) of(r *config.Route) (numbers []int) {
	switch {
	case r.Handler != "":
		return []int{s.number(receiver{kind: "handler", name: r.Handler})}
	case r.Sink != "":
		return []int{s.number(receiver{kind: "sink", name: r.Sink})}
	case r.StateFun != nil:
		return []int{s.number(receiver{kind: "module", name: r.StateFun.Module})}
	case r.Files != nil:
		numbers = append(numbers, s.folder(folderOf(r)))
	}
	for _, pool := range rewrite.PoolsOf(r) {
		numbers = append(numbers, s.pool(pool))
	}
	return numbers
}

// withCopies returns the receivers of a route, and those that get only copies.
func (s *receivers) withCopies(r *route) []int {
	numbers := s.of(&r.Config)
	for _, pool := range r.traits.CopiesTo {
		numbers = append(numbers, s.pool(pool))
	}
	return numbers
}

// folderOf is equal for the spellings of a files route's folder.
func folderOf(r *config.Route) string {
	dir := statedir.Resolve(r.Files.Dir)
	resolved, _ := filepath.EvalSymlinks(dir) // a missing folder is the action's fault to report
	return cmp.Or(resolved, dir)
}

// folderOfPaths returns the folder in which a files route's own paths name its files:
// public, if /private is stripped and its dir is public/private. Otherwise it is dir.
func folderOfPaths(r *config.Route) string {
	dir := folderOf(r)
	path, _ := rewrite.RewrittenRoutePath(r)
	if outer, ok := strings.CutSuffix(filepath.Join(dir, path), strings.TrimRight(r.Path, "/")); ok {
		return cmp.Or(outer, "/")
	}
	return dir
}

func rewritesRequests(cfg *config.Route) bool {
	return cfg.StripPrefix || cfg.ReplacePrefix != "" || cfg.RewritePath != "" || cfg.RewriteHost != "" ||
		len(cfg.RequestHeaders.Template)+len(cfg.RequestHeaders.Set)+len(cfg.RequestHeaders.Add) > 0 ||
		slices.ContainsFunc(cfg.Split, func(share config.Share) bool { return share.EditsHeaders() })
}

// describe tells the router of a route. In one that serves files, which is never taken over, it notes what admit needs.
func (s *receivers) describe(r *route) router.Facts {
	cfg := &r.Config
	facts := router.Facts{Kinds: r.Chain.Kinds, Checks: r.Chain.Checks, Limits: r.Chain.Limits, Pattern: r.pattern, Receivers: s.withCopies(r)}
	path, widened := rewrite.RewrittenRoutePath(cfg)
	own := slices.Clip(facts.Receivers[:len(facts.Receivers)-len(r.traits.CopiesTo)])
	facts.Destinations = []router.Destination{{Receivers: own, Path: path, Widened: widened, Unchanged: !r.rewrites}}
	if cfg.Files != nil {
		s.describeFolders(r, &facts, path, widened)
	}
	for _, pool := range r.traits.CopiesTo {
		copied := facts.Destinations[0]
		copied.Receivers = []int{s.pool(pool)}
		facts.Destinations = append(facts.Destinations, copied)
	}
	return facts
}

// describeFolders adds the other folders that a files route reaches, at its rewritten path.
func (s *receivers) describeFolders(r *route, facts *router.Facts, path string, widened bool) {
	cfg := &r.Config
	facts.Receivers = append(slices.Clip(facts.Receivers), s.folder(folderOfPaths(cfg)))
	// A file is also in each folder above its own, under a longer path.
	dir := folderOf(cfg)
	for outer := dir; outer != filepath.Dir(outer); {
		outer = filepath.Dir(outer)
		if _, served := s.numbers[receiver{kind: "folder", name: outer}]; served {
			prefix := strings.TrimPrefix(dir, strings.TrimRight(outer, "/"))
			facts.Destinations = append(facts.Destinations, router.Destination{Receivers: []int{s.folder(outer)}, Path: prefix + path, Widened: widened})
			r.destinationPrefixes, r.rewrites = append(r.destinationPrefixes, prefix), true
		}
	}
}
