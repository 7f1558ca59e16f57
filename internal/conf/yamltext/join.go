package yamltext

import "github.com/gw/gw/config"

// Budget holds several documents together to the limits on one with its aliases written out.
type Budget struct{ size, values int }

// Take counts a document, and returns a fault unless all so far fit.
func (b *Budget) Take(document *Node) *config.Error {
	b.size += document.size
	b.values += document.values
	switch {
	case b.size > maxExpandedBytes:
		return tooLarge(document.Line)
	case 2*int64(b.values) > affordable(): // most have a key
		return tooLargeForMemory(document.Line)
	}
	return nil
}

// MoveDown adds to the line of every node in a document, so that it can be joined to another.
func MoveDown(document *Node, lines int) {
	moved := map[*Node]bool{} // an alias shares its node
	var move func(*Node) *Node
	move = func(n *Node) *Node {
		if moved[n] {
			return n
		}
		moved[n] = true
		n.Line += lines
		for _, item := range n.Items {
			move(item)
		}
		entries := make([]Entry, len(n.Entries)) // another node may share the old ones
		for i, e := range n.Entries {
			entries[i] = Entry{Name: e.Name, Line: e.Line + lines, Value: move(e.Value)}
		}
		n.Entries = entries
		return n
	}
	move(document)
}
