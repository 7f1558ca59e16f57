package statefun

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/yamltext"
)

const maxDepth = 64

// loader reads one module file and gathers its faults. It looks only at the
// nodes that it needs, so other kinds of document may hold anything.
type loader struct {
	file   string
	faults config.Errors
	module *Module
	lines  map[string]int // of each `functions` so far
	// anchored is the node that each alias stands for.
	anchored map[*ast.AliasNode]ast.Node
	anchors  map[string]ast.Node
}

// value is a node with its place in the file. node is nil if it is missing or null.
type value struct {
	node ast.Node
	key  string
	line int
}

// block is a mapping.
type block struct {
	value
	entries map[string]value
}

func (l *loader) fail(at value, format string, args ...any) {
	l.faults = append(l.faults, config.Error{File: l.file, Line: at.line, Key: at.key, Cause: fmt.Sprintf(format, args...)})
}

func (l *loader) documents(text string) (bodies []value) {
	defer func() { // a file must not end a running gateway
		if recover() != nil {
			l.fail(value{}, "this is not valid YAML")
		}
	}()
	for _, tokens := range yamltext.Documents(yamltext.Tokenize(text)) {
		if t := tooDeep(tokens); t != nil {
			l.fail(value{line: t.Position.Line}, "nested more than %d deep", maxDepth)
			return nil
		}
		bodies = append(bodies, l.document(text, tokens)...)
	}
	return bodies
}

// tooDeep returns the first token past maxDepth: the parser's memory grows with the depth's square.
func tooDeep(tokens token.Tokens) *token.Token {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType, token.TagType:
			dashes++
		default:
			dashes = 0
		}
		if brackets+dashes > maxDepth {
			return t
		}
	}
	return nil
}

func (l *loader) document(text string, tokens token.Tokens) (bodies []value) {
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		line, cause := tokens[0].Position.Line, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line, cause = syntax.GetToken().Position.Line, syntax.GetMessage()
		}
		if slices.ContainsFunc(tokens, func(t *token.Token) bool { return strings.Contains(t.Value, "\u00a0") }) {
			cause += "; this document has a no-break space, which YAML does not take for a space"
		} else {
			cause += yamltext.Hint(text, line, cause)
		}
		l.fail(value{line: line}, "not valid YAML: %s", cause)
		return nil
	}
	for _, doc := range file.Docs {
		if doc.Body != nil {
			ast.Walk(l, doc.Body)
			bodies = append(bodies, l.valueOf(doc.Body, "", tokens[0].Position.Line))
		}
	}
	return bodies
}

// Visit ties each alias to the last anchor of its name above it.
func (l *loader) Visit(n ast.Node) ast.Visitor {
	switch n := n.(type) {
	case *ast.AnchorNode:
		l.anchors[n.Name.GetToken().Value] = n.Value
	case *ast.AliasNode:
		name := n.Value.GetToken().Value
		if l.anchored[n] = l.anchors[name]; l.anchored[n] == nil {
			l.fail(value{line: n.Start.Position.Line}, "no anchor &%s is defined above this line", name)
		}
	}
	return l
}

// valueOf looks through anchors, aliases and tags.
func (l *loader) valueOf(n ast.Node, key string, line int) value {
	for range maxDepth {
		switch wrapper := n.(type) {
		case *ast.AnchorNode:
			n = wrapper.Value
		case *ast.TagNode:
			n = wrapper.Value
		case *ast.AliasNode:
			n = l.anchored[wrapper]
		case *ast.NullNode:
			n = nil
		}
	}
	return value{n, key, line}
}

// items returns the members of a list; any other value stands for itself.
func (l *loader) items(v value) (items []value) {
	list, ok := v.node.(*ast.SequenceNode)
	if !ok {
		return []value{v}
	}
	for i, n := range list.Values {
		items = append(items, l.valueOf(n, fmt.Sprintf("%s[%d]", v.key, i), n.GetToken().Position.Line))
	}
	return items
}

// block reads a mapping; a missing one is empty.
func (l *loader) block(v value) block {
	b := block{v, map[string]value{}}
	l.fill(b, v.node, map[ast.Node]bool{})
	return b
}

// fill adds the keys that b lacks: n's own, then those that it merges in.
func (l *loader) fill(b block, n ast.Node, seen map[ast.Node]bool) {
	if n == nil || seen[n] {
		return
	}
	seen[n] = true
	mapping, ok := n.(*ast.MappingNode)
	if !ok {
		l.fail(b.value, "must be a block of keys")
		return
	}
	var merged []value
	own := map[string]int{}
	for _, pair := range mapping.Values {
		key := pair.Key.GetToken()
		v := l.valueOf(pair.Value, b.get(key.Value).key, key.Position.Line)
		if pair.Key.IsMergeKey() {
			merged = append(merged, l.items(v)...)
		} else if first, twice := own[key.Value]; twice {
			l.fail(v, "is also on line %d; components are set apart by a line of ---", first)
		} else if _, has := b.entries[key.Value]; !has {
			b.entries[key.Value], own[key.Value] = v, v.line
		}
	}
	for _, source := range merged {
		l.fill(b, source.node, seen)
	}
}

// get returns a key's value; a missing one has the block's line.
func (b block) get(name string) value {
	if v, ok := b.entries[name]; ok {
		return v
	}
	return value{key: strings.TrimPrefix(b.key+"."+name, "."), line: b.line}
}

// only refuses other keys, so that a misspelt one is not silently without effect.
func (l *loader) only(b block, names ...string) {
	for _, name := range slices.Sorted(maps.Keys(b.entries)) {
		if !slices.Contains(names, name) {
			l.fail(b.get(name), "unknown key; the keys here are %s", strings.Join(names, ", "))
		}
	}
}

// text returns a scalar as typed, and whether there is one.
func (l *loader) text(v value) (string, bool) {
	switch n := v.node.(type) {
	case nil:
		return "", false
	case *ast.LiteralNode:
		return strings.TrimSpace(n.Value.Value), true
	case ast.ScalarNode:
		return strings.TrimSpace(n.GetToken().Value), true
	}
	l.fail(v, "must be a single value")
	return "", false
}

func (l *loader) required(v value) (string, bool) {
	if v.node == nil {
		l.fail(v, "is required")
	}
	return l.text(v)
}
