package status

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// Ending is how a request ended.
type Ending struct {
	Code    int    `json:"code"`
	Outcome string `json:"outcome"`
	GRPC    uint8  `json:"grpc,omitempty"` // the endpoint's grpc-status
}

// IsError tells a failure of gw or an endpoint from one of the client: a 5xx, a
// cut response, or a grpc-status that google.rpc.Code maps to a 5xx.
func (e Ending) IsError() bool {
	const unknown, deadlineExceeded, unimplemented, internal, unavailable, dataLoss = 2, 4, 12, 13, 14, 15
	switch e.GRPC {
	case unknown, deadlineExceeded, unimplemented, internal, unavailable, dataLoss:
		return true
	}
	return e.Code >= 500 || e.Outcome == "cut" || e.Outcome == "panicked"
}

func (e Ending) String() string {
	if e.GRPC != 0 {
		return fmt.Sprintf("grpc-status %d, %s", e.GRPC, e.Outcome)
	}
	return fmt.Sprintf("%d, %s", e.Code, e.Outcome)
}

// Failure counts the requests that ended badly in one way.
type Failure struct {
	Ending
	Filter string `json:"filter,omitempty"` // that refused them
	Detail string `json:"detail,omitempty"` // what the last one's client was told
	Kind   uint64 `json:"-"`                // equal for details that differ only in their numbers
	Count  uint64 `json:"count"`
}

// maxDetailedFailures is the number of a route's Failures past which new ones get no Detail.
const maxDetailedFailures = 128

// FailureCounter counts bad endings. Only the first of a kind allocates. The zero value is ready.
type FailureCounter struct {
	mu       sync.Mutex
	failures map[Failure]*Failure // the keys have no Detail and no Count
}

// Add counts one request.
func (c *FailureCounter) Add(e Ending, filter, detail string) {
	key := Failure{Ending: e, Filter: filter}
	for _, b := range []byte(detail) {
		if b < '0' || b > '9' {
			key.Kind = 31*key.Kind + uint64(b)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.failures[key]
	if f == nil && len(c.failures) >= maxDetailedFailures {
		key.Kind, detail = 0, ""
		f = c.failures[key]
	}
	if f == nil {
		if c.failures == nil {
			c.failures = map[Failure]*Failure{}
		}
		f = new(key)
		c.failures[key] = f
	}
	f.Detail = detail
	f.Count++
}

// Report sets a route's Failures, Errors and ClientErrors.
func (c *FailureCounter) Report(r *Route) {
	c.mu.Lock()
	for _, f := range c.failures {
		r.Failures = append(r.Failures, *f)
		if f.IsError() {
			r.Errors += f.Count
		} else {
			r.ClientErrors += f.Count
		}
	}
	c.mu.Unlock()
	slices.SortFunc(r.Failures, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(a.Filter, b.Filter), cmp.Compare(a.Kind, b.Kind))
	})
}
