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
	errRemoteReplay = errors.New("a route with envelope or also takes a replay only from the machine or container that gw runs in; " +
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
	defer all.release()
	to, letters := a, claim.Form == replay.LettersForm
	for _, other := range a.copies {
		if other.name == claim.Route {
			to = other
		}
	}
	if (letters || a.cfg.Envelope != nil || len(a.copies) > 0) && !claim.FromThisMachine() {
		a.queue.Reject(queue.Forbidden)
		return nil, x.Refuse(exchange.Forbidden, errRemoteReplay)
	}
	if to.cfg.Envelope != nil && !letters {
		return x.LocalResponse(http.StatusConflict, append(x.LocalFields(), wantsLetters), nil), exchange.Local
	}

	rules := intake.Rules{MaxUnpacked: a.rules.MaxUnpacked, MaxSignal: to.rules.MaxSignal, MaxSignals: to.rules.MaxSignals}
	if letters {
		rules.MaxSignal, rules.SignalKey = rules.MaxUnpacked, "max_request_bytes" // the limit is for the signal inside
	}
	sub := queue.Submission{Now: x.Req.Start, TTL: x.Timeout, Client: x.Client}
	end := all.read(x, to, &sub, &rules, letters)
	switch {
	case end != exchange.Undecided:
	case letters:
		end = to.addLetters(x, all, sub)
	default:
		all.add(to, sub)
	}
	if end != exchange.Undecided {
		to.queue.Reject(rejections[end])
		return nil, end
	}
	x.Task.Leave()
	if end := all.commit(x); end != exchange.Undecided {
		return nil, end
	}
	if end := all.settle(x); end != exchange.Undecided {
		return nil, end
	}
	return to.acknowledge(x) // not its reply, which would hide whether they have arrived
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
		sub := letters
		sub.Signals, sub.Envelope = [][]byte{signal}, members
		all.add(a, sub)
	}
	return exchange.Undecided
}

func (a *enqueueAction) signalTooLarge(signal []byte) error {
	return fmt.Errorf("%w: a signal has %d bytes, and max_signal_bytes is %d", intake.ErrTooLarge, len(signal), a.rules.MaxSignal)
}
