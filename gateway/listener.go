package gateway

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/networks"
	"github.com/gw/gw/internal/proxy"
	"github.com/gw/gw/internal/server"
)

// listener is a listening socket, with what serves it.
type listener struct {
	socket   net.Listener
	proxy    *proxy.Listener
	server   *server.Server               // nil until its first config is in force
	http3    atomic.Pointer[server.HTTP3] // the latest, if any
	draining sync.WaitGroup

	handshakeErrors server.HandshakeErrors
}

// socketName tells a listener's socket from others: by address, so that a
// renamed listener keeps it, but by name too where the system picks the port.
func socketName(name, address string) string {
	if strings.HasSuffix(address, ":0") {
		return address + " " + name
	}
	return address
}

func (g *Gateway) listen(key, address string) (net.Listener, error) {
	socket, err := g.opts.Listen("tcp", address)
	if err != nil {
		return nil, config.Errors{{Key: key, Cause: err.Error()}}
	}
	return socket, nil
}

func (g *Gateway) declareListener(p *plan, name string) {
	cfg, key := p.cfg.Listeners[name], "listeners."+name
	p.settings[name] = &server.Settings{
		TLS:               g.listenerTLS(p, name, cfg.TLS),
		Trusted:           networks.New(cfg.TrustedProxies),
		ProxyProtocol:     cfg.ProxyProtocol,
		HTTP3:             cfg.TLS != nil && cfg.TLS.HTTP3,
		MaxHeaderBytes:    int(cfg.MaxHeaderBytes),
		MaxStreams:        cfg.MaxStreams,
		HeaderTimeout:     cfg.HeaderTimeout,
		BodyTimeout:       cfg.BodyTimeout,
		StreamIdleTimeout: cfg.StreamIdleTimeout,
		IdleTimeout:       cfg.IdleTimeout,
	}
	g.addClientsByHost(p, name)
	users := p.parts.Users
	var opened *listener // by this plan
	lifecycle.Declare(p.parts, lifecycle.Part[*listener]{
		Name: socketName(name, cfg.Address),
		Open: func() (*listener, error) {
			socket, err := g.listen(key+".address", cfg.Address)
			opened = &listener{socket: socket, proxy: proxy.NewListener(&g.runtime)}
			return opened, err
		},
		Final: true,
		Leave: func(l *listener) {
			l.proxy.Stop()
			outlasts := l.proxy.OutlastCommands()
			if !outlasts {
				l.server.Stop()
			}
			l.draining.Go(func() { g.drainTunnels(l.server) })
			users.Add(1) // its connections may yet bring requests
			l.draining.Go(func() {
				defer users.Add(-1)
				if outlasts {
					g.runtime.AwaitCommands()
					l.server.Stop()
				}
				g.drainServer(l.server)
			})
		},
		Close: func(l *listener) {
			if l.server == nil {
				_ = l.socket.Close()
			}
			l.draining.Wait()
		},
	})
	g.declareHTTP3Socket(p, name, &opened)
}

// declareServing gives the listeners the routes.
// It comes last, so that every part has its settings by then.
func (g *Gateway) declareServing(p *plan) {
	for name, cfg := range p.cfg.Listeners {
		lifecycle.Declare(p.parts, lifecycle.Part[*listener]{Name: socketName(name, cfg.Address), Use: func(l *listener) {
			p.routes.Locate(name, l.socket.Addr())
		}})
	}
	for name, cfg := range p.cfg.Listeners {
		lifecycle.Declare(p.parts, lifecycle.Part[*listener]{Name: socketName(name, cfg.Address), Use: func(l *listener) {
			p.listeners[name] = l
			l.proxy.Bind(p.routes, name, p.settings[name])
			if l.server != nil {
				l.server.Review()
				return
			}
			log := g.log.With().Stringer("address", l.socket.Addr()).Logger()
			l.server = server.Serve(l.socket, server.Options{Handler: l.proxy.Serve, Settings: l.proxy.Settings, Gate: &g.gate, HandshakeErrors: &l.handshakeErrors, Log: log})
			log.Info().Str("listener", name).Msg("listening")
		}})
	}
}

// drainable is a server that has been stopped.
type drainable interface {
	Drain(context.Context) (cut int)
	Addr() net.Addr
}

func (g *Gateway) drainServer(s drainable) {
	ctx, cancel := context.WithTimeout(g.runtime.ShutdownDeadline, time.Duration(g.drainTimeout.Load()))
	defer cancel()
	if cut := s.Drain(ctx); cut > 0 {
		g.log.Error().Stringer("address", s.Addr()).Int("connections", cut).Msg("requests cut off by shutdown.timeout")
		if g.runtime.Draining.Load() {
			g.cutOff.Add(int64(cut))
		}
	}
}
