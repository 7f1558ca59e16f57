package configfile

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/gw/gw/config"
)

// An alias shares its anchor's node, so a small file can stand for a huge one.
// Each node therefore carries its size as written out in full.
const (
	maxExpandedBytes = 64 << 20
	nodeBytes        = 32
	maxEntries       = 100_000
)

type kind uint8

const (
	blank kind = iota // a key with nothing after it
	null              // null or ~
	scalar
	list
	mapping
)

func (k kind) String() string {
	return [...]string{"nothing", "null", "a single value", "a list", "a block of keys"}[k]
}

// node is a YAML value with its aliases and merge keys resolved.
type node struct {
	kind    kind
	line    int
	size    int
	text    string // of a scalar, as typed: its key decides its type
	items   []*node
	entries []entry
}

type entry struct {
	name  string
	line  int
	value *node
}

type builder struct {
	anchors map[string]*node
	merged  int // the size of everything that merge keys have read
}

func lineOf(n ast.Node) int {
	if t := n.GetToken(); t != nil && t.Position != nil {
		return t.Position.Line
	}
	return 0
}

func (b *builder) build(from ast.Node) (*node, *config.Error) {
	if from == nil {
		return &node{kind: blank, size: nodeBytes}, nil
	}
	n := &node{kind: scalar, line: lineOf(from), size: nodeBytes}
	var fault *config.Error
	switch from := from.(type) {
	case *ast.AnchorNode:
		n, fault = b.build(from.Value)
		b.anchors[from.Name.GetToken().Value] = n
		return n, fault
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if b.anchors[name] == nil {
			return nil, faultAt(n.line, "no anchor &%s is defined above this line", name)
		}
		return b.anchors[name], nil
	case *ast.TagNode:
		switch from.Start.Value {
		case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map", "!!merge":
			return b.build(from.Value)
		}
		return nil, faultAt(n.line, "gw has no YAML tag %s; put a value that starts with ! in quotes", from.Start.Value)
	case *ast.MappingKeyNode:
		return b.build(from.Value)
	case *ast.MappingNode:
		fault = b.mapping(n, from.Values)
	case *ast.MappingValueNode:
		fault = b.mapping(n, []*ast.MappingValueNode{from})
	case *ast.SequenceNode:
		fault = b.list(n, from.Values)
	case *ast.NullNode:
		if n.kind = null; from.Token.Type == token.ImplicitNullType {
			n.kind = blank
		}
	case *ast.LiteralNode:
		n.text = from.Value.Value
	default:
		n.text = from.GetToken().Value
	}
	n.size += len(n.text)
	switch {
	case fault != nil:
		return nil, fault
	case len(n.items)+len(n.entries) > maxEntries:
		return nil, faultAt(n.line, "has more than %d entries", maxEntries)
	case n.size > maxExpandedBytes:
		return nil, tooLarge(n.line)
	}
	return n, nil
}

func tooLarge(line int) *config.Error {
	return faultAt(line, "too large: with its aliases written out, a config holds at most %d values and %d MiB", maxExpandedBytes/nodeBytes, maxExpandedBytes>>20)
}

func (b *builder) list(n *node, values []ast.Node) *config.Error {
	n.kind = list
	for _, value := range values {
		item, fault := b.build(value)
		if fault != nil {
			return fault
		}
		n.items, n.size = append(n.items, item), n.size+item.size
	}
	return nil
}

func (b *builder) mapping(n *node, pairs []*ast.MappingValueNode) *config.Error {
	n.kind = mapping
	var sources []*node
	for _, pair := range pairs {
		key, fault := b.build(pair.Key)
		if fault != nil {
			return fault
		}
		value, fault := b.build(pair.Value)
		switch {
		case fault != nil:
			return fault
		case pair.Key.IsMergeKey() && value.kind == list:
			sources = append(sources, value.items...)
		case pair.Key.IsMergeKey():
			sources = append(sources, value)
		case key.kind != scalar:
			return faultAt(key.line, "a key must be text, not %s; put it in quotes", key.kind)
		default:
			n.add(entry{key.text, key.line, value})
		}
		if len(sources) > maxEntries {
			return tooLarge(n.line)
		}
	}
	return b.merge(n, sources)
}

func (n *node) add(e entry) {
	n.entries, n.size = append(n.entries, e), n.size+len(e.name)+e.value.size
}

// merge adds the keys that n lacks. Its own keys win, then the earlier source's.
func (b *builder) merge(n *node, sources []*node) *config.Error {
	if len(sources) == 0 {
		return nil
	}
	has := map[string]bool{}
	for _, e := range n.entries {
		has[e.name] = true
	}
	for _, source := range sources {
		if source.kind != mapping {
			return faultAt(n.line, "<< takes a block of keys or a list of them, not %s", source.kind)
		}
		if b.merged += source.size; b.merged > maxExpandedBytes {
			return tooLarge(n.line)
		}
		// Marked afterwards, so that a key repeated in one source is still reported.
		for _, e := range source.entries {
			if !has[e.name] {
				n.add(e)
			}
		}
		for _, e := range source.entries {
			has[e.name] = true
		}
	}
	return nil
}
