package yamltext

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/gw/gw/config"
)

// An alias shares its anchor's node, so a small file can stand for a huge one.
// Each node therefore carries its size as written out in full.
const (
	maxExpandedBytes = 64 << 20
	nodeBytes        = 32
	maxKeyBytes      = 4096
	shortKeyBytes    = 64
)

// MaxEntries is the most keys in a block, or items in a list.
const MaxEntries = 100_000

const noAnchor = "no anchor &%s is defined above this line"

// Kind is the shape of a node.
type Kind uint8

// The kinds of node.
const (
	Blank Kind = iota // a key with nothing after it
	Null              // null or ~
	Scalar
	List
	Mapping
)

func (k Kind) String() string {
	return [...]string{"nothing", "null", "a single value", "a list", "a block of keys"}[k]
}

// Position is where something is written.
type Position struct {
	File string
	Line int
}

// Node is a YAML value with its aliases and merge keys resolved.
type Node struct {
	Position
	Kind    Kind
	Text    string // of a scalar, as typed: its key decides its type
	Items   []*Node
	Entries []Entry // in the file's order, with repeats

	size, values int
}

// Entry is a key of a mapping.
type Entry struct {
	Position
	Name  string
	Value *Node
}

// Tags says what becomes of a tag that YAML does not define, such as !env.
type Tags bool

// The choices for Tags.
const (
	RefuseTags Tags = false
	IgnoreTags Tags = true
)

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map", "!!merge"}

type builder struct {
	file     string
	tags     Tags
	anchored map[*yaml.Node]*Node // only finished nodes, so none can hold itself
	merged   int                  // the size of everything that merge keys have read
}

func (b *builder) build(from *yaml.Node) (*Node, *config.Error) {
	tagged := from.Style&yaml.TaggedStyle != 0 || from.Tag == "!"
	if tagged && b.tags == RefuseTags && !slices.Contains(standardTags, from.ShortTag()) {
		return nil, faultAt(from.Line, "gw has no YAML tag %s; put a value that starts with ! in quotes", from.Tag)
	}
	n := &Node{Position: Position{b.file, from.Line}, size: nodeBytes + len(from.Value), values: 1}
	var fault *config.Error
	switch {
	case from.Kind == yaml.AliasNode && b.anchored[from.Alias] == nil:
		return nil, faultAt(n.Line, noAnchor, from.Value)
	case from.Kind == yaml.AliasNode:
		return b.anchored[from.Alias], nil
	case from.Kind == yaml.MappingNode:
		fault = b.mapping(n, from.Content)
	case from.Kind == yaml.SequenceNode:
		fault = b.list(n, from.Content)
	case from.Tag != "!!null":
		n.Kind, n.Text = Scalar, from.Value
	case from.Value != "":
		n.Kind = Null
	}
	switch {
	case fault != nil:
		return nil, fault
	case len(n.Items)+len(n.Entries) > MaxEntries:
		return nil, tooManyEntries(n.Line)
	case n.size > maxExpandedBytes:
		return nil, tooLarge(n.Line)
	case from.Anchor != "":
		b.anchored[from] = n
	}
	from.Content = nil // so that the two trees are never both whole
	return n, nil
}

func tooLarge(line int) *config.Error {
	return faultAt(line, "too large: with its long keys and aliases written out, a file holds at most %d values and %d MiB", maxExpandedBytes/nodeBytes, maxExpandedBytes>>20)
}

func (b *builder) list(n *Node, values []*yaml.Node) *config.Error {
	n.Kind = List
	for _, value := range values {
		item, fault := b.build(value)
		if fault != nil {
			return fault
		}
		n.Items = append(n.Items, item)
		n.size += item.size
		n.values += item.values
	}
	return nil
}

func (b *builder) mapping(n *Node, content []*yaml.Node) *config.Error {
	n.Kind = Mapping
	var sources []*Node
	for pair := range slices.Chunk(content, 2) {
		key, fault := b.build(pair[0])
		if fault != nil {
			return fault
		}
		value, fault := b.build(pair[1])
		switch merges := pair[0].Tag == "!!merge"; {
		case fault != nil:
			return fault
		case merges && value.Kind == List:
			sources = append(sources, value.Items...)
		case merges:
			sources = append(sources, value)
		case key.Kind != Scalar:
			return faultAt(key.Line, "a key must be text, not %s; put it in quotes", key.Kind)
		case len(key.Text) > maxKeyBytes:
			return faultAt(key.Line, "a key has at most %d bytes", maxKeyBytes)
		default:
			n.add(Entry{key.Position, key.Text, value})
		}
		if len(sources) > MaxEntries {
			return tooLarge(n.Line)
		}
	}
	return b.merge(n, sources)
}

// add counts a long key again for each value below it, since a reader names
// each value by its whole path.
func (n *Node) add(e Entry) {
	n.Entries = append(n.Entries, e)
	n.size += len(e.Name) + e.Value.size + max(0, len(e.Name)-shortKeyBytes)*e.Value.values
	n.values += e.Value.values
}

// merge adds the keys that n lacks. Its own keys win, then the earlier source's.
func (b *builder) merge(n *Node, sources []*Node) *config.Error {
	if len(sources) == 0 {
		return nil
	}
	has := map[string]bool{}
	for _, e := range n.Entries {
		has[e.Name] = true
	}
	for _, source := range sources {
		if source.Kind != Mapping {
			return faultAt(n.Line, "<< takes a block of keys or a list of them, not %s", source.Kind)
		}
		b.merged += source.size
		if b.merged > maxExpandedBytes {
			return tooLarge(n.Line)
		}
		// Marked afterwards, so that a key repeated in one source is still reported.
		for _, e := range source.Entries {
			if !has[e.Name] {
				n.add(e)
			}
		}
		for _, e := range source.Entries {
			has[e.Name] = true
		}
	}
	return nil
}
