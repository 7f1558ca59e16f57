package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/units"
)

func faultAt(line int, format string, args ...any) *config.Error {
	return &config.Error{Line: line, Cause: fmt.Sprintf(format, args...)}
}

// parseTree turns the bytes of a file into a tree. It stops at the first
// fault, since what follows broken syntax has no sure meaning.
func parseTree(data []byte) (*node, *config.Error) {
	text, fault := decodeText(data)
	if fault != nil {
		return nil, fault
	}
	var root *node
	body, fault := parseDocument(text)
	if fault == nil {
		root, fault = (&builder{anchors: map[string]*node{}}).build(body)
	}
	if fault != nil {
		fault.Cause += quotingHint(text, fault.Line)
	}
	return root, fault
}

func decodeText(data []byte) (string, *config.Error) {
	if len(data) > maxFileBytes {
		return "", faultAt(0, "the file is larger than %s", units.FormatSize(maxFileBytes))
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", faultAt(0, "%v", err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		bad := strings.IndexFunc(text, func(c rune) bool { return c == utf8.RuneError || c == 0 })
		return "", faultAt(1+strings.Count(text[:bad], "\n"), "this is not UTF-8 text; save the file as UTF-8")
	}
	return text, nil
}

func parseDocument(text string) (body ast.Node, fault *config.Error) {
	// A file must not end a running gateway, whatever the parser makes of it.
	defer func() {
		if recover() != nil {
			body, fault = nil, faultAt(0, "this is not valid YAML")
		}
	}()
	tokens := rejoinColons(lexer.Tokenize(text))
	if fault := checkCost(tokens); fault != nil {
		return nil, fault
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return nil, faultAt(syntax.GetToken().Position.Line, "not valid YAML: %s", syntax.GetMessage())
	} else if err != nil {
		return nil, faultAt(0, "not valid YAML: %v", err)
	}
	for _, doc := range file.Docs {
		switch {
		case doc.Body == nil || doc.Body.Type() == ast.DirectiveType:
		case body != nil:
			return nil, faultAt(lineOf(doc.Body), "a second document starts here; a config is one document")
		default:
			body = doc.Body
		}
	}
	if body == nil {
		return nil, faultAt(0, "the file is empty")
	}
	return body, nil
}

// noBreakSpace comes with text copied from a web page.
const noBreakSpace = "a no-break space (U+00A0) stands where YAML needs a plain one"

// quotingHints are for values that look plain but that YAML reads as syntax.
var quotingHints = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(^ *-?|:)\x{a0}`), noBreakSpace},
	{regexp.MustCompile(`(^|[ \[,])\[[0-9a-fA-F]*:[0-9a-fA-F:./]*\]:`), `put an IPv6 address in quotes: "[::1]:8080"`},
	{regexp.MustCompile(`[ \[,]\*([.,\]} ]|$)`), `put a value that starts with * in quotes: "*.example.com"`},
	{regexp.MustCompile(`[\[{][^"']*\$\{`), `inside [ ] or { }, put a variable in quotes: "${VAR}"`},
}

func quotingHint(text string, number int) string {
	for line := range strings.SplitSeq(text, "\n") {
		if number--; number != 0 {
			continue
		}
		for _, h := range quotingHints {
			if h.line.MatchString(line) {
				return "; " + h.hint
			}
		}
	}
	return ""
}
