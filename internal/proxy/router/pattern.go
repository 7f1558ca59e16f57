package router

import (
	"bytes"
	"math"
	"regexp"
	"regexp/syntax"
	"unicode/utf8"

	"github.com/gw/gw/internal/proto/wire"
)

// Pattern is a route's path_regex. It sees a path in normal form.
type Pattern struct {
	source string
	strict *regexp.Regexp
	loose  *regexp.Regexp // ignores letter case; nil until a table with a guard has it
	needs  pairSet
}

// NewPattern takes a valid expression. A decoded line break is a character like any other.
func NewPattern(source string) *Pattern {
	if source == "" {
		return nil
	}
	p := &Pattern{source: source, strict: regexp.MustCompile("(?s)" + source)}
	parsed, _ := syntax.Parse(source, syntax.Perl) // it has compiled
	p.needs.addNeeded(parsed)
	return p
}

// String returns the expression, or "" for a nil pattern.
func (p *Pattern) String() string {
	if p == nil {
		return ""
	}
	return p.source
}

func (p *Pattern) matches(q *query, path []byte) bool {
	if q.example != nil {
		return p.source == q.example.pattern.String()
	}
	q.regexBytes += len(path)
	if !q.loose {
		return p.strict.Match(path)
	}
	// A loose path has its final slash just past its end.
	return p.loose.Match(path) || p.loose.Match(path[:len(path)+1])
}

// pairSet has a bit for each pair of neighbouring bytes in a text, in lower case.
// A path that lacks a pair of a pattern's literals cannot match, which is far
// cheaper to see than to run the pattern.
type pairSet [4]uint64

func (s *pairSet) add(a, b byte) {
	bit := wire.Lower(a)*37 + wire.Lower(b)
	s[bit/64] |= 1 << (bit % 64)
}

func (s *pairSet) addNeeded(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			s.addNeeded(sub)
		}
	case syntax.OpLiteral:
		for i := 1; i < len(re.Rune); i++ {
			if re.Rune[i-1]|re.Rune[i] < utf8.RuneSelf {
				s.add(byte(re.Rune[i-1]), byte(re.Rune[i]))
			}
		}
	}
}

// pairsOf takes the path to have a final slash too, as a loose pattern does.
func pairsOf(path []byte) (s pairSet) {
	// These are the only other letters that (?i) takes for ASCII ones: the long s, and the Kelvin sign.
	if bytes.ContainsAny(path, "\u017f\u212a") {
		return pairSet{math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64}
	}
	last := byte('/')
	for _, c := range path {
		s.add(last, c)
		last = c
	}
	s.add(last, '/')
	return s
}

func (s *pairSet) has(needs *pairSet) bool {
	return needs[0]&^s[0]|needs[1]&^s[1]|needs[2]&^s[2]|needs[3]&^s[3] == 0
}

// Groups returns what each group matched in the path of a request that has this
// pattern's route. The text has its escapes as they came.
func (p *Pattern) Groups(path []byte) [][]byte {
	spans := p.strict.FindSubmatchIndex(appendNormal(nil, path))
	if spans == nil { // the route is that of the plain form
		path = mergeSlashes(nil, dropParameters(nil, path))
		spans = p.strict.FindSubmatchIndex(appendNormal(nil, path))
	}
	groups := make([][]byte, p.strict.NumSubexp()+1)
	for i := 0; i < len(spans); i += 2 {
		if spans[i] >= 0 {
			groups[i/2] = path[offsetAsItCame(path, spans[i]):offsetAsItCame(path, spans[i+1])]
		}
	}
	return groups
}

// offsetAsItCame turns an offset in the normal form of path into one in path.
// It never falls inside an escape.
func offsetAsItCame(path []byte, normal int) (i int) {
	for normal > 0 {
		switch b, escaped := escapeAt(path, i); {
		case !escaped:
			i, normal = i+1, normal-1
		case alwaysEscaped[b]:
			i, normal = i+3, normal-1
		default:
			i, normal = i+3, normal-3
		}
	}
	return i
}
