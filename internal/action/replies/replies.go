// Package replies is the action that takes the results of awaited commands.
package replies

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/await"
	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/action/idempotency"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/store"
)

// maxStoring is how many replies of one request are on their way to the store at a time.
const maxStoring = 64

var errReplyUnstored = errors.New("the store did not take a reply; send the request again")

var parsers = sync.Pool{New: func() any { return new(intake.Parser) }}

// repliesAction gives the results in a request to the clients that wait for them, or to their keys.
type repliesAction struct {
	advertised string
	waiters    *await.Waiters
	rules      intake.Rules
	store      *store.Ref     // or nil
	metrics    *await.Metrics // set when the config is put in force
}

// New returns the action of a route with `replies`.
func New(b *action.Builder, r *action.Route) action.Action {
	a := &repliesAction{advertised: r.Config.Replies.Advertise, waiters: action.Kept[await.Waiters](b.Runtime), store: b.Store}
	a.rules = intake.Rules{MaxUnpacked: int(r.MaxBody), MaxSignal: int(r.MaxBody), MaxSignals: b.Config.Limits.MaxWaiters}
	a.rules.SignalKey, a.rules.SignalsKey = "max_request_bytes", "limits.max_waiters"
	await.UseMetrics(b, &a.metrics, r)

	text := await.ReplyURL(b, r.Config.Name)
	*text = []byte(a.advertised)
	if a.advertised != "" {
		return a
	}
	name := b.Config.ReplyListener(&r.Config)
	listener := b.Config.Listeners[name]
	address := url.URL{Scheme: "http", Host: listener.Address, Path: r.Config.Path}
	if listener.TLS != nil {
		address.Scheme = "https"
	}
	b.OnListen = append(b.OnListen, func(located string, socket net.Addr) {
		if located == name { // the config may leave the port to the system
			_, port, _ := net.SplitHostPort(socket.String())
			address.Host = net.JoinHostPort(address.Hostname(), port)
			*text = []byte(address.String())
		}
	})
	return a
}

func (a *repliesAction) Traits() action.Traits { return action.Traits{TakesBody: true, Awaited: true} }

func (a *repliesAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if string(x.Req.Method) != http.MethodPost {
		return nil, exchange.WrongMethod
	}
	if end := x.Gather(); end != exchange.Undecided {
		return nil, end
	}
	if a.store != nil {
		x.Task.Leave()
	}
	parser := parsers.Get().(*intake.Parser)
	defer parsers.Put(parser)
	defer parser.Release()
	replies, end := x.SplitBody(parser, &a.rules)
	if end != exchange.Undecided {
		return nil, end
	}
	for _, value := range replies {
		if _, err := await.ParseReply(value); err != nil {
			return nil, x.Refuse(exchange.Malformed, err)
		}
	}
	err := a.deliver(x, replies)
	switch {
	case errors.Is(err, budget.ErrNoRoom):
		return nil, x.Refuse(exchange.Overloaded, err)
	case err != nil:
		return nil, x.Refuse(exchange.StoreAway, errReplyUnstored)
	}
	return x.LocalResponse(http.StatusNoContent, x.LocalFields(), nil), exchange.Local
}

// deliver goes on after a reply that the store does not take, which is that key's trouble
// alone. When the worker sends them all again, those that were taken are ignored.
func (a *repliesAction) deliver(x *exchange.Exchange, replies [][]byte) (err error) {
	var storing *errgroup.Group // made for the first reply to a key
	for _, value := range replies {
		reply, _ := await.ParseReply(value)
		id, keyed := store.ParseWaitID(reply.WaitID)
		if keyed && a.store != nil {
			if storing == nil {
				storing = new(errgroup.Group)
				storing.SetLimit(maxStoring)
			}
			a.startStoring(storing, id, reply, x.Req.Memory)
			continue
		}
		var delivered bool
		delivered, err = a.waiters.Deliver(reply, x.Req.Memory)
		if err != nil {
			break // each further one would wait for room too
		}
		if !delivered {
			a.metrics.Ignored.Add(1)
		}
	}
	if storing != nil {
		return errors.Join(err, storing.Wait())
	}
	return err
}

func (a *repliesAction) startStoring(storing *errgroup.Group, id store.WaitID, reply await.Reply, memory *budget.Account) {
	storing.Go(func() error {
		if size := len(reply.Result); size > held.SmallBytes {
			if err := memory.Take(budget.Responses, size); err != nil {
				return err
			}
			defer memory.Give(budget.Responses, size)
		}
		result := idempotency.Response{Status: reply.Status, Kept: idempotency.Whole, Body: reply.Result}
		stored, err := a.store.Reply(id, result.Encode())
		if err == nil && !stored {
			a.metrics.Ignored.Add(1)
		}
		return err
	})
}

func (a *repliesAction) Describe(*exchange.Exchange) string {
	return "gives replies to the clients that wait, at " + cmp.Or(a.advertised, "the listener's address")
}
