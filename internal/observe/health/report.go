// Package health judges a gateway from its snapshots: each component, the
// whole, readiness and liveness. It only computes: callers take the snapshots
// and decide when to sample.
package health

import (
	"errors"
	"slices"
	"time"
)

// Status is how well a component works.
type Status string

// The statuses, from best to worst. DEGRADED still serves.
const (
	Up       Status = "UP"
	Degraded Status = "DEGRADED"
	Down     Status = "DOWN"
)

// Rank is 0 for UP, 1 for DEGRADED and 2 for DOWN.
func (s Status) Rank() int { return max(0, slices.Index([]Status{Up, Degraded, Down}, s)) }

// Harm orders what is wrong more finely than Status does.
type Harm int

// The levels of harm. Those between Harmless and Outage are DEGRADED.
const (
	Harmless  Harm = iota
	Recovered      // something failed a moment ago, and works now
	Impaired       // slow, or near a limit
	Losing         // requests or signals fail, or an endpoint is out
	Outage
)

func (h Harm) status() Status {
	switch h {
	case Harmless:
		return Up
	case Outage:
		return Down
	}
	return Degraded
}

// The kinds of component, and what their names are.
const (
	Gateway      = "gateway"
	Commands     = "commands"
	Resources    = "resources" // the memory of bodies, and the file descriptors
	Reload       = "reload"
	Upgrade      = "upgrade"
	Pool         = "pool"         // by pool
	Store        = "store"        // by the server's address
	Certificates = "certificates" // by listener
	Spool        = "spool"        // by removed route
	Signals      = "signals"      // by route
)

// Component is one part of the gateway, judged.
type Component struct {
	Kind     string `json:"kind"`
	Name     string `json:"name,omitempty"`
	Status   Status `json:"status"`
	Reason   string `json:"reason,omitempty"`
	Required bool   `json:"required"` // the gateway is not ready while this is DOWN
	Harm     Harm   `json:"harm,omitempty"`
	// Since is when the component last left UP, or changed between DEGRADED and DOWN.
	Since time.Time `json:"since,omitzero"`
}

// String is the component with its status and reason, on one line.
func (c Component) String() string {
	s := c.Kind
	if c.Name != "" {
		s += " " + c.Name
	}
	s += " is " + string(c.Status)
	if c.Reason != "" {
		s += ": " + c.Reason
	}
	return s
}

// note adds a finding, which can only make the status worse.
func (c *Component) note(harm Harm, reason string) {
	c.Harm = max(c.Harm, harm)
	c.Status = c.Harm.status()
	if c.Reason != "" {
		c.Reason += "; "
	}
	c.Reason += reason
}

// Report is the health of the whole gateway.
type Report struct {
	Status     Status      `json:"status"` // of the worst component
	Ready      bool        `json:"ready"`
	Live       bool        `json:"live"`
	Components []Component `json:"components"`
}

// Worst returns the first component that does the most harm.
func (r *Report) Worst() Component {
	return slices.MaxFunc(r.Components, func(a, b Component) int { return int(a.Harm - b.Harm) })
}

// NotReady names the first component that keeps the gateway from being ready, or is nil.
func (r *Report) NotReady() error {
	for _, c := range r.Components {
		if c.Required && c.Status == Down {
			return errors.New(c.String())
		}
	}
	return nil
}

func (r *Report) add(c Component) {
	r.Components = append(r.Components, c)
	if c.Status.Rank() > r.Status.Rank() {
		r.Status = c.Status
	}
}
