package configfile

import (
	"github.com/goccy/go-yaml/token"

	"github.com/gw/gw/config"
)

const (
	maxDepth     = 64
	maxBlockKeys = 20_000
	maxTokens    = 2_000_000
	// The parser shifts all later tokens for each key without a value. This
	// allows 10,000 such keys among 400,000 tokens.
	maxShifts = 2_000_000_000
)

// checkCost refuses, before the parser starts, the shapes whose cost to it
// grows with their square: deep nesting, a block of very many keys, and very
// many keys or items without a value.
func checkCost(tokens token.Tokens) *config.Error {
	if len(tokens) > maxTokens {
		return faultAt(0, "too large: a file holds at most %d keys, values and marks", maxTokens)
	}
	type block struct{ column, keys int }
	var blocks []block
	brackets, marks, shifts := 0, 0, int64(0)
	for i, t := range tokens {
		switch marks++; t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets, marks = brackets+1, 0
		case token.SequenceEndType, token.MappingEndType:
			brackets, marks = max(0, brackets-1), 0
		case token.SequenceEntryType, token.MappingKeyType, token.TagType:
		default:
			marks = 0
		}
		if brackets == 0 && i > 0 && (t.Type == token.MappingValueType || t.Type == token.SequenceEntryType) {
			column := t.Position.Column
			if t.Type == token.MappingValueType {
				column = tokens[i-1].Position.Column
			}
			for len(blocks) > 0 && blocks[len(blocks)-1].column > column {
				blocks = blocks[:len(blocks)-1]
			}
			if len(blocks) == 0 || blocks[len(blocks)-1].column < column {
				blocks = append(blocks, block{column: column})
			}
			if b := &blocks[len(blocks)-1]; t.Type == token.MappingValueType {
				if b.keys++; b.keys > maxBlockKeys {
					return faultAt(t.Position.Line, "a block has at most %d keys", maxBlockKeys)
				}
			}
			if lacksValue(t, column) {
				shifts += int64(len(tokens) - i)
			}
		}
		switch {
		case brackets+marks+len(blocks) > maxDepth:
			return faultAt(t.Position.Line, "nested more than %d deep", maxDepth)
		case shifts > maxShifts:
			return faultAt(t.Position.Line, "too many keys without a value for a file this large; write {} after them")
		}
	}
	return nil
}

// lacksValue reports whether nothing follows the colon or dash of an entry that starts in column.
func lacksValue(mark *token.Token, column int) bool {
	next := mark.Next
	for next != nil && next.Type == token.CommentType {
		next = next.Next
	}
	if next != nil && mark.Type == token.MappingValueType && next.Type == token.SequenceEntryType {
		return next.Position.Column < column // a list may stand as far left as its key
	}
	return next != nil && next.Position.Column <= column
}
