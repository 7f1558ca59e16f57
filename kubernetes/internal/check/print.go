package check

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/gw/gw/kubernetes/internal/translate"
)

// The words for a whole object.
const (
	served    = "served"
	different = "different"
	closed    = "closed"
	skipped   = "skipped"
)

// mostAssumed keeps the line short for a listing of a whole cluster's Ingresses.
const mostAssumed = 20

func wordFor(v *translate.Verdict) string {
	if v.Skipped != "" {
		return skipped
	}
	return map[translate.Effect]string{translate.Closed: closed, translate.Breaks: different, translate.Harmless: served}[v.Worst()]
}

// Summary counts the objects of each verdict.
type Summary struct{ Served, Different, Closed, Skipped int }

// Describe returns the report for people.
func Describe(checked *translate.Checked) (report string, summary Summary) {
	var text strings.Builder
	line := func(format string, args ...any) { text.WriteString(printable(fmt.Sprintf(format, args...)) + "\n") }
	counts := map[string]int{}
	for _, v := range checked.Verdicts {
		counts[wordFor(v)]++
		line("%-10s %s %s", wordFor(v), v.Kind, v.Name)
		if v.Skipped != "" {
			line("  %s", v.Skipped)
		}
		for _, f := range v.Findings {
			line("  %-8s %s", f.Effect, f.Message)
		}
	}
	for _, h := range checked.SharedHosts {
		line("")
		line("The host %s belongs to the namespace %s.", h.Host, h.Owner)
		if h.Allowed != nil {
			line("  Served from: %s.", strings.Join(h.Allowed, ", "))
		}
		if h.Refused != nil {
			line("  Not served from: %s.", strings.Join(h.Refused, ", "))
			line("  Annotate its object in %s with gw.ingress.kubernetes.io/share-host: %q, or run with --shared-hosts.",
				h.Owner, strings.Join(append(h.Allowed, h.Refused...), ","))
		}
	}
	if assumed := checked.Assumed; len(assumed) > 0 {
		if len(assumed) > mostAssumed {
			assumed = append(assumed[:mostAssumed:mostAssumed], fmt.Sprintf("and %d more", len(assumed)-mostAssumed))
		}
		line("")
		line("Not seen, and assumed to be in order: %s.", strings.Join(assumed, ", "))
	}
	summary = Summary{counts[served], counts[different], counts[closed], counts[skipped]}
	line("")
	line("%d served, %d different, %d closed, %d skipped", summary.Served, summary.Different, summary.Closed, summary.Skipped)
	return text.String(), summary
}

// printable keeps an object's own text from moving a terminal's cursor, or passing for a line of the report.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
