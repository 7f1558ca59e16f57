package enqueue

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/replay"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/signal/queue"
)

var (
	replayHeader = []byte("gw-replay")
	wantsLetters = wire.NewField(replay.ClaimHeader, replay.LettersForm)

	errStrayReplay  = errors.New("the route for this URL takes no signals; give the letters to the gateway with gw replay --into")
	errRemoteReplay = errors.New("a route with envelope, also or id.header takes a replay only from the machine or container that gw runs in; " +
		"run gw replay there, or send to the sink itself with --envelope")
)

// RefuseStrayReplay refuses a request of gw replay --to on a route that takes no signals, whose 2xx it would count as a delivery.
func RefuseStrayReplay(x *exchange.Exchange, route *config.Route) exchange.Outcome {
	if route.Signal != nil || string(x.Req.Method) != http.MethodPost {
		return exchange.Undecided
	}
	if _, replayed := x.Req.Fields.Named(replayHeader); replayed {
		return x.Refuse(exchange.NoRoute, errStrayReplay)
	}
	return exchange.Undecided
}

// takeReplay takes a request of gw replay --to. Its signals go only to the route that
// dropped them, which may be one that gets copies from a, in the envelopes they had.
func (a *enqueueAction) takeReplay(x *exchange.Exchange, all *submissions, claim replay.Claim) (*wire.Response, exchange.Outcome) {
	to, letters := a, claim.Form == replay.LettersForm
	for _, other := range a.copies {
		if other.name == claim.Route {
			to = other
		}
	}
	var resp *wire.Response
	var end exchange.Outcome
	switch {
	case (letters || a.readsHead || len(a.copies) > 0) && !claim.FromThisMachine():
		a.queue.Reject(queue.Forbidden)
		end = x.Refuse(exchange.Forbidden, errRemoteReplay)
	case (to.cfg.Envelope != nil || len(to.content.idHeader) > 0) && !letters:
		resp, end = x.LocalResponse(http.StatusConflict, append(x.LocalFields(), wantsLetters), nil), exchange.Local
	default:
		end = a.commitReplay(x, all, to, letters)
	}
	if end != exchange.Undecided {
		all.release()
		return resp, end
	}
	all.releaseSignals()
	return all.Resume(x)
}

func (a *enqueueAction) commitReplay(x *exchange.Exchange, all *submissions, to *enqueueAction, letters bool) exchange.Outcome {
	rules := intake.Rules{MaxUnpacked: a.rules.MaxUnpacked, MaxSignal: to.rules.MaxSignal, MaxSignals: to.rules.MaxSignals}
	if letters {
		rules.MaxSignal, rules.SignalKey = rules.MaxUnpacked, "max_request_bytes" // the limit is for the signal inside
	}
	sub := queue.Submission{Now: x.Req.Start, TTL: x.Timeout, Client: x.Client}
	end := all.read(x, to, &sub, &rules, letters)
	if end != exchange.Undecided {
		to.queue.Reject(rejections[end])
		return end
	}
	x.Task.Leave()
	all.route, all.replayed = to, true
	if !letters {
		end = all.addSelected(x, to, sub, place{of: len(sub.Signals)})
	} else if end = to.addLetters(x, all, sub); end != exchange.Undecided {
		to.queue.Reject(rejections[end])
	}
	if end != exchange.Undecided {
		return end
	}
	return all.commit(x)
}

// addLetters makes a submission of each letter, since each has its own envelope.
func (a *enqueueAction) addLetters(x *exchange.Exchange, all *submissions, letters queue.Submission) exchange.Outcome {
	for _, letter := range letters.Signals {
		members, signal, err := replay.OpenLetter(letter)
		if err != nil {
			return x.Refuse(exchange.Malformed, err)
		}
		if len(signal) > a.rules.MaxSignal {
			return x.Refuse(exchange.BodyTooLarge, a.signalTooLarge(signal))
		}
		id := a.content.idOfLetter(replay.SenderIDOf(letter), signal)
		if err := a.content.check(signal, id); err != nil {
			return x.Refuse(exchange.Invalid, fmt.Errorf("a signal %w", err))
		}
		sub := letters
		sub.Signals, sub.SenderIDs, sub.Envelope = [][]byte{signal}, [][]byte{id}, members
		all.add(a, sub)
	}
	return exchange.Undecided
}

// idOfLetter returns the id that a letter had, or else the one that the route now finds in its signal.
func (c *contentRules) idOfLetter(had, signal []byte) []byte {
	if len(had) > 0 {
		return had
	}
	return c.fieldID(signal)
}

func (a *enqueueAction) signalTooLarge(signal []byte) error {
	return fmt.Errorf("%w: a signal has %d bytes, and max_signal_bytes is %d", intake.ErrTooLarge, len(signal), a.rules.MaxSignal)
}
