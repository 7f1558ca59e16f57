package proxy

import (
	"errors"
	"fmt"
	"net/http"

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

// isStrayReplay reports whether gw replay --to has reached a route that takes no
// signals, whose 2xx it would count as a delivery.
func (x *exchange) isStrayReplay() bool {
	if x.route.cfg.Signal != nil || string(x.req.Method) != http.MethodPost {
		return false
	}
	_, replayed := x.req.Fields.Named(replayHeader)
	return replayed
}

// takeReplay takes a request of gw replay --to. Its signals go only to the route that
// dropped them, which may be one that gets copies from a, in the envelopes they had.
func (a *enqueueAction) takeReplay(x *exchange, claim replay.Claim) (*wire.Response, outcome) {
	to, letters := a, claim.Form == replay.LettersForm
	for _, other := range a.copies {
		if other.name == claim.Route {
			to = other
		}
	}
	if (letters || a.cfg.Envelope != nil || len(a.copies) > 0) && !claim.FromThisMachine() {
		a.queue.Reject(queue.Forbidden)
		return nil, x.refuse(forbidden, errRemoteReplay)
	}
	if to.cfg.Envelope != nil && !letters {
		return x.localResponse(http.StatusConflict, append(x.localFields(), wantsLetters), nil), local
	}

	rules := intake.Rules{MaxUnpacked: int(x.route.maxBody), MaxSignal: to.rules.MaxSignal, MaxSignals: to.rules.MaxSignals}
	if letters {
		rules.MaxSignal, rules.SignalKey = rules.MaxUnpacked, "max_request_bytes" // the limit is for the signal inside
	}
	sub := queue.Submission{Now: x.req.Start, TTL: x.timeout, Client: x.client}
	end := to.readSignals(x, &sub, &rules, letters)
	all := newSubmissions()
	defer all.release()
	switch {
	case end != undecided:
	case letters:
		end = to.addLetters(x, all, sub)
	default:
		all.add(to, sub)
	}
	if end != undecided {
		to.queue.Reject(rejections[end])
		return nil, end
	}
	x.task.Leave()
	if end := all.commit(x); end != undecided {
		return nil, end
	}
	if end := all.settle(x); end != undecided {
		return nil, end
	}
	return to.acknowledge(x) // not its reply, which would hide whether they have arrived
}

// addLetters makes a submission of each letter, since each has its own envelope.
func (a *enqueueAction) addLetters(x *exchange, all *submissions, letters queue.Submission) outcome {
	for _, letter := range letters.Signals {
		members, signal, err := replay.OpenLetter(letter)
		if err != nil {
			return x.refuse(malformed, err)
		}
		if len(signal) > a.rules.MaxSignal {
			return x.refuse(bodyTooLarge, a.signalTooLarge(signal))
		}
		sub := letters
		sub.Signals, sub.Envelope = [][]byte{signal}, members
		all.add(a, sub)
	}
	return undecided
}

func (a *enqueueAction) signalTooLarge(signal []byte) error {
	return fmt.Errorf("%w: a signal has %d bytes, and max_signal_bytes is %d", intake.ErrTooLarge, len(signal), a.rules.MaxSignal)
}
