package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/gw/gw/config"
)

// domainFlags turn gw run --upstream into an HTTPS site.
type domainFlags struct {
	Domain                               []string
	ListenHTTP, ACMEEmail, ACMEDirectory string
}

func (d *domainFlags) declare(line *commandLine) {
	line.list(&d.Domain, "domain", "NAME", "With --upstream: serve these hosts over HTTPS and HTTP/3, with certificates by ACME, and redirect HTTP. This accepts the authority's terms.")
	line.text(&d.ListenHTTP, "listen-http", "ADDR", "With --domain: where to listen for plain HTTP (default: :80).")
	line.text(&d.ACMEEmail, "acme-email", "ADDRESS", "With --domain: the contact address for the authority.")
	line.text(&d.ACMEDirectory, "acme-directory", "URL", "With --domain: the authority (default: Let's Encrypt).")
}

func (d *domainFlags) check(hasUpstream bool) error {
	switch {
	case len(d.Domain) > 0 && !hasUpstream:
		return errors.New("--domain goes with --upstream; in a config file, give a listener tls: {acme: true}")
	case len(d.Domain) == 0 && d.ListenHTTP+d.ACMEEmail+d.ACMEDirectory != "":
		return errors.New("--listen-http, --acme-email and --acme-directory go with --domain")
	case strings.Contains(strings.Join(d.Domain, ""), "*"):
		return errors.New("--domain takes exact names: a wildcard gets no certificate")
	}
	return nil
}

// secure puts the one route of cfg behind HTTPS at listen, with a redirect from HTTP.
func (d *domainFlags) secure(cfg *config.Config, listen string) {
	var hosts []string
	for _, name := range d.Domain {
		hosts = append(hosts, strings.TrimSpace(name))
	}
	cfg.ACME = &config.ACME{Email: d.ACMEEmail, Directory: d.ACMEDirectory}
	cfg.Listeners["public"] = config.Listener{Address: cmp.Or(listen, ":443"), TLS: &config.ListenerTLS{ACME: true, HTTP3: true}}
	cfg.Listeners["http"] = config.Listener{Address: cmp.Or(d.ListenHTTP, ":80")}
	cfg.Routes[0].Hosts, cfg.Routes[0].Listeners = hosts, []string{"public"}
	cfg.Routes = append(cfg.Routes, config.Route{Name: "to-https", Listeners: []string{"http"}, Redirect: &config.Redirect{Scheme: "https"}})
}
