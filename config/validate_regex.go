package config

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/gw/gw/internal/template"
)

// A repeat is written out when an expression is compiled, so a short one can take
// megabytes. A step of the result takes about 150 bytes.
const (
	maxRegexBytes    = 2048
	maxRegexSteps    = 5000
	maxAllRegexSteps = 2_000_000
)

func (v *validator) pathRegex(key, expression string) {
	if len(expression) > maxRegexBytes {
		v.fail(key, "must be at most %d bytes", maxRegexBytes)
		return
	}
	if expression == "" {
		return
	}
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		v.fail(key, "is not RE2, which has no lookaround and no backreference: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
		return
	}
	switch steps := regexSteps(parsed); {
	case steps > maxRegexSteps:
		v.fail(key, "is too large: with its repeats written out it has %d steps, and may have %d; use + or * in place of a large count", steps, maxRegexSteps)
	case v.regexSteps+steps > maxAllRegexSteps:
		v.fail(key, "is too much: with their repeats written out, all routes' expressions together may have %d steps", maxAllRegexSteps)
	default:
		v.regexSteps += steps
	}
	seen := map[string]bool{}
	for _, name := range parsed.CapNames() {
		if slices.Contains(template.Names, name) {
			v.fail(key, "{%s} already has a meaning in templates; give the group another name", name)
		} else if seen[name] {
			v.fail(key, "has two groups with the name %q", name)
		}
		seen[name] = name != ""
	}
}

// regexSteps estimates the size of the program that re compiles to.
func regexSteps(re *syntax.Regexp) int {
	inner := 0
	for _, sub := range re.Sub {
		inner += regexSteps(sub)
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
