// Package template reads the templates of a route: text with names in braces,
// such as /users/{id}. Filling them in is the caller's business.
package template

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/suggest"
)

// Kind says what a part of a template stands for.
type Kind uint8

// The kinds of part. Those from ClientIP to RequestID are in the order of Names.
const (
	Literal Kind = iota
	ClientIP
	Scheme
	Host
	Method
	Path
	Query
	PathAndQuery
	RequestID
	Header
	Group
)

// Names are the names that every template knows, besides header.NAME.
var Names = []string{"client_ip", "scheme", "host", "method", "path", "query", "path_and_query", "request_id"}

// Place says where a value is written, and so which of its bytes need an escape.
type Place uint8

// The places of a value.
const (
	InHeader Place = iota
	InOrigin       // a URL's scheme, host and port
	InCookie       // the value of Set-Cookie
	InPath
	InQuery
)

// Part is a piece of a template.
type Part struct {
	Kind Kind
	// Text is a literal, or a header's name.
	Text []byte
	// Group is an index into the groups given to Parse.
	Group int
	Place Place
}

// Template is a parsed template.
type Template []Part

// Parse reads the template of a header's value. groups are the names of a
// regular expression's groups, as Groups gives them. {{ and }} stand for braces.
func Parse(text string, groups []string) (Template, error) {
	var parts Template
	var literal []byte
	endLiteral := func() {
		if len(literal) > 0 {
			parts = append(parts, Part{Text: literal})
			literal = nil
		}
	}
	for text != "" {
		switch {
		case strings.HasPrefix(text, "{{"), strings.HasPrefix(text, "}}"):
			literal, text = append(literal, text[0]), text[2:]
		case text[0] == '{':
			name, rest, closed := strings.Cut(text[1:], "}")
			if !closed {
				return nil, errors.New("has a { with no }; write {{ for the brace itself")
			}
			part, err := parseName(name, groups)
			if err != nil {
				return nil, err
			}
			endLiteral()
			parts, text = append(parts, part), rest
		default:
			literal, text = append(literal, text[0]), text[1:]
		}
	}
	endLiteral()
	return parts, nil
}

func parseName(name string, groups []string) (Part, error) {
	if i := slices.Index(Names, name); i >= 0 {
		return Part{Kind: ClientIP + Kind(i)}, nil
	}
	if i := slices.Index(groups, name); i >= 0 && name != "" {
		return Part{Kind: Group, Group: i}, nil
	}
	if header, ok := strings.CutPrefix(name, "header."); ok && wire.ValidName([]byte(header)) {
		return Part{Kind: Header, Text: []byte(header)}, nil
	}
	if !wire.ValidName([]byte(name)) { // it may be part of a secret, so it is not shown
		return Part{}, errors.New("has braces with no name between them; write {{ and }} for the braces themselves")
	}
	return Part{}, fmt.Errorf("{%s} is not one of {%s}, {header.NAME} and the named groups of path_regex%s",
		name, strings.Join(Names, "}, {"), suggest.Hint(name, slices.Concat(Names, groups)))
}

// ParseURL reads the template of a URL, or of a path with or without a query.
// Each part has its place. No value but the request's own host can stand in the origin.
func ParseURL(text string, groups []string) (Template, error) {
	parts, err := Parse(text, groups)
	if err != nil {
		return nil, err
	}
	scheme, _, _ := strings.Cut(text, "://")
	place, slashes := InPath, 0
	switch {
	case scheme != text && (scheme == "http" || scheme == "https" || scheme == "{scheme}"):
		place = InOrigin
	case !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "{path}"):
		return nil, errors.New("must start with /, {path}, http://, https:// or {scheme}://")
	}
	for i := range parts {
		part := &parts[i]
		if place == InOrigin && part.Kind == Path {
			place = InPath
		}
		part.Place = place
		if part.Kind == PathAndQuery && place != InQuery {
			return nil, errors.New("{path_and_query} is for a header or a parameter's value; here, write {path}?{query}")
		}
		if place == InOrigin && !part.fitsOrigin(i == 0) {
			return nil, errors.New("only {host} and {header.Host} can be part of the host; put / or {path} after it")
		}
		if part.Kind != Literal {
			continue
		}
		for _, c := range part.Text {
			if c == '/' {
				slashes++
			}
			if c == '?' || c == '#' {
				place = InQuery
			} else if place == InOrigin && slashes > len("//") {
				place = InPath
			}
		}
	}
	return parts, nil
}

func (p *Part) fitsOrigin(first bool) bool {
	return p.Kind == Literal || p.Kind == Scheme && first || p.isHost()
}

func (p *Part) isHost() bool {
	return p.Kind == Host || p.Kind == Header && wire.EqualFold(p.Text, "host")
}

// PlaceInCookie says that the template is that of a Set-Cookie header.
func (t Template) PlaceInCookie() {
	for i := range t {
		t[i].Place = InCookie
	}
}

// Headers returns the names of the headers that the template reads.
func (t Template) Headers() (names []string) {
	for _, part := range t {
		if part.Kind == Header {
			names = append(names, string(part.Text))
		}
	}
	return names
}

// Example fills the template with plain values, so that its literals can be judged.
func (t Template) Example() string {
	var text []byte
	for _, part := range t {
		switch part.Kind {
		case Literal:
			text = append(text, part.Text...)
		case Scheme:
			text = append(text, "https"...)
		case Path:
			text = append(text, "/x"...)
		default:
			text = append(text, 'x')
		}
	}
	return string(text)
}

// Groups returns the names of the groups in a regular expression, or nil for a faulty one.
func Groups(expression string) []string {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil
	}
	return parsed.CapNames()
}
