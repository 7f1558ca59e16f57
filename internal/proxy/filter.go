package proxy

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/task"
)

// filterState is the request as filters see it, and their filters.Caller.
type filterState struct {
	inheritance
	x        *exchange // nil until a filter needs the request
	request  filter.Request
	response filter.Response
	state    filters.State
	// bodyRefusal is how the request must end, since its body could not be read.
	bodyRefusal outcome
	// listsOnly is set for Explain, which runs no filter.
	listsOnly bool
}

var errNoBody = errors.New("the request's body cannot be read")

func (x *exchange) filterRequest() *filter.Request {
	s, req := &x.filters, x.req
	if s.x == nil {
		s.x, s.bodyRefusal = x, undecided
		s.state.Reset()
		s.reset()
		s.request = filter.Request{
			Method: req.Method, Host: req.Host, Target: req.Target, Header: filter.Header(req.Fields),
			Client: x.client, Time: req.Start, Caller: s,
			Forward: s.request.Forward[:0], Reply: s.request.Reply[:0],
		}
		if x.unknownClient {
			s.request.Client = netip.Addr{}
		}
	}
	return &s.request
}

// forwarded returns the fields that filters have added for the endpoint.
func (s *filterState) forwarded() wire.Fields {
	if s.x == nil {
		return nil
	}
	return wire.Fields(s.request.Forward)
}

// cookies returns those that sign-in services have set for the client.
func (s *filterState) cookies() wire.Fields {
	if s.x == nil {
		return nil
	}
	return s.state.Cookies()
}

// Body is filter.Caller's.
func (s *filterState) Body() ([]byte, error) {
	if s.request.Again {
		return nil, errNoBody
	}
	if s.bodyRefusal == undecided {
		s.bodyRefusal = s.x.gather()
	}
	if s.bodyRefusal != undecided {
		return nil, errNoBody
	}
	s.x.leaveIfLarge()
	return s.x.req.Body, nil
}

// Gone is filter.Caller's.
func (s *filterState) Gone() bool { return s.x.task.Aborted() != nil }

// Task implements filters.Caller.
func (s *filterState) Task() *task.Task { return s.x.task }

// State is filters.Caller's.
func (s *filterState) State() *filters.State { return &s.state }

// Memory implements filters.Caller.
func (s *filterState) Memory() *budget.Account { return s.x.req.Memory }

// AddForwarding is filters.Caller's.
func (s *filterState) AddForwarding(fields wire.Fields) wire.Fields {
	x := s.x
	if x.requestID == nil || x.madeID {
		fields = append(fields, requestID.With(x.id()))
	}
	if x.span != nil {
		fields = x.span.PassOn(fields)
	}
	return append(x.addForwarding(fields), x.ownVia())
}

// applyFilters asks each filter in turn, until one does not admit the request. After
// them comes the refusal that it has inherited, if any.
func applyFilters(x *exchange, steps []*filters.Step) (*wire.Response, outcome) {
	r := x.filterRequest()
	if x.filters.listsOnly {
		return nil, undecided
	}
	for _, step := range steps {
		if r.Again && !step.Guard {
			continue
		}
		if step.Foreign {
			x.task.Leave()
		}
		supplied := len(r.Forward)
		r.Reply = r.Reply[:0]
		verdict := step.Filter.Request(r)
		if x.grpc && verdict.Kind == filter.Answered && verdict.Status >= http.StatusMultipleChoices {
			verdict = refusalForGRPC(verdict.Status, r)
		}
		switch {
		case x.filters.bodyRefusal != undecided:
			return nil, x.filters.bodyRefusal
		case verdict.Kind == filter.Admitted:
			if supplied > 0 && step.Route != x.route.cfg.Name {
				r.Forward = withoutRepeats(r.Forward, supplied)
			}
		case verdict.Kind == filter.Answered && verdict.Status >= 200 && verdict.Status <= 599:
			if verdict.Status >= http.StatusBadRequest {
				x.refusedBy, x.detail = step.Name, outcomes[refused].detail
			}
			return x.localResponse(verdict.Status, append(x.localFields(), r.Reply...), verdict.Body), local
		default:
			x.refusedBy = step.Name
			return x.refuseFor(verdict, wire.Fields(r.Reply))
		}
	}
	if refusal := x.filters.refusal; refusal != nil {
		return refusal.action.act(x)
	}
	return nil, undecided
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

// refusalForGRPC stands in for a filter's own response: a gRPC client reads no page, and follows no redirect to a sign-in.
func refusalForGRPC(status int, r *filter.Request) filter.Verdict {
	r.Reply = slices.DeleteFunc(r.Reply, func(f wire.Field) bool {
		return !wire.EqualFold(f.Name, "www-authenticate") && !wire.EqualFold(f.Name, "set-cookie")
	})
	switch {
	case status < http.StatusBadRequest:
		status = http.StatusUnauthorized
	case status >= http.StatusInternalServerError:
		status = http.StatusServiceUnavailable
	}
	return filter.Refuse(status, http.StatusText(status))
}

func (x *exchange) refuseFor(verdict filter.Verdict, fields wire.Fields) (*wire.Response, outcome) {
	status := verdict.Status
	if status < 400 || status > 599 {
		status = http.StatusInternalServerError
	}
	x.detail, x.retryAfter = verdict.Detail, verdict.RetryAfter
	end := refusalOutcome(status)
	return x.problem(end, status, fields), end
}

func refusalOutcome(status int) outcome {
	switch status {
	case http.StatusBadRequest:
		return malformed
	case http.StatusUnauthorized:
		return unauthorized
	case http.StatusForbidden:
		return forbidden
	case http.StatusTooManyRequests:
		return rateLimited
	case http.StatusServiceUnavailable:
		return filterUnavailable
	}
	return refused
}

// applyEditors lets the request's filters edit the head of a response.
func (x *exchange) applyEditors(resp *wire.Response) {
	r, head := x.filterRequest(), &x.filters.response
	*head = filter.Response{Header: filter.Header(resp.Fields), Local: resp.Local}
	for _, steps := range [...][]*filters.Step{x.route.chain.Editors, x.filters.inherited} {
		for _, step := range steps {
			if step.Editor == nil {
				continue
			}
			if step.Foreign {
				x.task.Leave()
			}
			head.Status = resp.Status
			step.Editor.Response(r, head)
		}
	}
	resp.Fields = wire.Fields(head.Header)
}
