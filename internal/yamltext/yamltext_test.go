package yamltext

import (
	"strings"
	"testing"
)

func TestOnlyTabsThatMeanNothingAreDropped(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n\t\n \t# c\nb: 2\n\t":             "a: 1\n\n # c\nb: 2\n",
		"a:\n\tb: 1\n":                           "a:\n\tb: 1\n",
		"a: |\n  x\n\n  \t# y\n  \t\n\t\nb: 1":   "a: |\n  x\n\n  \t# y\n  \t\n\nb: 1",
		"- a: >- # c\n   \t# y\n  b: 1\n   \t\n": "- a: >- # c\n   \t# y\n  b: 1\n   \n",
		"- |\n x\n \t# y\n":                      "- |\n x\n \t# y\n",
	} {
		if got := dropIdleTabs(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestHintNamesTheSlip(t *testing.T) {
	for line, want := range map[string]string{
		"  path:/api":         "space after the colon",
		"  -a:1":              "space after the dash",
		"  address: *:8080":   "leave the host out",
		"  functions: */*":    "starts with *",
		"  body: Error: no":   `holds ": "`,
		">>>>>>> main":        "merge conflict",
		"- pool: app # a: b":  "indentation",
		"  log: {level: bad}": "indentation",
	} {
		if got := Hint("a:\n"+line+"\nb:c", 2, "value is not allowed in this context"); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
