package translate

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	nginxconfig "github.com/tufanbarisyildirim/gonginx/config"
	nginxparser "github.com/tufanbarisyildirim/gonginx/parser"
)

const (
	maxSnippetBytes = 32 << 10
	// lastStatement is put after a snippet. The parser stops without an error at a stray }, and would lose the rest.
	lastStatement = "end_of_snippet"
)

// statement is one of nginx's config language, with its arguments unquoted.
type statement struct {
	name     string
	args     []string
	hasBlock bool
	block    []statement
}

var (
	// misread matches what the parser takes for a quote, a comment or an end, and nginx does not.
	misread  = regexp.MustCompile("\x00|(^|[\\s;{}'\"])`|\\\\\\\\['\"]|\r[^\n]|\\\\[\\s;{]\\s*[#'\"]")
	unescape = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t").Replace
)

func parseStatements(text string) ([]statement, error) {
	switch {
	case len(text) > maxSnippetBytes:
		return nil, fmt.Errorf("is longer than %d bytes", maxSnippetBytes)
	case misread.MatchString(text):
		return nil, errors.New(`has a NUL, a lone carriage return, a word that begins with a backquote, \\ before a quote, or \ before a space, ; or { that a quote or # follows`)
	}
	parsed, err := nginxparser.NewStringParser(text+"\n"+lastStatement+";", nginxparser.WithSkipValidDirectivesErr(), nginxparser.WithSkipComments()).Parse()
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	all := statementsOf(parsed.Block)
	if len(all) == 0 || all[len(all)-1].name != lastStatement || strings.Contains(text, lastStatement) {
		return nil, errors.New("cannot be read: it lacks a final ; or has a } too many")
	}
	return all[:len(all)-1], nil
}

func statementsOf(block nginxconfig.IBlock) (all []statement) {
	for _, directive := range block.GetDirectives() {
		s := statement{name: unquote(directive.GetName()), hasBlock: directive.GetBlock() != nil}
		for _, parameter := range directive.GetParameters() {
			s.args = append(s.args, unquote(parameter.Value))
		}
		if s.hasBlock && s.name == "location" { // no other block is honoured
			s.block = statementsOf(directive.GetBlock())
		}
		all = append(all, s)
	}
	return all
}

func unquote(word string) string {
	if len(word) >= 2 && (word[0] == '"' || word[0] == '\'') {
		word = word[1 : len(word)-1]
	}
	return unescape(word)
}

// unsupported names a statement without its arguments, which may hold a secret.
func (s statement) unsupported(detail string) error {
	return withCause(CauseSnippet, fmt.Errorf("gw has no counterpart for the statement %.60q%s", s.name, detail))
}

// fault says what is wrong with a statement that gw knows.
func (s statement) fault(err error) error {
	if err == nil {
		return nil
	}
	return withCause(CauseSnippet, fmt.Errorf("in the statement %q: %w", s.name, err))
}
