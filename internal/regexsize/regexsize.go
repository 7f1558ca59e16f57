// Package regexsize says how large a regular expression is. A repeat is written out when
// one is compiled, so a short one can take megabytes. A step of the result takes about 150 bytes.
package regexsize

import "regexp/syntax"

// The most steps of one expression, and of all in a config.
const (
	Max      = 5000
	MaxOfAll = 2_000_000
)

// Steps estimates the size of the program that re compiles to.
func Steps(re *syntax.Regexp) int {
	inner := 0
	for _, sub := range re.Sub {
		inner += Steps(sub)
	}
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpCharClass:
		return 1 + len(re.Rune)/64 // each copy of a class such as \pL has its own table
	case syntax.OpRepeat:
		optional := max(re.Max-re.Min, 1)
		return re.Min*inner + optional*(inner+1)
	}
	return inner + 1
}
