package translate

import (
	"regexp/syntax"

	"github.com/gw/gw/internal/regexsize"
)

const (
	// stepsOfARoute keeps the limit of routes, with its half more for guards, within regexsize.MaxOfAll.
	stepsOfARoute = 22
	// signalWeight stands for a queue's goroutines and files.
	signalWeight = 20
)

// weight is how many routes r counts as in its namespace's share. Without it, a few
// large patterns would use up gw's limit on all, and close those of other namespaces.
func (r *route) weight() int {
	steps := patternSteps(r.PathRegex)
	if r.ClientCert != nil {
		steps += patternSteps(r.ClientCert.Subject)
	}
	weight := max(1, (steps+stepsOfARoute-1)/stepsOfARoute)
	if r.Signal != nil {
		weight = max(weight, signalWeight)
	}
	return weight
}

// patternSteps is 0 for a pattern that gw refuses by itself.
func patternSteps(pattern string) int {
	if pattern == "" {
		return 0
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0
	}
	if steps := regexsize.Steps(parsed); steps <= regexsize.Max {
		return steps
	}
	return 0
}
