package router

import (
	"bytes"

	"github.com/gw/gw/internal/proto/wire"
)

// An endpoint may read a header, parameter or cookie in another spelling, take
// another of its repeated values, or let the request name its own method. So a
// request is matched again with each such value read in favor of the guards.
// It also inherits what the winner of that reading, its rival, would.

// overrideHeaders name the method that Rails, Express, ASP.NET, Symfony and
// others run in place of the request's own. The parameter _method does too.
var overrideHeaders = [...]string{"x-http-method-override", "x-http-method", "x-method-override"}

// maxMethod is longer than any method that a server knows.
const maxMethod = 64

// findRivals notes the rivals of a match. It returns an error if one is a guarded route whose guard the winner lacks.
func (t *Table) findRivals(given *query, path []byte, found traits, m *Match) error {
	q, r := *given, m.rule
	q.rivalOf = r
	if (t.guardsByCondition || len(r.conditions) > 0) && !t.findRival(&q, path, found, &m.rivals[0]) {
		return ErrAmbiguousValue
	}
	if !t.guardsByMethod && len(r.methods) == 0 || q.intended != nil && r.cors {
		return nil
	}
	var room [maxMethod]byte
	method, single := overridingMethod(room[:0], q.Request)
	q.method = method
	if !single || len(method) > 0 && !t.findRival(&q, path, found, &m.rivals[1]) {
		return ErrAmbiguousMethod
	}
	return nil
}

// findRival sets rival if another route, or none, wins the reading. It reports whether the request may go on.
func (t *Table) findRival(q *query, path []byte, found traits, rival **rule) bool {
	other, _, agreed := t.find(q, path, found)
	r := q.rivalOf
	switch {
	case other == r, r.tenantGuards == nil:
	case other == nil || other.tenant != r.tenant:
		*rival = noRoute
	default:
		*rival = other
	}
	return agreed && (other == nil || other.route == r.route || !other.guarded || r.covers(other))
}

// overridingMethod appends the method that the request asks for in place of its
// own, if any. single is false if it asks for several.
func overridingMethod(dst []byte, req *wire.Request) (decoded []byte, single bool) {
	var method []byte
	single = true
	note := func(value []byte) {
		if len(value) > 0 {
			single = single && bytes.IndexByte(value, ',') < 0 && (method == nil || wire.EqualFold(method, value))
			method = value
		}
	}
	for i := range req.Fields {
		for _, name := range overrideHeaders {
			if wire.SameVariable(req.Fields[i].Name, name) {
				note(req.Fields[i].Value)
			}
		}
	}
	eachPair(req, inQuery, true, func(name, value []byte) {
		if mayMean(name, "_method") {
			note(value)
		}
	})
	for c, rest := nextUnwrapped(method); c != 0 && len(dst) < maxMethod; c, rest = nextUnwrapped(rest) {
		dst = append(dst, c)
	}
	return dst, single
}
