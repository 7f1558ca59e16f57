package intake

import "runtime"

// turns lets one body for each processor unpack to something large. A few bytes can
// ask for milliseconds of work, and a flood of them would otherwise all stand in
// the scheduler's line, ahead of each step of every other request.
var turns = make(chan struct{}, runtime.GOMAXPROCS(0))

// beginTurn waits for a turn, unless p has one. Who has one waits for nothing else.
func (p *Parser) beginTurn() {
	if p.hasTurn {
		return
	}
	turns <- struct{}{}
	p.hasTurn = true
	runtime.Gosched() // or each would finish before the next had joined the line
}

func (p *Parser) endTurn() {
	if p.hasTurn {
		p.hasTurn = false
		<-turns
	}
}
