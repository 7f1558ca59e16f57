package proxy

import (
	"errors"
	"net/http"
	"slices"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/template"
)

// filterState is the request as filters see it, and their filters.Caller.
type filterState struct {
	inheritance
	x        *request
	response filter.Response
	state    filters.State
	// bodyRefusal is how the request must end, since its body could not be read.
	bodyRefusal exchange.Outcome
	// listsOnly is set for Explain, which runs no filter.
	listsOnly bool
}

var errNoBody = errors.New("the request's body cannot be read")

// filterRequest returns the request as filters see it. Only a request that meets one pays for it.
func (x *request) filterRequest() *filter.Request {
	s, r, req := &x.filters, &x.Filter, x.Req
	if r.Caller == nil {
		s.bodyRefusal, s.steps, s.refusal = exchange.Undecided, s.steps[:0], nil
		s.state.Reset()
		r.Method, r.Host, r.Target, r.Header = req.Method, req.Host, req.Target, filter.Header(req.Fields)
		r.Time, r.Caller, x.Waited = req.Start, s, true
		if !x.unknownClient {
			r.Client = x.Client
		}
	}
	return r
}

// Body implements filter.Caller.
func (s *filterState) Body() ([]byte, error) {
	if s.x.Filter.Again {
		return nil, errNoBody
	}
	if s.bodyRefusal == exchange.Undecided {
		s.bodyRefusal = s.x.Gather()
	}
	if s.bodyRefusal != exchange.Undecided {
		return nil, errNoBody
	}
	s.x.LeaveIfLarge()
	return s.x.Req.Body, nil
}

// Gone implements filter.Caller.
func (s *filterState) Gone() bool { return s.x.Task.Aborted() != nil }

// Task implements filters.Caller.
func (s *filterState) Task() *task.Task { return s.x.Task }

// State implements filters.Caller.
func (s *filterState) State() *filters.State { return &s.state }

// Memory implements filters.Caller.
func (s *filterState) Memory() *budget.Account { return s.x.Req.Memory }

// AddForwarding implements filters.Caller.
func (s *filterState) AddForwarding(fields wire.Fields) wire.Fields {
	return s.x.route.Rewrite.AddHop(&s.x.Exchange, rewrite.AddForwarding(&s.x.Exchange, fields))
}

// Expand implements filters.Caller.
func (s *filterState) Expand(t template.Template, target []byte) []byte {
	if target == nil {
		target = s.x.Req.Target
	}
	return s.x.Since(s.x.route.Rewrite.ExpandAt(&s.x.Exchange, t, target))
}

// Certificate implements filters.Caller.
func (s *filterState) Certificate() *server.Certificate {
	if s.x.identity() == nil {
		return nil
	}
	return s.x.Req.Peer.Certificate
}

// applyFilters asks each filter in turn, until one does not admit the request. After
// them comes the refusal that it has inherited, if any.
func applyFilters(x *request, steps []*filters.Step) (*wire.Response, exchange.Outcome) {
	r := x.filterRequest()
	if x.filters.listsOnly {
		return nil, exchange.Undecided
	}
	for _, step := range steps {
		if r.Again && !step.Guard {
			continue
		}
		if step.Foreign {
			x.Task.Leave()
		}
		supplied := len(r.Forward)
		r.Reply = r.Reply[:0]
		verdict := x.Understood(step.Filter.Request(r))
		switch {
		case x.filters.bodyRefusal != exchange.Undecided:
			return nil, x.filters.bodyRefusal
		case verdict.Kind == filter.Admitted:
			if supplied > 0 && step.Route != x.route.Config.Name {
				r.Forward = withoutRepeats(r.Forward, supplied)
			}
		case verdict.Kind == filter.Answered && verdict.Status >= 200 && verdict.Status <= 599:
			if verdict.Status >= http.StatusBadRequest {
				x.RefusedBy, x.Detail = step.Name, exchange.Refused.Detail()
			}
			return x.LocalResponse(verdict.Status, append(x.LocalFields(), r.Reply...), verdict.Body), exchange.Local
		default:
			x.RefusedBy = step.Name
			return x.refuseFor(verdict, wire.Fields(r.Reply))
		}
	}
	if refusal := x.filters.refusal; refusal != nil {
		return refusal.Action.Act(&x.Exchange)
	}
	return nil, exchange.Undecided
}

// withoutRepeats drops the headers from index first on whose names come before it,
// so that an inherited sign-in gives the endpoint no second value.
func withoutRepeats(header filter.Header, first int) filter.Header {
	kept := slices.DeleteFunc(header[first:], func(f wire.Field) bool {
		_, repeats := wire.Fields(header[:first]).Named(f.Name)
		return repeats
	})
	return header[:first+len(kept)]
}

func (x *request) refuseFor(verdict filter.Verdict, fields wire.Fields) (*wire.Response, exchange.Outcome) {
	status := verdict.Status
	if status < 400 || status > 599 {
		status = http.StatusInternalServerError
	}
	x.Detail, x.RetryAfter = verdict.Detail, verdict.RetryAfter
	end := refusalOutcome(status)
	return x.Problem(end, status, fields), end
}

func refusalOutcome(status int) exchange.Outcome {
	switch status {
	case http.StatusBadRequest:
		return exchange.Malformed
	case http.StatusUnauthorized:
		return exchange.Unauthorized
	case http.StatusForbidden:
		return exchange.Forbidden
	case http.StatusTooManyRequests:
		return exchange.RateLimited
	case http.StatusServiceUnavailable:
		return exchange.FilterUnavailable
	}
	return exchange.Refused
}

// applyEditors lets the request's filters edit the head of a response.
func (x *request) applyEditors(resp *wire.Response) {
	r, head := x.filterRequest(), &x.filters.response
	*head = filter.Response{Header: filter.Header(resp.Fields), Local: resp.Local}
	for _, steps := range [...][]*filters.Step{x.route.Chain.Editors, x.Inherited} {
		for _, step := range steps {
			if step.Editor == nil {
				continue
			}
			if step.Foreign {
				x.Task.Leave()
			}
			head.Status = resp.Status
			step.Editor.Response(r, head)
		}
	}
	resp.Fields = wire.Fields(head.Header)
}
