package config

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/gw/gw/internal/regexsize"
	"github.com/gw/gw/internal/template"
)

const maxRegexBytes = 2048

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
	switch steps := regexsize.Steps(parsed); {
	case steps > regexsize.Max:
		v.fail(key, "is too large: with its repeats written out it has %d steps, and may have %d; use + or * in place of a large count", steps, regexsize.Max)
	case v.regexSteps+steps > regexsize.MaxOfAll:
		v.fail(key, "is too much: with their repeats written out, all routes' expressions together may have %d steps", regexsize.MaxOfAll)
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
