package intake

import (
	"cmp"
	"math/bits"
	"sync"
)

const (
	// shortList is the longest list of signals that a Parser keeps, and that counts in no Memory.
	shortList = 512
	entrySize = 24 // of a slice
)

// longList is a list of signals that requests use in turn. Its capacity is a power of two.
type longList struct{ signals [][]byte }

// longLists has a pool for each exponent.
var longLists [bits.UintSize]sync.Pool

// growList makes room for more signals, when read bytes of size have been split.
// A long list is sized for the whole body at once: requests that each held a
// part of what they need would wait for each other.
func (p *Parser) growList(read, size int, rules *Rules) error {
	have := len(p.signals)
	if have < shortList {
		p.signals = append(make([][]byte, 0, max(2*have, 8)), p.signals...)
		return nil
	}
	expected := max(have+1, int(int64(have+1)*int64(size)/int64(read)))
	exponent := bits.Len(uint(min(expected, cmp.Or(rules.MaxSignals, expected)) - 1))
	if err := p.take(entrySize << exponent); err != nil {
		return err
	}
	long, ok := longLists[exponent].Get().(*longList)
	if !ok {
		long = &longList{make([][]byte, 0, 1<<exponent)}
	}
	signals := append(long.signals, p.signals...) //nolint:gocritic // the list keeps its length of 0 for the next request
	p.releaseLongList()
	p.short, p.long, p.signals = p.signals, long, signals
	return nil
}

// releaseLongList goes back to the parser's own list.
func (p *Parser) releaseLongList() {
	if p.long == nil {
		return
	}
	clear(p.signals)
	p.give(cap(p.signals) * entrySize)
	longLists[bits.Len(uint(cap(p.signals)-1))].Put(p.long)
	p.short, p.long, p.signals = nil, nil, p.short
}
