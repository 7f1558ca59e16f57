package proxy

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/task"
)

// Explain says, for people, which route a request would match on a listener, and what it would do.
func (r *Routes) Explain(listener string, req wire.Request, tls bool) string {
	found, err := r.table.On(listener).Match(&req, tls)
	if err != nil {
		return fmt.Sprintf("listener %s: %v\n", listener, err)
	}
	route := r.routes[found.Route]
	b := &binding{Routes: r, name: listener, table: r.table.On(listener)}
	x := &exchange{arrival: arrival{binding: b, req: &server.Request{Request: req}, task: new(task.Task), route: route, rest: found.Rest, found: found}}
	x.req.Peer = &server.Peer{TLS: tls}
	x.host, x.client = req.Host, netip.IPv4Unspecified()
	x.path, _, _ = bytes.Cut(req.Target, []byte("?"))
	text := fmt.Sprintf("listener %s: route %s (%s)\n  matches %s\n", listener, route.cfg.Name, route.key, describeMatch(&route.cfg))
	if x.misdirected() {
		return text + "  is refused with 421: only a listener with client_ca has a certificate for the host\n"
	}
	x.filterRequest()
	x.filters.listsOnly = true
	_, end := admit(x)
	if end == undecided && route.cfg.Files != nil && bytes.HasSuffix(x.path, []byte("/")) {
		_, end = x.admitIndex()
	}
	steps := x.filters.steps
	if !found.MayInherit() {
		steps = route.chain.Steps
	}
	for i, step := range steps {
		if slices.IndexFunc(steps, func(s *filters.Step) bool { return s.Name == step.Name && s.Route == step.Route }) == i {
			text += fmt.Sprintf("  passes %s, from route %s\n", step.Name, step.Route)
		}
	}
	switch refusal := x.filters.refusal; {
	case end != undecided:
		return fmt.Sprintf("%s  is refused: %s\n", text, x.detail)
	case refusal != nil:
		return fmt.Sprintf("%s  is refused with %d by respond, from route %s\n", text, refusal.cfg.Respond.Status, refusal.cfg.Name)
	}
	return text + "  " + route.action.describe(x) + "\n"
}

func describeMatch(r *config.Route) string {
	parts := []string{"any host", "path prefix " + r.Path}
	if hosts := r.AllHosts(); len(hosts) > 0 {
		parts[0] = "host " + strings.Join(hosts, " or ")
	}
	if r.Exact || r.Signal != nil && r.Signal.Envelope == nil {
		parts[1] = "path " + r.Path
	}
	if r.PathRegex != "" {
		parts = append(parts, "path_regex "+r.PathRegex)
	}
	if len(r.Methods) > 0 {
		parts = append(parts, "method "+strings.Join(r.Methods, " or "))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		parts = append(parts, "header "+name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Query)) {
		parts = append(parts, "parameter "+name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Cookies)) {
		parts = append(parts, "cookie "+name)
	}
	return strings.Join(parts, ", ")
}
