// Package admin serves the admin port: metrics, health and the status page,
// all drawn from a status.Snapshot. It knows nothing of the request path.
package admin

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"
	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
	"golang.org/x/net/netutil"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/health"
	"github.com/gw/gw/internal/observe/history"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/server/simple"
)

const (
	maxConnections = 1024 // more wait to be accepted
	maxHeaderBytes = 32 << 10
	maxBodyBytes   = 64 << 10 // only pprof posts one
	readTimeout    = 10 * time.Second
	turnTimeout    = 10 * time.Second // a large response waits this long for others to be made
	writeTimeout   = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	closeTimeout   = time.Second
)

// Source is the gateway as the admin port sees it.
type Source struct {
	// Metrics, unless nil, writes those of the embedding program.
	Metrics func(io.Writer)
	// Snapshot returns recorded state.
	Snapshot func() status.Snapshot
	// Config returns the current config, with defaults set. New calls it too.
	Config func() *config.Config
	Log    zerolog.Logger
	// Upgrade is nil in a program other than gw.
	Upgrade *Upgrade
}

// Server is the admin port and the health sampler behind it.
type Server struct {
	src            Source
	monitor        *health.Monitor
	history        history.History // runSampler's
	letters        letterFinder    // runSampler's
	unread         unread
	largeTurn      chan struct{} // held while a large response is made
	reportRequests chan chan<- *Report
	open           context.Context // ends when Close begins
	shut           context.CancelFunc
	serving        sync.WaitGroup
	stop           chan struct{} // ends runSampler, once no request needs it
	samplerDone    chan struct{} // closed when runSampler has ended
	close          sync.Once
	mu             sync.Mutex // guards listener, and orders Serve with Close
	listener       net.Listener
}

// New starts the health sampler, which runs until Close.
func New(src Source) *Server {
	s := &Server{
		src:            src,
		monitor:        health.NewMonitor(time.Now(), src.Config().Health),
		reportRequests: make(chan chan<- *Report),
		largeTurn:      make(chan struct{}, 1),
		stop:           make(chan struct{}),
		samplerDone:    make(chan struct{}),
	}
	s.open, s.shut = context.WithCancel(context.Background())
	if src.Upgrade != nil {
		src.Upgrade.server = s
	}
	go s.runSampler()
	return s
}

// Live reports what /livez would say.
func (s *Server) Live() bool { return s.monitor.Stall(time.Now()) == "" }

// Serve takes over ln and returns at once. It closes the listener of an
// earlier call, whose open connections are still served.
func (s *Server) Serve(ln net.Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		_ = ln.Close()
		return
	}
	if s.listener != nil {
		_ = s.listener.Close()
	}
	ln = &proxyproto.Listener{
		Listener: netutil.LimitListener(ln, maxConnections),
		// A balancer sends the header on its health checks too. Nothing here goes by the address.
		ConnPolicy: func(proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) { return proxyproto.IGNORE, nil },
	}
	s.listener = ln
	tcp, ok := ln.Addr().(*net.TCPAddr)
	onLoopback := ok && tcp.IP.IsLoopback()
	server := &fasthttp.Server{
		Handler:                      func(ctx *fasthttp.RequestCtx) { s.handle(ctx, onLoopback) },
		ReadBufferSize:               maxHeaderBytes,
		MaxRequestBodySize:           maxBodyBytes,
		ReadTimeout:                  readTimeout,
		WriteTimeout:                 writeTimeout,
		IdleTimeout:                  idleTimeout,
		Logger:                       &s.src.Log,
		ReduceMemoryUsage:            true,
		NoDefaultServerHeader:        true,
		DisablePreParseMultipartForm: true,
	}
	s.serving.Go(func() { simple.Serve(s.open, ln, server, closeTimeout) })
}

// Close gives running requests a second to end, then stops everything.
func (s *Server) Close() {
	s.close.Do(func() {
		s.mu.Lock()
		s.shut()
		s.mu.Unlock()
		s.serving.Wait()
		close(s.stop)
		select {
		case <-s.samplerDone:
		case <-time.After(closeTimeout): // a hung snapshot must not keep the process alive
		}
	})
}
