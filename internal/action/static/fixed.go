// Package static has the actions whose response the config gives: respond and redirect.
package static

import (
	"fmt"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

// fixedAction gives the same response to every request.
type fixedAction struct {
	status int
	fields wire.Fields
	body   []byte
}

// NewFixed returns the action of a route with `respond`.
func NewFixed(_ *action.Builder, r *action.Route) action.Action {
	cfg := r.Config.Respond
	return Fixed(cfg.Status, cfg.ContentType, cfg.Body)
}

// Fixed returns the action that gives one response, whose body has the type label.
func Fixed(status int, label, body string) action.Action {
	a := &fixedAction{status: status, body: []byte(body)}
	if len(a.body) > 0 {
		a.fields = wire.Fields{exchange.ContentType.With([]byte(label))}
	}
	return a
}

func (a *fixedAction) Traits() action.Traits { return action.Traits{} }

func (a *fixedAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	return x.LocalResponse(a.status, append(x.LocalFields(), a.fields...), a.body), exchange.Local
}

func (a *fixedAction) Describe(*exchange.Exchange) string {
	return fmt.Sprintf("responds with %d", a.status)
}
