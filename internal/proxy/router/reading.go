package router

import (
	"bytes"
	"slices"
	"sync"
)

const (
	// maxWork bounds the bytes that all the steps read for one request. A path
	// that needs more mixes many odd spellings at great length, and is refused.
	maxWork = 4 << 20
	// stepCost is added to each step's bytes, so that short paths are bounded too.
	stepCost = 64
	// regexCost is how many times a byte counts that a path_regex reads.
	regexCost = 4
	// maxKeptScratch is the largest buffer that is kept for another request.
	maxKeptScratch = 1 << 20
)

var scratches = sync.Pool{New: func() any { return new([]byte) }}

func putScratch(scratch *[]byte) {
	if cap(*scratch) <= maxKeptScratch {
		scratches.Put(scratch)
	}
}

// reader walks the readings of one path: what each choice of steps makes of it.
type reader struct {
	table *Table
	want  *rule // the route of the path as it came, or nil
	// prefix is the part of the path that the endpoint does not see.
	prefix []byte
	// scratch is a stack of the readings under way. When it grows, the earlier
	// ones stay valid in the old array.
	scratch *[]byte
	work    int
	// aliases are the routes that a route's own path leads to when read another
	// way, as /queues/%2F leads to /queues. The config asks for that spelling,
	// so they are no disagreement. While findingAliases is set, they are gathered.
	aliases        [4]*rule
	aliasCount     int
	findingAliases bool
	// lenient also accepts a reading that has no route, or one that is not guarded.
	lenient bool
}

// findInEveryReading returns the route of a path as it came, and whether every
// other reading has the same one; failing that, what findPlain returns.
func (t *Table) findInEveryReading(q *query, path []byte, found traits) (r *rule, rest int, agreed bool) {
	scratch := scratches.Get().(*[]byte)
	*scratch = appendNormal((*scratch)[:0], path)
	r = t.strict.find(q, *scratch)
	rest = r.prefixLength(path)

	w := reader{table: t, want: r, scratch: scratch}
	if found&unusual == 0 {
		agreed = w.looseAgrees(q, path)
	} else {
		agreed = w.walkAll(q, path)
		// A route whose own path is unusual has asked for that spelling.
		if !agreed && (r == nil || !r.unusual) {
			r, rest, agreed = t.findPlain(q, path, scratch)
		}
	}
	putScratch(scratch)
	return r, rest, agreed
}

// walkAll reports whether every reading of a request's path has the wanted route.
func (w *reader) walkAll(q *query, path []byte) bool {
	r := w.want
	if r == nil || r.depth == 0 || !r.strip && !r.unusual {
		return w.walk(q, path, 0)
	}
	n := prefixLength(path, r.depth)
	if r.unusual {
		w.findingAliases = true
		if !w.walk(q, path[:n], 0) {
			return false
		}
		w.findingAliases = false
	}
	if !w.walk(q, path, 0) {
		return false
	}
	// The rest must also keep within the route by itself: after strip_prefix,
	// the endpoint has no prefix for ".." to remove.
	w.prefix, w.aliasCount = path[:n], 0
	return n == len(path) || w.walk(q, path[n:], 0)
}

// walk reports whether path, and all that steps[from:] can make of it, have the
// wanted route. Only a step that changes the path opens a branch.
func (w *reader) walk(q *query, path []byte, from int) bool {
	if !w.agrees(q, path) {
		return false
	}
	if _, found := scan(path); found&unusual == 0 && bytes.IndexByte(path, '?') < 0 {
		return true
	}
	top := len(*w.scratch)
	for i := from; i < len(steps); i++ {
		if !w.spend(q, path) {
			return false
		}
		*w.scratch = steps[i]((*w.scratch)[:top], path)
		next := (*w.scratch)[top:]
		if bytes.Equal(next, path) {
			continue
		}
		if !w.walk(q, next, i+1) {
			return false
		}
		// Most servers stop ".." at the root and read on.
		if clamped, climbed := clampDots(next); climbed && !w.walk(q, clamped, i+1) {
			return false
		}
	}
	return true
}

// spend counts one step over path, and reports whether the request may take it.
func (w *reader) spend(q *query, path []byte) bool {
	w.work += len(path) + stepCost
	return w.work+regexCost*q.regexBytes <= maxWork
}

// agrees judges one reading, or shows it to the heir.
func (w *reader) agrees(q *query, path []byte) bool {
	clamped, climbed := clampDots(path)
	if climbed && (w.prefix != nil || !w.agrees(q, clamped)) {
		return false
	}
	top := len(*w.scratch)
	*w.scratch = appendNormal(appendNormal(*w.scratch, w.prefix), path)
	whole := (*w.scratch)[top:]
	ok := true
	if h := q.heir; h != nil {
		h.reading = whole
		w.findLoose(h.match.rule.tenantGuards, q, whole)
	} else {
		ok = w.accepts(w.table.strict.find(q, whole)) && w.looseAgrees(q, whole)
	}
	*w.scratch = (*w.scratch)[:top]
	return ok
}

func (w *reader) accepts(r *rule) bool {
	if r == w.want || slices.Contains(w.aliases[:w.aliasCount], r) {
		return true
	}
	if w.lenient {
		return r == nil || !r.guarded
	}
	if !w.findingAliases || w.aliasCount == len(w.aliases) {
		return false
	}
	w.aliases[w.aliasCount] = r
	w.aliasCount++
	return true
}

// looseAgrees reports whether a server that ignores letter case and a final
// slash (Express, ASP.NET) stays clear of another, guarded route. Elsewhere
// /Docs and /docs are rightly different paths, so other routes do not count.
func (w *reader) looseAgrees(q *query, path []byte) bool {
	if w.table.loose == nil || w.want == nil || w.want.selfRedirect != nil {
		return true
	}
	r := w.findLoose(w.table.loose, q, path)
	return r == nil || !r.guarded || w.accepts(r) || w.want.differsInSpelling(r)
}

func (w *reader) findLoose(among *hosts, q *query, path []byte) *rule {
	top := len(*w.scratch)
	*w.scratch = append(appendLoose(*w.scratch, path), '/') // the slash is for a pattern to try
	q.loose = true
	r := among.find(q, (*w.scratch)[top:len(*w.scratch)-1])
	q.loose = false
	*w.scratch = (*w.scratch)[:top]
	return r
}
