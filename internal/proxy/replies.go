package proxy

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gw/gw/internal/action/await"
	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/action/idempotency"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/store"
)

// maxStoring is how many replies of one request are on their way to the store at a time.
const maxStoring = 64

var errReplyUnstored = errors.New("the store did not take a reply; send the request again")

// repliesAction gives the results in a request to the clients that wait for them, or to their keys.
type repliesAction struct {
	rules   intake.Rules
	store   *store.Ref   // or nil
	metrics *waitMetrics // set when the config is put in force
}

// replyAddress is the URL of a replies route, which may need the port that its listener gets.
type replyAddress struct {
	listener string // "" if the URL is advertised
	url      url.URL
	text     []byte
}

func newRepliesAction(b *builder, r *route) action {
	if r.cfg.Replies == nil {
		return nil
	}
	r.takesBody = true
	a := &repliesAction{store: b.store, rules: intake.Rules{MaxUnpacked: int(r.maxBody), MaxSignal: int(r.maxBody), MaxSignals: b.cfg.Limits.MaxWaiters}}
	a.rules.SignalKey, a.rules.SignalsKey = "max_request_bytes", "limits.max_waiters"
	b.useWaitMetrics(&a.metrics, r)

	b.replyURL(r.cfg.Name)
	address := b.replyAddresses[r.cfg.Name]
	address.text = []byte(r.cfg.Replies.Advertise)
	if len(address.text) == 0 {
		address.listener = b.cfg.ReplyListener(&r.cfg)
		listener := b.cfg.Listeners[address.listener]
		address.url = url.URL{Scheme: "http", Host: listener.Address, Path: r.cfg.Path}
		if listener.TLS != nil {
			address.url.Scheme = "https"
		}
	}
	return a
}

// replyURL returns where the URL of a replies route will stand.
func (b *builder) replyURL(route string) *[]byte {
	if b.replyAddresses[route] == nil {
		b.replyAddresses[route] = new(replyAddress)
	}
	return &b.replyAddresses[route].text
}

// Locate tells the routes where a listener listens. It must precede the first Bind.
func (r *Routes) Locate(listener string, socket net.Addr) {
	for _, address := range r.replyAddresses {
		if address.listener == listener {
			port := socket.String()[strings.LastIndexByte(socket.String(), ':')+1:]
			address.url.Host = net.JoinHostPort(address.url.Hostname(), port)
			address.text = []byte(address.url.String())
		}
	}
}

func (a *repliesAction) act(x *exchange) (*wire.Response, outcome) {
	if string(x.req.Method) != http.MethodPost {
		return nil, wrongMethod
	}
	if end := x.gather(); end != undecided {
		return nil, end
	}
	if a.store != nil {
		x.task.Leave()
	}
	defer x.splitter.Release()
	replies, end := x.splitBody(&a.rules)
	if end != undecided {
		return nil, end
	}
	for _, value := range replies {
		if _, err := await.ParseReply(value); err != nil {
			return nil, x.refuse(malformed, err)
		}
	}
	err := a.deliver(x, replies)
	switch {
	case errors.Is(err, budget.ErrNoRoom):
		return nil, x.refuse(overloaded, err)
	case err != nil:
		return nil, x.refuse(storeAway, errReplyUnstored)
	}
	return x.localResponse(http.StatusNoContent, x.localFields(), nil), local
}

// deliver goes on after a reply that the store does not take, which is that key's trouble
// alone. When the worker sends them all again, those that were taken are ignored.
func (a *repliesAction) deliver(x *exchange, replies [][]byte) (err error) {
	var storing *errgroup.Group // made for the first reply to a key
	for _, value := range replies {
		reply, _ := await.ParseReply(value)
		id, keyed := store.ParseWaitID(reply.WaitID)
		if keyed && a.store != nil {
			if storing == nil {
				storing = new(errgroup.Group)
				storing.SetLimit(maxStoring)
			}
			a.startStoring(storing, id, reply, x.req.Memory)
			continue
		}
		var delivered bool
		delivered, err = x.runtime.waiters.Deliver(reply, x.req.Memory)
		if err != nil {
			break // each further one would wait for room too
		}
		if !delivered {
			a.metrics.ignored.Add(1)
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
			a.metrics.ignored.Add(1)
		}
		return err
	})
}

func (*repliesAction) awaitedByCommands() {}

func (*repliesAction) describe(x *exchange) string {
	return "gives replies to the clients that wait, at " + cmp.Or(x.route.cfg.Replies.Advertise, "the listener's address")
}
