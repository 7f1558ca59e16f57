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
	cfg     *config.Config
	numbers map[receiver]int
	// parents leads from each number to the one that stands for its group.
	parents []int
}

func newReceivers(cfg *config.Config, routes []*route) *receivers {
	s := &receivers{cfg: cfg, numbers: map[receiver]int{}}
	joined := map[[2]string]bool{}
	for _, route := range routes {
		r := &route.Config
		pools := append(rewrite.PoolsOf(r), route.traits.CopiesTo...)
		if r.ForwardAuth != nil {
			pools = append(pools, r.ForwardAuth.Pool)
		}
		for _, pool := range pools {
			if !joined[[2]string{pool, r.Tenant}] {
				joined[[2]string{pool, r.Tenant}] = true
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

func (s *receivers) joinEndpoints(pool, tenant string) {
	for _, endpoint := range s.cfg.Pools[pool].Endpoints {
		other := s.number(receiver{"address", serverOf(endpoint.Address), tenant})
		s.parents[other] = s.pool(pool)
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
	for s.parents[n] != n {
		s.parents[n] = s.parents[s.parents[n]]
		n = s.parents[n]
	}
	return n
}

func (s *receivers) pool(name string) int   { return s.number(receiver{kind: "pool", name: name}) }
func (s *receivers) folder(path string) int { return s.number(receiver{kind: "folder", name: path}) }

// of returns the receivers of a route.
func (s *receivers) of(r *config.Route) (numbers []int) {
	switch {
	case r.Handler != "":
		return []int{s.number(receiver{kind: "handler", name: r.Handler})}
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
	facts := router.Facts{Kinds: r.Chain.Kinds, Checks: r.Chain.Checks, Limits: r.Chain.Limits, Receivers: s.withCopies(r)}
	path, widened := rewrite.RewrittenRoutePath(cfg)
	facts.Destinations = []router.Destination{{Receivers: s.of(cfg), Path: path, Widened: widened, Unchanged: !r.rewrites}}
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
