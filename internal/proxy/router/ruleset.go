package router

import (
	"slices"
)

// ruleSet holds the rules of one host and path. Every list is in rank order.
type ruleSet struct {
	all []*rule
	// A rule with conditions is filed under the rarest of them, and failing that
	// under its listeners, so that a request meets only rules that it may match.
	// The rest are listed.
	filed      map[uint64][]*rule
	filedFrom  [sources]bool
	lengths    uint64 // a bit for each length, modulo 64, of a filed header's name
	byListener map[string][]*rule
	listed     []*rule
	patterns   bool // some rule has one
	// preflight has one rule with cors for each set of methods and header names.
	preflight []*rule
	// vary is the varyBits of all the rules.
	vary varyBits
}

// Up to fewRules, trying each is as fast as a map of listeners, which takes more memory than the rules.
const fewRules = 2

// The keys are FNV-1a of what all spellings have in common. A collision only costs a comparison.
const (
	fnvOffset = 14695981039346656037
	fnvPrime  = 1099511628211
)

func nameKey(from source, name []byte) uint64 {
	key := fnvOffset + uint64(from)<<8
	if from == inHeaders {
		for _, c := range name {
			key = (key ^ uint64(folded[c])) * fnvPrime
		}
		return key
	}
	// Servers differ on where a name ends, so only its first word counts.
	inWord := false
	for c, rest := nextDecoded(name); c != 0 && (!inWord || folded[c] != '-'); c, rest = nextDecoded(rest) {
		if folded[c] != '-' {
			key, inWord = (key^uint64(folded[c]))*fnvPrime, true
		}
	}
	return key
}

func valueKey(value []byte) uint64 {
	key := uint64(fnvOffset)
	for c, rest := nextUnwrapped(value); c != 0; c, rest = nextUnwrapped(rest) {
		key = (key ^ uint64(c)) * fnvPrime
	}
	return key
}

func (c *condition) key() uint64 {
	key := nameKey(c.source, []byte(c.sentName()))
	if c.value != anyValue {
		key ^= valueKey([]byte(c.sent))
	}
	return key
}

func (s *ruleSet) index() {
	uses := map[uint64]int{}
	for _, r := range s.all {
		for i := range r.conditions {
			uses[r.conditions[i].key()]++
		}
	}
	for _, r := range s.all {
		var rarest *condition
		for i := range r.conditions {
			if c := &r.conditions[i]; !c.isUpgrade() && (rarest == nil || uses[c.key()] < uses[rarest.key()]) {
				rarest = c
			}
		}
		switch {
		case rarest != nil:
			addRule(&s.filed, rarest.key(), r)
			s.filedFrom[rarest.source] = true
			s.lengths |= 1 << (len(rarest.name) % 64)
		case r.listeners != nil && len(s.all) > fewRules:
			for _, listener := range r.listeners {
				addRule(&s.byListener, listener, r)
			}
		default:
			s.listed = append(s.listed, r)
		}
		s.vary |= r.vary
		s.patterns = s.patterns || r.pattern != nil
	}
	s.preflight = preflightRules(s.all)
}

func addRule[K comparable](lists *map[K][]*rule, key K, r *rule) {
	if *lists == nil {
		*lists = map[K][]*rule{}
	}
	(*lists)[key] = append((*lists)[key], r)
}

// find returns the best rule. left is the length of the path after the set's own.
func (s *ruleSet) find(q *query, path []byte, left int) *rule {
	if s.patterns && q.example == nil {
		q.pairs = pairsOf(path)
	}
	best := better(nil, s.listed, q, path, left)
	if s.byListener != nil {
		best = better(best, s.byListener[q.listener], q, path, left)
	}
	if s.filed != nil {
		best = s.findFiled(best, q, path, left)
	}
	if q.intended != nil {
		best = s.findPreflight(best, q, path, left)
	}
	switch {
	case s.vary == 0 || q.loose:
	case best == nil:
		q.vary |= s.vary
	default:
		q.vary |= best.varyUpToHere
	}
	return best
}

func (s *ruleSet) findFiled(best *rule, q *query, path []byte, left int) *rule {
	// A header sent a thousand times must not have its rules tried as often.
	var tried [32]uint64
	triedCount := 0
	for from := range sources {
		if !s.filedFrom[from] {
			continue
		}
		eachPair(q.Request, from, q.rivalOf != nil || q.heir != nil, func(name, value []byte) {
			if from == inHeaders && s.lengths&(1<<(len(name)%64)) == 0 {
				return
			}
			named := nameKey(from, name)
			for _, key := range [...]uint64{named, named ^ valueKey(value)} {
				rules := s.filed[key]
				if rules == nil || slices.Contains(tried[:triedCount], key) {
					continue
				}
				if triedCount < len(tried) {
					tried[triedCount] = key
					triedCount++
				}
				best = better(best, rules, q, path, left)
			}
		})
	}
	return best
}

// better returns the first of rules that matches and outranks best, or best.
func better(best *rule, rules []*rule, q *query, path []byte, left int) *rule {
	for _, r := range rules {
		if best != nil && best.rank <= r.rank {
			break
		}
		if r.pattern != nil && !q.pairs.has(&r.pattern.needs) {
			continue
		}
		if r.matches(q, path, left) {
			return r
		}
	}
	return best
}
