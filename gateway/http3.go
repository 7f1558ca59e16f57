package gateway

import (
	"sync"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/quicsocket"
	"github.com/gw/gw/internal/server"
)

// http3Socket is a listener's UDP socket, with what serves it. It keeps its port
// while it drains, so a config that wants the port again takes it back.
type http3Socket struct {
	server   *server.HTTP3
	draining sync.WaitGroup
}

// declareHTTP3Socket follows the declaration of the listener, whose Open, if it is called, sets opened.
func (g *Gateway) declareHTTP3Socket(p *plan, name string, opened **listener) {
	if !p.settings[name].HTTP3 {
		return
	}
	partName, users := socketName(name, p.cfg.Listeners[name].Address), p.parts.Users
	lifecycle.Declare(p.parts, lifecycle.Part[*http3Socket]{
		Name: partName,
		Open: func() (*http3Socket, error) {
			l := *opened
			if l == nil {
				l, _ = lifecycle.Find[*listener](g.parts, partName)
			}
			socket, err := quicsocket.Open(l.socket)
			if err != nil {
				return nil, config.Errors{{Key: "listeners." + name + ".tls.http3", Cause: err.Error()}}
			}
			log := g.log.With().Stringer("address", socket.LocalAddr()).Logger()
			return &http3Socket{server: server.NewHTTP3(socket, &g.gate, log)}, nil
		},
		Leave: func(s *http3Socket) {
			s.server.Stop(g.runtime.Replaced.Load())
			users.Add(1) // its connections may yet bring requests
			s.draining.Go(func() {
				defer users.Add(-1)
				g.drainServer(s.server)
			})
		},
		Close: func(s *http3Socket) {
			s.draining.Wait()
			if err := s.server.Close(); err != nil {
				g.log.Warn().Err(err).Stringer("address", s.server.Addr()).Msg("cannot close the UDP socket")
			}
		},
	})
}

// declareHTTP3Serving follows declareServing, and has each UDP socket served as its listener is.
func (g *Gateway) declareHTTP3Serving(p *plan) {
	for name, cfg := range p.cfg.Listeners {
		if !p.settings[name].HTTP3 {
			continue
		}
		lifecycle.Declare(p.parts, lifecycle.Part[*http3Socket]{Name: socketName(name, cfg.Address), Use: func(s *http3Socket) {
			l := p.listeners[name]
			l.http3.Store(s.server)
			err := s.server.Serve(server.Options{Handler: l.proxy.Serve, Settings: l.proxy.Settings, HandshakeErrors: &l.handshakeErrors})
			if err != nil {
				g.log.Error().Err(err).Str("listener", name).Msg("cannot serve HTTP/3")
			}
		}})
	}
}

// http3Status is nil for a listener without HTTP/3.
func (p *plan) http3Status(name string) *status.HTTP3 {
	if !p.settings[name].HTTP3 {
		return nil
	}
	connections, requests := p.listeners[name].http3.Load().Counts()
	return &status.HTTP3{Connections: connections, Requests: requests}
}
