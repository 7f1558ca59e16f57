package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	neturl "net/url"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

// Explain says, for people, which route a request would match on a listener,
// or, if listener is empty, on each that fits the URL's scheme and port. url is a whole URL or a path.
func Explain(cfg *config.Config, listener, method, url string, header http.Header) (string, error) {
	return Options{}.Explain(cfg, listener, method, url, header)
}

// Explain is the function Explain for a config that may use the names in o.
func (o Options) Explain(cfg *config.Config, listener, method, url string, header http.Header) (string, error) {
	p, err := newGateway(o).newPlan(cfg)
	if p == nil { // a missing certificate or token file changes no route
		return "", err
	}
	url, _, _ = strings.Cut(url, "#") // a client never sends it
	start, _, _ := strings.Cut(url, "?")
	bare := !strings.HasPrefix(url, "/") && !strings.Contains(start, "://")
	if bare {
		url = "http://" + url
	}
	u, err := neturl.ParseRequestURI(url)
	if err != nil {
		return "", err
	}
	if bare {
		u.Scheme = ""
	}
	req := wire.Request{Method: []byte(strings.ToUpper(method)), Target: []byte(u.RequestURI()), Host: []byte(u.Host)}
	for name, values := range header {
		for _, value := range values {
			if f := wire.NewField(name, value); f.Kind == wire.Host {
				req.Host = f.Value
			} else if f.Kind == wire.Upgrade {
				req.Upgrade = f.Value
			} else {
				req.Fields = append(req.Fields, f)
			}
		}
	}
	listeners := slices.Sorted(maps.Keys(p.cfg.Listeners))
	if listener != "" {
		if !slices.Contains(listeners, listener) {
			return "", fmt.Errorf("no listener is named %q; the config has %s", listener, strings.Join(listeners, ", "))
		}
		listeners = []string{listener}
	}
	if text := p.explainTunnels(listeners, u); text != "" {
		return text, nil
	}
	var text strings.Builder
	listeners, note := fittingListeners(p.cfg, withoutTCP(p.cfg, listeners), u)
	text.WriteString(note)
	for _, name := range listeners {
		cfg, arrived := p.cfg.Listeners[name], req
		if len(cfg.TrustedProxies) == 0 {
			arrived.Fields = slices.DeleteFunc(slices.Clone(req.Fields), func(f wire.Field) bool { return f.Kind.Forwarding() })
		}
		text.WriteString(p.routes.Explain(name, arrived, cfg.TLS != nil))
	}
	return text.String(), nil
}

// InheritedGuards says, for people, which guards the routes of a config inherit, with a line for each two routes.
func InheritedGuards(cfg *config.Config) []string { return Options{}.InheritedGuards(cfg) }

// InheritedGuards is the function InheritedGuards for a config that may use the names in o.
func (o Options) InheritedGuards(cfg *config.Config) []string {
	p, _ := newGateway(o).newPlan(cfg) // faults are for Check to report
	if p == nil {
		return nil
	}
	return p.routes.InheritedGuards()
}

// fittingListeners returns those of names that the URL would reach. Where none
// fits, a balancer may stand between, so they all stay, with a note.
func fittingListeners(cfg *config.Config, names []string, u *neturl.URL) (fitting []string, note string) {
	narrow := func(fits func(config.Listener) bool) bool {
		kept := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !fits(cfg.Listeners[name]) })
		if len(kept) > 0 {
			names = kept
		}
		return len(kept) > 0
	}
	switch secure := isSecure(u.Scheme); {
	case u.Scheme == "" || narrow(func(l config.Listener) bool { return (l.TLS != nil) == secure }):
	case secure:
		note = "no listener here has tls, so the request arrives as plain HTTP; behind a trusted proxy, add the header X-Forwarded-Proto: https\n"
	default:
		note = "no listener here takes plain HTTP, so the request arrives as HTTPS\n"
	}
	port := cmp.Or(u.Port(), defaultPort(u.Scheme))
	onPort := func(l config.Listener) bool { return hasPort(l, port) }
	if port != "" && !narrow(onPort) && u.Port() != "" {
		note += "no listener for that scheme has port " + port + "\n"
	}
	return names, note
}

func isSecure(scheme string) bool { return scheme == "https" || scheme == "wss" }

func defaultPort(scheme string) string {
	return map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}[scheme]
}

func hasPort(l config.Listener, port string) bool { return strings.HasSuffix(l.Address, ":"+port) }
