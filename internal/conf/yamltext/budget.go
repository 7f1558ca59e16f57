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
