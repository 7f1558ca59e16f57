// Package yamltext holds what the readers of configs and of StateFun modules
// share: it mends valid YAML that the parser misreads, and names the slip
// behind a syntax error. Parsing is left to them.
package yamltext

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// Tokenize returns the tokens of text, whose lines end in \n.
func Tokenize(text string) token.Tokens {
	return rejoinColons(lexer.Tokenize(dropIdleTabs(text)))
}

// blockHeader matches a line that opens a block scalar.
var blockHeader = regexp.MustCompile(`(^|[ \t])[|>][-+1-9]*([ \t]+#.*|[ \t]*)\n$`)

// dropIdleTabs takes the tabs from empty lines and from before comments. YAML
// allows them (1.2, section 6.6) and editors leave them, but the lexer refuses
// them. In a block scalar they are text, and stay.
func dropIdleTabs(text string) string {
	if !strings.Contains(text, "\t") {
		return text
	}
	const outside = -1
	var out strings.Builder
	owner := outside // the column of the key or dash whose block scalar is open
	for line := range strings.Lines(text) {
		spaces := len(line) - len(strings.TrimLeft(line, " "))
		switch rest := strings.TrimLeft(line, " \t"); {
		case owner != outside && spaces > owner:
		case rest == "" || rest[0] == '\n' || rest[0] == '#':
			line = line[:spaces] + rest
		case !blockHeader.MatchString(line):
			owner = outside
		case strings.Contains(line, ":"):
			owner = len(line) - len(strings.TrimLeft(line, " -"))
		default:
			owner = max(0, spaces-1)
		}
		out.WriteString(line)
	}
	return out.String()
}

// Documents splits tokens at --- and ..., and leaves out comments, directives
// and empty documents. Parse each by itself: given them together, the parser
// drops all that follow an empty one.
func Documents(tokens token.Tokens) (documents []token.Tokens) {
	var open token.Tokens
	end := func() {
		if len(open) > 0 && open[0].Type != token.DirectiveType {
			documents = append(documents, open)
		}
		open = nil
	}
	for _, t := range tokens {
		switch t.Type {
		case token.DocumentHeaderType, token.DocumentEndType:
			end()
		case token.CommentType:
		default:
			open = append(open, t)
		}
	}
	end()
	return documents
}

// rejoinColons mends a fault of the lexer, which in {endpoints: [host:80]}
// takes the second colon for a key's. A colon with no space after it is part
// of a plain value (YAML 1.2, section 7.3.3).
func rejoinColons(tokens token.Tokens) token.Tokens {
	var out token.Tokens
	var open []token.Type
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, t.Type)
		case token.SequenceEndType, token.MappingEndType:
			open = open[:max(0, len(open)-1)]
		case token.MappingValueType:
			if len(open) == 0 || open[len(open)-1] != token.SequenceStartType || i+1 == len(tokens) {
				break
			}
			next := tokens[i+1]
			if !isPlain(next) || !strings.HasPrefix(next.Origin, next.Value) {
				break
			}
			text, at := ":"+next.Value, t.Position
			if last := out[len(out)-1]; isPlain(last) {
				text, at, out = last.Value+text, last.Position, out[:len(out)-1]
			}
			t = token.String(text, text, at)
			i++
		}
		out.Add(t)
	}
	return out
}

func isPlain(t *token.Token) bool {
	return t.Indicator == token.NotIndicator && t.Type != token.InvalidType
}
