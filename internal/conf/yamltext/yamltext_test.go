package yamltext

import (
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
)

func flatten(n *Node) string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, flatten(item))
	}
	for _, e := range n.Entries {
		parts = append(parts, e.Name+"="+flatten(e.Value))
	}
	if n.Kind == Scalar {
		return n.Text
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func TestValuesStayAsTyped(t *testing.T) {
	for text, want := range map[string]string{
		"{b: [a:1, h2c://b:2, unix:/c, fd00::/8, ::1, :80], c: d:1}": "(b=(a:1 h2c://b:2 unix:/c fd00::/8 ::1 :80) c=d:1)",
		"{a: /b?c=1&d, e: 1.10, f: 0x1, g: no, h: :80}":              "(a=/b?c=1&d e=1.10 f=0x1 g=no h=:80)",
		"a: 1\n\t\n \t# c\nb: 2\n\t":                                 "(a=1 b=2)",
		"a: |\n  x\n  \t# y\nb: 1":                                   "(a=x\n\t# y\n b=1)",
		"a: |\n  x\n\t\nb: 1":                                        "(a=x\n b=1)",
		"a:\t[1,\n\t2]":                                              "(a=(1 2))",
		`["\ud83d\ude00", "\\ud83d\\ude00", "\/"]`:                   `(😀 \ud83d\ude00 /)`,
		`a: '\ud83d\ude00'`:                                          `(a=\ud83d\ude00)`,
		"a: &a {x: 1, y: 1}\n---\n{y: 2, <<: *a, '<<': 3}":           "(y=2 <<=3 x=1)",
	} {
		documents, err := Parse("f", text, RefuseTags)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := flatten(documents[len(documents)-1]); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAFaultNamesTheSlipAndItsLine(t *testing.T) {
	for line, want := range map[string]string{
		"  path:/api":         "space after the colon",
		"  -a:1":              "space after the dash",
		"  address: *:8080":   "leave the host out",
		"  functions: */*":    "starts with *",
		"  body: Error: no":   `holds ": "`,
		">>>>>>> main":        "merge conflict",
		"   log: bad":         "indentation",
		" log: bad":           "indentation",
		"\tlog: bad":          "indent with spaces",
		"  # a\u2028b: 1":     "control character U+2028",
		"  b: %a":             "starts with %",
		"  b: 'open":          "end of stream",
		"  b: \x1b":           "control character U+001B",
		`  b: "\ud83d\ude00"`: "the character itself",
	} {
		_, err := Parse("f", "a:\n  x: 1\n"+line+"\n  z: 1\n", RefuseTags)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "f:3: ") || !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want line 3 and %q", line, got, want)
		}
	}
}

func TestAliasesCountAcrossDocuments(t *testing.T) {
	text := "&a [" + strings.Repeat("1,", 10_000) + "]\n" + strings.Repeat("--- [*a]\n", 1000)
	if _, err := Parse("f", text, IgnoreTags); err == nil || !strings.Contains(err.Error(), "aliases written out") {
		t.Errorf("got %v", err)
	}
}

func TestLongListIsRefusedBeforeItIsBuilt(t *testing.T) {
	for name, c := range map[string]struct{ start, item, end string }{
		"dashes":      {"routes:\n", "- name: a\n  hosts:\n  - b\n\n# c\n", ""},
		"dashed flow": {"routes:\n", "  - {name: a, hosts: [b]}\r\n", ""},
		"JSON":        {`{"routes":[`, `{"name":"a","signal":{}},`, "]}"},
	} {
		if fault := checkLists(c.start + strings.Repeat(c.item, MaxEntries) + c.end); fault != nil {
			t.Errorf("%s, at the limit: %v", name, fault)
		}
		text := c.start + strings.Repeat(c.item, MaxEntries+1) + c.end
		var err error
		allocs := testing.AllocsPerRun(1, func() { _, err = Parse("f", text, RefuseTags) })
		if !strings.Contains(fmt.Sprint(err), "more than 100000 entries") || allocs > 100 {
			t.Errorf("%s: got %v after %v allocations", name, err, allocs)
		}
	}
	twoLists := strings.Repeat("a:\n"+strings.Repeat("- b\n", MaxEntries), 2)
	if fault := checkLists(twoLists); fault != nil {
		t.Errorf("two lists: %v", fault)
	}
}

func TestFileMustFitTheMemoryLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(64 << 20))
	for name, text := range map[string]string{
		"written out": strings.Repeat("- {a: 1, b: 2}\n", 30_000),
		"by aliases":  "- &a [" + strings.Repeat("1,", 1000) + "]\n" + strings.Repeat("- *a\n", 100),
	} {
		if _, err := Parse("f", text, RefuseTags); !strings.Contains(fmt.Sprint(err), "memory limit of 64 MiB") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzCheckLists(f *testing.F) {
	f.Add("a:\n- [{}, ]]}\n  - b\n")
	f.Fuzz(func(t *testing.T, text string) {
		if fault := checkLists(text); fault != nil && len(text) <= MaxEntries {
			t.Errorf("%d bytes: %v", len(text), fault)
		}
	})
}
