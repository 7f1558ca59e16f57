package proxy

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/task"
)

// Explain says, for people, which route a request would match on a listener, and what it would do.
func (r *Routes) Explain(listener string, req wire.Request, tls bool) string {
	if tls && r.PassesThrough(listener, string(req.Host)) {
		return fmt.Sprintf("listener %s: is refused with 421: %v\n", listener, errPassedThrough)
	}
	found, err := r.table.On(listener).Match(&req, tls)
	if err != nil {
		return fmt.Sprintf("listener %s: %v\n", listener, err)
	}
	route := r.routes[found.Route]
	b := &binding{Routes: r, name: listener, table: r.table.On(listener)}
	x := newRequest()
	x.binding, x.route, x.Found = b, route, found
	x.Req, x.Task = &server.Request{Request: req}, new(task.Task)
	x.Req.Peer = &server.Peer{TLS: tls}
	x.Host, x.Client = req.Host, netip.IPv4Unspecified()
	x.Path, _, _ = bytes.Cut(req.Target, []byte("?"))
	text := fmt.Sprintf("listener %s: route %s (%s)\n  matches %s\n", listener, route.Config.Name, route.Key, describeMatch(&route.Config))
	if x.misdirected() {
		return text + "  is refused with 421: only a listener with client_ca has a certificate for the host\n"
	}
	x.filterRequest()
	x.filters.listsOnly = true
	_, end := admit(x)
	if end == exchange.Undecided && route.Config.Files != nil && bytes.HasSuffix(x.Path, []byte("/")) {
		_, end = x.AdmitAt(route.Rewrite.IndexPath(&x.Exchange))
	}
	steps := x.filters.steps
	if !found.MayInherit() {
		steps = route.Chain.Steps
	}
	for i, step := range steps {
		if slices.IndexFunc(steps, func(s *filters.Step) bool { return s.Name == step.Name && s.Route == step.Route }) == i {
			text += fmt.Sprintf("  passes %s, from route %s\n", step.Name, step.Route)
		}
	}
	switch refusal := x.filters.refusal; {
	case end != exchange.Undecided:
		return fmt.Sprintf("%s  is refused: %s\n", text, x.Detail)
	case refusal != nil:
		return fmt.Sprintf("%s  is refused with %d by respond, from route %s\n", text, refusal.Config.Respond.Status, refusal.Config.Name)
	}
	return text + "  " + route.Action.Describe(&x.Exchange) + "\n"
}

func describeHosts(r *config.Route) string {
	if hosts := r.AllHosts(); len(hosts) > 0 {
		return "host " + strings.Join(hosts, " or ")
	}
	return "any host"
}

func describeMatch(r *config.Route) string {
	parts := []string{describeHosts(r), "path prefix " + r.Path}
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
