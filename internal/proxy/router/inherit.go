package router

import (
	"bytes"
	"errors"
	"slices"
	"strings"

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

	table *Table
	match Match
	tls   bool
	// destination is the index of the one that the request is rewritten for, or asItCame.
	destination int
	// winner is the rule whose exceptions count for the reading at hand.
	winner        *rule
	forwardedHost bool   // the name is a proxy's word, not the request's Host
	reading       []byte // the path, in its own letter case
	name          [MaxName]byte
	method        [maxMethod]byte
	moved         wire.Request // the request, with a Destination for its target
	movedPath     []byte
}

const asItCame = -1

// MayInherit reports whether the request of a match can inherit any guard.
func (m *Match) MayInherit() bool { return m.rule.mayInherit || m.moves || m.rivals != [2]*rule{} }

// Inherit finds the guards that a request inherits as it came. m.MayInherit must hold.
func (t *Table) Inherit(h *Heir, m *Match, req *wire.Request, tls bool) error {
	path, _, _ := bytes.Cut(req.Target, []byte("?"))
	return t.InheritAt(h, m, req, tls, asItCame, path)
}

// InheritAt finds those that it inherits as one of its route's destinations gets it: at path,
// with the query and fields of req, and for the route's rewrite_host as well as the Host of req.
func (t *Table) InheritAt(h *Heir, m *Match, req *wire.Request, tls bool, destination int, path []byte) error {
	h.table, h.match, h.tls, h.destination, h.Inherited = t, *m, tls, destination, h.Inherited[:0]
	for _, winner := range [...]*rule{m.rule, m.rivals[0], m.rivals[1]} {
		if winner == nil {
			continue
		}
		if err := h.search(winner, req, path); err != nil {
			return err
		}
	}
	if !m.moves {
		return nil
	}
	var url []byte
	for i := range req.Fields {
		if f := &req.Fields[i]; wire.EqualFold(f.Name, "destination") {
			if url != nil {
				return ErrAmbiguousDestination
			}
			url = f.Value
		}
	}
	return h.searchMoved(req, url)
}

// searchMoved finds the guards of the URL that WebDAV's MOVE or COPY writes to (RFC 4918,
// section 10.3). Its host is left out: an endpoint refuses another one, or ignores it.
func (h *Heir) searchMoved(req *wire.Request, url []byte) error {
	if len(url) == 0 {
		return nil
	}
	if scheme, rest, _ := bytes.Cut(url, []byte("://")); wire.EqualFold(scheme, "http") || wire.EqualFold(scheme, "https") {
		url = rest[max(0, bytes.IndexAny(rest, `/\?#`)):]
	}
	h.moved = *req
	h.moved.Target = url
	to, err := h.table.Match(&h.moved, h.tls)
	if err != nil && !errors.Is(err, ErrNoRoute) {
		return ErrAmbiguousDestination
	}
	from, winner := h.match.rule, noRoute
	path, _, _ := bytes.Cut(url, []byte("?"))
	switch {
	case to.rule == from:
		winner = from
	case h.destination == asItCame && err == nil && to.rule.tenant == from.tenant && overlap(to.rule.Receivers, from.Receivers):
		winner = to.rule
		h.Inherited = addInherited(h.Inherited, winner.route, winner.Kinds)
	}
	if h.destination != asItCame && from.strip && bytes.Count(path, []byte("/")) >= from.segments {
		h.movedPath = append(h.movedPath[:0], from.rewritten[h.destination].loosePath...)
		h.movedPath = append(h.movedPath, path[prefixLength(path, from.segments):]...)
		path = h.movedPath
	}
	return h.search(winner, &h.moved, path)
}

func (h *Heir) search(winner *rule, req *wire.Request, path []byte) error {
	var sentHost []byte
	if h.destination != asItCame {
		sentHost = h.match.rule.sentHost
		// A rival's exceptions hold only if it would rewrite to the same path.
		sent := h.match.rule.rewritten[h.destination]
		if h.destination < len(winner.rewritten) && winner.rewritten[h.destination].loosePath == sent.loosePath {
			winner = winner.rewritten[h.destination]
		} else {
			winner = noRoute
		}
	}
	if string(path) == "*" {
		path = nil
	}
	w := reader{table: h.table, scratch: scratches.Get().(*[]byte)}
	defer putScratch(w.scratch)
	*w.scratch = (*w.scratch)[:0]
	q := query{Request: req, listener: h.table.listener, tls: h.tls, heir: h}
	h.winner, h.forwardedHost = winner, false
	if !h.searchHost(&w, &q, req.Host, path) || len(sentHost) > 0 && !h.searchHost(&w, &q, sentHost, path) {
		return ErrAmbiguousPath
	}
	if guards := h.match.rule.tenantGuards; guards.exact == nil && guards.wildcard == nil {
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
	kinds := h.winner.inherits(g, h.clientJoins(q, g))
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
	if (g.matchesMethod(q, q.method) || h.coversMethod(q, g, path)) && (h.destination == asItCame || h.sameReceivers(q, g, path)) {
		h.Inherited = addInherited(h.Inherited, g.route, kinds)
	}
}

// clientJoins reports whether only a port or forwarded host of the client's choice brings the winner and g together.
func (h *Heir) clientJoins(q *query, g *rule) bool {
	w := h.winner
	if g.host == "" || w.hasHost(g.host) || !h.forwardedHost && g.matchesPort(q) {
		return false
	}
	suffix, isWildcard := strings.CutPrefix(w.host, "*")
	servesName := w != noRoute && string(q.name) == w.host || w.hosts[string(q.name)] || isWildcard && string(q.name[max(0, len(q.name)-len(suffix)):]) == suffix
	return !servesName || !HostCovers(g.host, w.host)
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
	return !matches && h.destination == asItCame && !h.forwardedHost && h.winner.differsInSpelling(g)
}

// coversMethod reports whether g guards a method that it does not list. Many
// endpoints run one handler for every method, so only a route of the same path opens one.
func (h *Heir) coversMethod(q *query, g *rule, path []byte) bool {
	if g.responds || wire.EqualFold(q.method, "GET") || wire.EqualFold(q.method, "HEAD") || wire.EqualFold(q.method, "OPTIONS") {
		return false
	}
	w := h.winner
	winnerTakesIt := h.destination == asItCame && w.loosePath == g.loosePath && len(w.methods) > 0 && w.matchesMethod(q, q.method)
	return !winnerTakesIt && h.behind(*q, g, path, false) == nil
}

// sameReceivers reports whether g guards what the request is sent to. A refusal stands before
// the receivers of the route that would win without it, with the client's values or without.
func (h *Heir) sameReceivers(q *query, g *rule, path []byte) bool {
	shares := func(r *rule) bool {
		return r != nil && overlap(r.Receivers, h.match.rule.Destinations[h.destination].Receivers)
	}
	if g.Kinds&Refusal != 0 {
		return shares(h.behind(*q, g, path, true)) || shares(h.behind(*q, g, path, false))
	}
	return shares(g)
}

// behind returns the winner among the rules that stand behind g.
func (h *Heir) behind(q query, g *rule, path []byte, anyValues bool) *rule {
	q.heir, q.behind, q.anyValues = nil, g, anyValues
	return h.table.loose.find(&q, path)
}
