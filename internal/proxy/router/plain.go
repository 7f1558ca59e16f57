package router

import "bytes"

// The plain form of a path has no ;parameters and no empty segments. Java's
// sessions add the first, and carelessly joined URLs have the second.

// findPlain is for a path whose readings lead to different routes. It returns
// the route of its plain form, if that has one route and no reading of the path
// gets round a guard. rest is where the path after the route's prefix starts.
func (t *Table) findPlain(q *query, path []byte, scratch *[]byte) (r *rule, rest int, ok bool) {
	*scratch = dropParameters((*scratch)[:0], path)
	start := len(*scratch)
	*scratch = mergeSlashes(*scratch, *scratch)
	plain := (*scratch)[start:]
	if len(plain) == len(path) || MayClimb(path) {
		return nil, 0, false
	}
	start = len(*scratch)
	*scratch = appendNormal(*scratch, plain)
	r = t.strict.find(q, (*scratch)[start:])
	if r == nil || r.reserved {
		return nil, 0, false
	}
	w := reader{table: t, want: r, scratch: scratch}
	if !w.walkAll(q, plain) {
		return nil, 0, false
	}
	w = reader{table: t, want: r, scratch: scratch, work: w.work, lenient: true}
	if !w.walk(q, path, 0) {
		return nil, 0, false
	}
	rest = plainPrefixLength(path, r.segments)
	if r.depth > r.segments {
		rest = len(path) // an exact path takes its final slash too
	}
	if !r.strip || r.segments == 0 {
		return r, rest, true
	}
	// After strip_prefix, the endpoint reads the rest by itself.
	w.prefix = plain[:prefixLength(plain, r.segments)]
	start = len(*scratch)
	*scratch = append(append(*scratch, '/'), bytes.TrimPrefix(path[rest:], []byte("/"))...)
	return r, rest, rest == len(path) || w.walk(q, (*scratch)[start:], 0)
}

// plainPrefixLength returns the length of the part of a path that gives the
// first segments of its plain form. The last one's parameters are not part of it.
func plainPrefixLength(path []byte, segments int) (n int) {
	for start := 0; segments > 0; {
		end := start + 1 + segmentLength(path[start+1:])
		if name, _, _ := bytes.Cut(path[start+1:end], []byte(";")); len(name) > 0 {
			n = start + 1 + len(name)
			segments--
		}
		start = end
	}
	return n
}

// MayClimb reports whether some server finds a ".." segment in a path.
func MayClimb(path []byte) bool {
	if _, found := scan(path); found&unusual == 0 {
		return false
	}
	scratch := scratches.Get().(*[]byte)
	defer putScratch(scratch)
	// No step makes a path longer, so each can write over its input.
	text := decodeUnreserved((*scratch)[:0], path)
	text = decodeAll(text[:0], text)
	text = decodeAll(text[:0], text)
	text = turnBackslashes(text[:0], text)
	*scratch = text
	for len(text) > 0 {
		var segment []byte
		segment, text, _ = bytes.Cut(text, []byte("/"))
		if rest, dots := bytes.CutPrefix(segment, []byte("..")); dots && (len(rest) == 0 || bytes.ContainsAny(rest[:1], ";#?\x00")) {
			return true
		}
	}
	return false
}
