// Package suggest finds the name that someone probably meant.
package suggest

import (
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name closest to text, or "" if none is close. Letter
// case, hyphens and underscores do not count. The first of equals wins.
func Nearest(text string, names []string) string {
	text = fold(text)
	best, limit := "", min(3, len(text)/3+1)
	for _, name := range names {
		folded := fold(name)
		if max(len(folded)-len(text), len(text)-len(folded)) > limit {
			continue
		}
		if d := levenshtein.ComputeDistance(text, folded); d <= limit && d < len(folded) {
			best, limit = name, d-1
		}
	}
	return best
}

// Hint returns a question to append to an error, or "" if no name is close.
func Hint(text string, names []string) string {
	if name := Nearest(text, names); name != "" {
		return "; did you mean " + strconv.Quote(name) + "?"
	}
	return ""
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(name string) string { return separators.Replace(strings.ToLower(name)) }
