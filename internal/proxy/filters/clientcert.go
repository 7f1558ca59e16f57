package filters

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/template"
)

// The values of the fact named verified, as nginx has them in $ssl_client_verify.
var certificateVerified, noCertificate = []byte("SUCCESS"), []byte("NONE")

// clientCert judges the certificate that the listener has verified.
type clientCert struct {
	cfg              config.ClientCert
	subject          *regexp.Regexp // or nil
	maxIntermediates int
	headers          []string
	redirect         template.Template // or nil
}

func newClientCert(env *Env) (filter.Filter, error) {
	cfg := env.Route.ClientCert
	if cfg == nil {
		return nil, nil
	}
	f := &clientCert{cfg: *cfg, maxIntermediates: math.MaxInt, headers: slices.Sorted(maps.Keys(cfg.Headers))}
	if cfg.MaxIntermediates != nil {
		f.maxIntermediates = *cfg.MaxIntermediates
	}
	if cfg.Subject != "" {
		f.subject = regexp.MustCompile(cfg.Subject) // the config is valid
	}
	f.redirect, _ = template.ParseURL(cfg.Redirect, nil)
	return f, nil
}

func (f *clientCert) Traits() filter.Traits { return filter.Traits{Guard: true, Supplies: f.headers} }

func (f *clientCert) checks() []string {
	return []string{fmt.Sprintf("client_cert %t %q %d", f.cfg.Optional, f.cfg.Subject, f.maxIntermediates)}
}

func (f *clientCert) Request(r *filter.Request) filter.Verdict {
	cert := r.Caller.(Caller).Certificate()
	if objection := f.objection(cert); objection != "" {
		if f.redirect != nil {
			return redirect(r, f.redirect)
		}
		return filter.Refuse(http.StatusForbidden, objection)
	}
	for _, name := range f.headers {
		if value := certificateFact(cert, f.cfg.Headers[name]); len(value) > 0 {
			r.Forward.Add(name, value)
		}
	}
	return filter.Admit()
}

// objection says why a client is refused, if it is.
func (f *clientCert) objection(cert *server.Certificate) string {
	switch {
	case cert == nil && f.cfg.Optional && f.subject == nil:
	case cert == nil:
		return "the route needs a client certificate from one of its authorities"
	case cert.Intermediates > f.maxIntermediates:
		return "the client certificate's chain is too long"
	case f.subject != nil && !f.subject.Match(cert.Subject):
		return "the route is closed to this certificate's subject"
	}
	return ""
}

func certificateFact(cert *server.Certificate, fact string) []byte {
	switch {
	case fact == "verified" && cert == nil:
		return noCertificate
	case fact == "verified":
		return certificateVerified
	case cert == nil:
		return nil
	case fact == "subject":
		return cert.Subject
	case fact == "issuer":
		return cert.Issuer
	}
	return cert.PEM()
}
