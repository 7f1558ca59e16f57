package action

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/pemfile"
	"github.com/gw/gw/internal/signal/queue"
)

// Runtime is what the routes of all of a gateway's configs share. To check a
// config, it needs only the embedding program's names.
type Runtime struct {
	// Handlers and Filters are the embedding program's, by name.
	Handlers map[string]fasthttp.RequestHandler
	Filters  map[string]filter.Filter
	// Passwords, unless nil, stands in for the files of basic, and Secrets for those of the other filters.
	Passwords, Secrets func(name string) []byte
	// Authorities and KeyPair stand in for PEM files, unless they are nil or return it.
	Authorities func(name string) *x509.CertPool
	KeyPair     func(name string) *tls.Certificate

	// Budget counts memory. A request has its account in server.Request.Memory.
	Budget *budget.Budget

	Log, AccessLog zerolog.Logger
	// ViaName names this gateway in Via, so that it knows a request that comes back.
	ViaName []byte
	// ShutdownDeadline ends with a drain's timeout, and with it all that still waits.
	ShutdownDeadline context.Context
	OnDrop           func(queue.Drop) // or nil

	// Predecessor is the id of the process that this one replaces in an upgrade, or 0.
	Predecessor int

	Inflight, Upgrades atomic.Int64
	Draining           atomic.Bool
	// Replaced is set before Draining, if another process has taken over.
	Replaced atomic.Bool
	// DroppedInDrain counts the signals that a drain could not deliver.
	DroppedInDrain atomic.Uint64

	kept sync.Map // by type
}

// Kept returns the one T that an action keeps for the gateway's whole life.
func Kept[T any](r *Runtime) *T {
	value, ok := r.kept.Load(reflect.TypeFor[T]())
	if !ok {
		value, _ = r.kept.LoadOrStore(reflect.TypeFor[T](), new(T))
	}
	return value.(*T)
}

// LoadAuthorities reads a CA bundle once for a config, however many keys name it.
func (r *Runtime) LoadAuthorities(parts *lifecycle.Set, name string) (*x509.CertPool, error) {
	return lifecycle.Load(parts, name, func() (*x509.CertPool, error) {
		if r.Authorities != nil {
			if held := r.Authorities(name); held != nil {
				return held, nil
			}
		}
		return pemfile.Authorities(name)
	})
}
