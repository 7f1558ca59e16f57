package upstream

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/gw/gw/pool"
)

// Binding names an endpoint to a client. It depends on the endpoint's address
// alone, so it means the same on every replica and after a restart.
type Binding [24]byte

func bindingOf(id string) (b Binding) {
	sum := sha256.Sum256([]byte("gw affinity " + id))
	hex.Encode(b[:], sum[:len(b)/2])
	return b
}

func (v *view) indexBindings() {
	if v.cfg.Affinity == nil {
		return
	}
	v.bound = make(map[Binding]*endpoint, len(v.members))
	for _, e := range v.members {
		v.bound[e.binding] = e
	}
}

// BindingOf returns the Binding of a Transaction's Endpoint, or nil if that has left the pool.
func (p *Pool) BindingOf(endpoint string) *Binding {
	if e := p.view.Load().members[endpoint]; e != nil {
		return &e.binding
	}
	return nil
}

// Available reports whether a command with this Transaction.Key and Transaction.Bound would
// find an endpoint that is in, or one that is due a trial.
func (p *Pool) Available(now time.Time, key uint64, bound []byte) bool {
	return p.health.Available(now, key) || p.Binds(bound)
}

// Binds reports whether a Transaction.Bound names an endpoint that is in.
func (p *Pool) Binds(bound []byte) bool {
	e := p.boundEndpoint(bound)
	return e != nil && !isOut(e.member)
}

func (p *Pool) boundEndpoint(bound []byte) *endpoint {
	if len(bound) != len(Binding{}) {
		return nil
	}
	return p.view.Load().bound[Binding(bound)]
}

// chooseFirst picks the endpoint that the client is bound to if that can serve,
// and otherwise any.
func (c *command) chooseFirst() (pool.Pick[*endpoint], error) {
	if e := c.pool.boundEndpoint(c.Bound); e != nil {
		if k, ok := c.pool.health.PickEndpoint(c.now, e.member); ok {
			c.bound = true
			return k, nil
		}
	}
	return c.choose()
}
