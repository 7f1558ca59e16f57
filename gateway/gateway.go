// Package gateway runs gw inside a program: listeners, routes, pools, signal
// queues and the admin port, from a config.Config. Files in YAML and process
// signals are the program's business.
package gateway

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"io"
	"maps"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/observe/admin"
	"github.com/gw/gw/internal/observe/logsink"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proxy"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/signal/queue"
	"github.com/gw/gw/internal/upstream/transport"
)

// Options connect a gateway to its program. The zero value works.
type Options struct {
	// Log gets one JSON line in each Write, or several if it is a file, never
	// from a request's goroutine. The default is standard error.
	Log io.Writer
	// Listen opens the listeners and the admin port. The default is net.Listen.
	Listen func(network, address string) (net.Listener, error)
	// OnDrop hears of each accepted signal that will not be delivered. It is
	// called from many goroutines, and delays delivery for as long as it takes.
	OnDrop func(Drop)
	// Version is shown on the status page and in gw_build_info.
	Version string
	// Handlers respond on the routes whose handler names them. docs/embed.md says how they differ from those of a fasthttp.Server.
	Handlers map[string]fasthttp.RequestHandler
	// Filters are the program's own, under the names that a route's filters lists.
	Filters map[string]filter.Filter
	// Certificate, if set, gives each certificate of a listener in place of its files.
	// It is called with the name under cert whenever a config is read. nil is a fault.
	// It is asked for a pool's tls.cert too, where nil means the file.
	Certificate func(name string) *Certificate
	// Authorities, if set, is asked for each name under a listener's client_ca or a pool's tls.ca. nil means the file.
	Authorities func(name string) *x509.CertPool
	// Passwords, if set, gives in the same way the htpasswd text for the name under a route's basic.file.
	Passwords func(name string) []byte
	// Secrets, if set, gives the text for each name under bearer.file, hmac.secret_file and jwt.jwks_file. No such file is then read.
	Secrets func(name string) []byte
	// Metrics, if set, adds the program's own to each scrape, in Prometheus's text format. It must not wait.
	Metrics func(io.Writer)
	// Predecessor is the process id of a gateway that this one replaces, and that
	// is about to Leave. Until it has, the two share state_dir.
	Predecessor int
	// Upgrade is for the gw command, which changes to a new binary. Other programs leave it nil.
	Upgrade *admin.Upgrade
}

// Drop is an accepted signal that will not be delivered.
type Drop struct {
	Route string
	// Origin is empty if the signal named none.
	Origin string
	// Reason is expired, refused, failed, closed or damaged. A stored signal is never closed: it stays in the spool.
	Reason string
	// Signal is valid during the call only. It is nil if the reason is damaged.
	Signal []byte
}

// Gateway is a running gateway. Its methods are safe for concurrent use.
type Gateway struct {
	opts    Options
	started time.Time
	runtime proxy.Runtime
	parts   *lifecycle.Registry
	current atomic.Pointer[plan]
	gate    server.Gate
	admin   *admin.Server

	sink  *logsink.Sink
	level levelFilter
	log   zerolog.Logger

	// change is held for a whole reload.
	change sync.Mutex
	// swap is held to install a config and to begin a drain, which so does not
	// wait for a reload that hangs on a file.
	swap sync.Mutex
	// mu guards reloads, which snapshots read.
	mu      sync.Mutex
	reloads status.Reload

	drainTimeout atomic.Int64       // shutdown.timeout
	giveUp       context.CancelFunc // ends runtime.ShutdownDeadline
	cutOff       atomic.Int64       // connections, by the drain
	stop         sync.Once
	stopErr      error
}

// Check reports every fault that Start would find in cfg and the files it
// names, as a config.Errors. It opens no socket and does not change cfg.
func Check(cfg *config.Config) error { return Options{}.Check(cfg) }

// Check is the function Check for a config that may use the names in o.
func (o Options) Check(cfg *config.Config) error {
	_, err := newGateway(o).newPlan(cfg)
	return err
}

// newGateway returns a gateway that can make plans, and has started nothing.
func newGateway(opts Options) *Gateway {
	if opts.Log == nil {
		opts.Log = os.Stderr
	}
	if opts.Listen == nil {
		opts.Listen = netloop.Listen
	}
	g := &Gateway{opts: opts, started: time.Now()}
	g.runtime.Handlers, g.runtime.Filters = maps.Clone(opts.Handlers), maps.Clone(opts.Filters)
	g.runtime.Passwords, g.runtime.Secrets = opts.Passwords, opts.Secrets
	g.runtime.Authorities, g.runtime.KeyPair = opts.Authorities, g.heldKeyPair
	g.runtime.Budget = &g.gate.Budget
	g.gate.CloseIdleEndpoint = transport.CloseIdle
	g.runtime.ViaName = []byte("gw-" + strings.ToLower(rand.Text()[:8]))
	g.runtime.Predecessor = opts.Predecessor
	if opts.OnDrop != nil {
		g.runtime.OnDrop = func(d queue.Drop) { opts.OnDrop(Drop(d)) }
	}
	return g
}

// Start opens the admin port and the listeners, and serves until Shutdown. It
// keeps a copy of cfg.
func Start(cfg *config.Config, opts Options) (*Gateway, error) {
	g := newGateway(opts)
	g.sink = logsink.New(g.opts.Log)
	g.runtime.AccessLog = zerolog.New(g.sink)
	g.log = g.runtime.AccessLog.With().Timestamp().Logger().Sample(&g.level)
	g.runtime.Log = g.log
	g.runtime.ShutdownDeadline, g.giveUp = context.WithCancel(context.Background())
	g.parts = lifecycle.NewRegistry(g.runtime.ShutdownDeadline)
	p, err := g.newPlan(cfg) // after the log, which what it builds may keep
	if err == nil {
		err = g.install(p)
	}
	if err != nil {
		g.giveUp()
		g.sink.Close()
		return nil, err
	}
	return g, nil
}

// Addr returns the address of a listener, or nil if there is none of that name.
func (g *Gateway) Addr(listener string) net.Addr {
	if l := g.current.Load().listeners[listener]; l != nil {
		return l.socket.Addr()
	}
	return nil
}

// levelFilter is a log level that a reload can change under every logger made from it.
type levelFilter struct{ least atomic.Int32 }

func (f *levelFilter) Sample(level zerolog.Level) bool { return int32(level) >= f.least.Load() }

func (f *levelFilter) set(name string) {
	level, _ := zerolog.ParseLevel(name) // the config is valid
	f.least.Store(int32(level))
}
