package router

import (
	"bytes"
	"slices"

	"github.com/gw/gw/internal/proto/wire"
)

// A guard belongs to the requests that its route matches, whichever route wins.
// So each reading of a request is matched against the guarded routes of its
// winner's tenant, and rule.inherits says what the winner takes on from each.

// Inherited names guards that a request gets from a route that has not won it.
type Inherited struct {
	Route int
	Kinds Kinds
}

// Heir gathers what one request inherits. It keeps its scratch space for the next.
type Heir struct {
	// Inherited is the result of the last search.
	Inherited []Inherited

	table         *Table
	winner        *rule
	rewritten     bool
	forwardedHost bool   // the name is a proxy's word, not the request's Host
	reading       []byte // the path, in its own letter case
	name          [MaxName]byte
	method        [maxMethod]byte
}

// MayInherit reports whether the route of a match can inherit any guard.
func (m *Match) MayInherit() bool { return m.rule.tenantGuards != nil }

// Inherit finds the guards that a request inherits as it came. m.MayInherit must hold.
func (t *Table) Inherit(h *Heir, m *Match, req *wire.Request, tls bool) error {
	h.table, h.winner, h.rewritten, h.Inherited = t, m.rule, false, h.Inherited[:0]
	path, _, _ := bytes.Cut(req.Target, []byte("?"))
	return h.search(req, tls, path, nil)
}

// InheritAt finds those that it inherits as one of its route's destinations gets it: at path,
// with the query and fields of req, and for the route's rewrite_host as well as the Host of req.
func (t *Table) InheritAt(h *Heir, m *Match, req *wire.Request, tls bool, destination int, path []byte) error {
	h.table, h.winner, h.rewritten, h.Inherited = t, m.rule.rewritten[destination], true, h.Inherited[:0]
	return h.search(req, tls, path, m.rule.sentHost)
}

func (h *Heir) search(req *wire.Request, tls bool, path, sentHost []byte) error {
	if string(path) == "*" {
		path = nil
	}
	w := reader{table: h.table, scratch: scratches.Get().(*[]byte)}
	defer putScratch(w.scratch)
	*w.scratch = (*w.scratch)[:0]
	q := query{Request: req, listener: h.table.listener, tls: tls, heir: h}
	h.forwardedHost = false
	if !h.searchHost(&w, &q, req.Host, path) || len(sentHost) > 0 && !h.searchHost(&w, &q, sentHost, path) {
		return ErrAmbiguousPath
	}
	if guards := h.winner.tenantGuards; guards.exact == nil && guards.wildcard == nil {
		return nil
	}
	h.forwardedHost = true
	for host := range req.Fields.ForwardedHosts() {
		if !bytes.Equal(host, req.Host) && (!wire.PlainHost(host) || !h.searchHost(&w, &q, host, path)) {
			return ErrAmbiguousHost
		}
	}
	return nil
}

// searchHost walks the readings of the method and path. It returns false if they are too many.
func (h *Heir) searchHost(w *reader, q *query, host, path []byte) bool {
	if h.table.readsHost {
		q.name, q.port = AppendName(h.name[:0], host)
	}
	q.method = q.Method
	if !w.spend(q, path) || !w.walk(q, path, 0) {
		return false
	}
	if !h.table.guardsByMethod {
		return true
	}
	q.method, _ = overridingMethod(h.method[:0], q.Request) // Match has refused several
	return len(q.method) == 0 || w.walk(q, path, 0)
}

// consider notes the guards of g, if it matches the reading at hand. path is in
// loose form, and left is the length of what follows the path of g.
func (h *Heir) consider(q *query, g *rule, path []byte, left int) {
	kinds := h.winner.inherits(g, h.forwardedHost || !g.matchesPort(q))
	if kinds == 0 || !g.matchesPlace(q, left) || h.spelledApart(g) {
		return
	}
	for i := range g.conditions {
		if !g.conditions[i].mayHold(q.Request) {
			return
		}
	}
	if g.pattern != nil && !g.pattern.matches(q, path) && !g.pattern.strict.Match(h.reading) {
		return
	}
	plain := *q
	plain.heir = nil // these two ask which routes match, not what is inherited
	applies := (g.matchesMethod(q, q.method) || h.coversMethod(&plain, g, path, left)) && (!h.rewritten || h.sameReceivers(&plain, g, path))
	if applies {
		h.Inherited = addInherited(h.Inherited, g.route, kinds)
	}
}

func addInherited(list []Inherited, route int, kinds Kinds) []Inherited {
	i := slices.IndexFunc(list, func(known Inherited) bool { return known.Route == route })
	if i < 0 {
		return append(list, Inherited{route, kinds})
	}
	list[i].Kinds |= kinds
	return list
}

// spelledApart reports whether the config has both /Docs and /docs, and the request is not for that of g.
func (h *Heir) spelledApart(g *rule) bool {
	matches := len(h.reading) >= len(g.path) && string(h.reading[:len(g.path)]) == g.path && len(h.reading)-len(g.path) <= g.maxLeft
	return !matches && !h.rewritten && !h.forwardedHost && h.winner.differsInSpelling(g)
}

// coversMethod reports whether g guards a method that it does not list. Many
// endpoints run one handler for every method, so only a route of the same path opens one.
func (h *Heir) coversMethod(q *query, g *rule, path []byte, left int) bool {
	if g.responds || wire.EqualFold(q.method, "GET") || wire.EqualFold(q.method, "HEAD") || wire.EqualFold(q.method, "OPTIONS") {
		return false
	}
	takes := func(r *rule) bool {
		meant := len(r.methods) > 0 || containsAll(g.conditions, r.conditions)
		return meant && r.tenant == g.tenant && r.matches(q, path, left)
	}
	for root := range h.table.loose.roots(q.name) {
		if slices.ContainsFunc(root.rulesAt(g.loosePath), takes) {
			return false
		}
	}
	return true
}

// sameReceivers reports whether g guards what the winner sends to. A refusal
// stands before the receivers of the route that would win without it.
func (h *Heir) sameReceivers(q *query, g *rule, path []byte) bool {
	if g.Kinds&Refusal != 0 {
		q.without = Refusal
		g = h.table.loose.find(q, path)
	}
	return g != nil && overlap(g.Receivers, h.winner.Receivers)
}
