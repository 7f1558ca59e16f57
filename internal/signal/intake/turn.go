package intake

import (
	"fmt"
	"runtime"
	"time"

	"github.com/gw/gw/internal/budget"
)

const turnWait = 5 * time.Second

var errNoTurn = fmt.Errorf("%w: too many large bodies wait to be unpacked", budget.ErrNoRoom)

// turns lets one body for each processor unpack to something large. A few bytes can
// ask for milliseconds of work, and a flood of them would otherwise all stand in
// the scheduler's line, ahead of each step of every other request.
var turns = make(chan struct{}, runtime.GOMAXPROCS(0))

// beginTurn waits for a turn, unless p has one. Who has one waits for nothing else.
func (p *Parser) beginTurn() error {
	if p.hasTurn {
		return nil
	}
	select {
	case turns <- struct{}{}:
	default: // only a wait pays for a timer
		select {
		case turns <- struct{}{}:
		case <-time.After(turnWait):
			return errNoTurn
		}
	}
	p.hasTurn = true
	runtime.Gosched() // or each would finish before the next had joined the line
	return nil
}

func (p *Parser) endTurn() {
	if p.hasTurn {
		p.hasTurn = false
		<-turns
	}
}
