// Package yamltext reads YAML into a tree with lines, for the readers of
// configs and of StateFun modules. It resolves aliases and merge keys, bounds
// what a file may cost, and names the slip behind a syntax error.
package yamltext

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/aliasdata"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/textfile"
)

const (
	maxDepth = 64
	maxMarks = 1_000_000
)

var errTooDeep = fmt.Errorf("nested more than %d deep", maxDepth)

// ReadFile is textfile.Read with a config.Errors for its error.
func ReadFile(path string, maxMiB int) (string, error) {
	text, err := textfile.Read(path, maxMiB)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", config.Errors{{File: path, Cause: pathErr.Err.Error()}}
	}
	return text, err
}

// Parse returns the documents of text that are not empty. An alias may name an
// anchor of an earlier document. Parse stops at the first fault, since what
// follows broken syntax has no sure meaning; the error is a config.Errors.
func Parse(path, text string, tags Tags) ([]*Node, error) {
	documents, fault := parse(path, text, tags)
	if fault != nil {
		fault.File = path
		return nil, config.Errors{*fault}
	}
	return documents, nil
}

func parse(path, text string, tags Tags) (documents []*Node, fault *config.Error) {
	// A file must not end a running gateway, whatever the parser makes of it.
	defer func() {
		if recover() != nil {
			documents, fault = nil, faultAt(0, "this is not valid YAML")
		}
	}()
	if fault := checkText(text); fault != nil {
		return nil, fault
	}
	if fault := checkLists(text); fault != nil {
		return nil, fault
	}
	aliases, _ := aliasdata.New(aliasdata.WithStream(true)) // only other options can fail
	limits := loaderlimits.New(loaderlimits.DepthFunc(checkDepth))
	loader, err := yaml.NewLoader(strings.NewReader(respell(text)), yaml.WithPlugin(aliases, limits))
	b := builder{file: path, tags: tags, anchored: map[*yaml.Node]*Node{}}
	var all Budget
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err != nil {
			break
		}
		root, fault := b.build(document.Content[0])
		if fault != nil {
			fault.Cause += hint(text, fault.Line)
			return nil, fault
		}
		if root.Kind == Blank {
			continue
		}
		if fault := all.Take(root); fault != nil {
			return nil, fault
		}
		documents = append(documents, root)
	}
	if !errors.Is(err, io.EOF) {
		return nil, syntaxFault(text, err)
	}
	return documents, nil
}

func faultAt(line int, format string, args ...any) *config.Error {
	return &config.Error{Line: line, Cause: fmt.Sprintf(format, args...)}
}

// checkText runs before the parser, which gives no line for a bad character
// and has no limit on values. Each value needs a mark, so marks bound its memory.
func checkText(text string) *config.Error {
	line, marks, most := 1, 0, affordable()
	for i, c := range text {
		switch {
		case c == '\n':
			line++
		case c == 0, c == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			return faultAt(line, "this is not UTF-8 text; save the file as UTF-8")
		case c < ' ' && c != '\t' && c != '\r', c == '\u0085', c == '\u2028', c == '\u2029':
			// The parser would take the last three for line ends, even in a comment.
			return faultAt(line, `remove the control character %U, or write it as \u%04X inside "..."`, c, c)
		case c == ',', c == '[', c == '{':
			marks++
		case (c == ':' || c == '-' || c == '?') && i+1 < len(text) && text[i+1] <= ' ':
			marks++
		}
		if marks > maxMarks {
			return faultAt(line, "too large: a file holds at most %d keys, list items and commas", maxMarks)
		}
		if int64(marks) > most {
			return tooLargeForMemory(line)
		}
	}
	return nil
}

func checkDepth(depth int, _ *yaml.DepthContext) error {
	if depth > maxDepth {
		return errTooDeep
	}
	return nil
}

var (
	versionDirective = regexp.MustCompile(`(?m)^%YAML +1\.2\b`)
	idleTabs         = regexp.MustCompile(`(?m)^\t[ \t]*(#|$)`)
	// An escaped backslash matches too, so that it cannot start a pair.
	surrogatePair = regexp.MustCompile(`\\\\|(?i:\\ud[89ab]..\\ud[c-f]..)`)
)

// respell rewrites three harmless forms that the parser refuses: a tab on an
// empty line below a block of text, the directive of YAML 1.2, and JSON's two
// escapes for one character, such as an emoji.
func respell(text string) string {
	if !json.Valid([]byte(text)) {
		return versionDirective.ReplaceAllString(idleTabs.ReplaceAllString(text, "$1"), "%YAML 1.1")
	}
	return surrogatePair.ReplaceAllStringFunc(text, func(escape string) string {
		var character string
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &character) != nil {
			return escape
		}
		return character
	})
}
