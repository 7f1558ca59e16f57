package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/units"
	"github.com/gw/gw/internal/yamltext"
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
		fault.Cause += yamltext.Hint(text, fault.Line, fault.Cause)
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
	tokens := yamltext.Tokenize(text)
	if fault := checkCost(tokens); fault != nil {
		return nil, fault
	}
	documents := yamltext.Documents(tokens)
	if len(documents) == 0 {
		return nil, faultAt(0, "the file is empty")
	}
	file, err := parser.Parse(documents[0], 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return nil, faultAt(syntax.GetToken().Position.Line, "not valid YAML: %s", syntax.GetMessage())
	} else if err != nil {
		return nil, faultAt(0, "not valid YAML: %v", err)
	}
	const second = "a second document starts here; a config is one document"
	switch {
	case len(file.Docs) > 1:
		return nil, faultAt(lineOf(file.Docs[1].Body), second)
	case len(documents) > 1:
		return nil, faultAt(documents[1][0].Position.Line, second)
	}
	return file.Docs[0].Body, nil
}
