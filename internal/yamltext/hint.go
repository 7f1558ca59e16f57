package yamltext

import (
	"regexp"
	"strings"
)

// NoBreakSpace is the cause to give for text copied from a web page.
const NoBreakSpace = "a no-break space (U+00A0) stands where YAML needs a plain one"

// hints are for lines that look right but that YAML reads otherwise. The first that fits wins.
var hints = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(^ *-?|:)\x{a0}`), NoBreakSpace},
	{regexp.MustCompile(`^(<{7}|={7}|>{7})`), "this line is left from a merge conflict"},
	{regexp.MustCompile(`(^|[ \[,])\[[0-9a-fA-F]*:[0-9a-fA-F:./]*\]:`), `put an IPv6 address in quotes: "[::1]:8080"`},
	{regexp.MustCompile(`[ \[,]\*:\d`), `for every interface, leave the host out: ":8080"`},
	{regexp.MustCompile(`[ \[,]\*([./,\]} ]|$)`), `put a value that starts with * in quotes: "*.example.com"`},
	{regexp.MustCompile(`[\[{][^"']*\$\{`), `inside [ ] or { }, put a variable in quotes: "${VAR}"`},
	{regexp.MustCompile(`^ *-[^- ]`), "put a space after the dash"},
	{regexp.MustCompile(`^ *\w[\w-]*:\S`), "put a space after the colon"},
	{regexp.MustCompile(`^[ -]*[\w-]+: +[^ "'\[{#][^#]*:( |$)`), `put a value that holds ": " in quotes`},
}

// Hint returns what to add to the message of a fault on a line of text,
// counted from 1: a semicolon and the likely slip, or nothing.
func Hint(text string, number int, message string) string {
	for line := range strings.SplitSeq(text, "\n") {
		if number--; number != 0 {
			continue
		}
		for _, h := range hints {
			if h.line.MatchString(line) {
				return "; " + h.hint
			}
		}
	}
	if strings.Contains(message, "not allowed in this context") {
		return "; check the indentation of this line and the next"
	}
	return ""
}
