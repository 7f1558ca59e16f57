package acme

import (
	"context"
	"crypto/tls"
	"slices"
	"strings"
	"sync"

	"github.com/mholt/acmez/v3"
	protocol "github.com/mholt/acmez/v3/acme"

	"github.com/gw/gw/internal/netaddr"
)

// ChallengePath is what the path of an HTTP-01 challenge starts with (RFC 8555, section 8.3).
const ChallengePath = "/.well-known/acme-challenge/"

// challenges holds the protocol.Challenge under way for each host, for all listeners of the process.
var challenges sync.Map

// solver is the acmez.Solver that shows a challenge to the listeners.
type solver struct{}

func (solver) Present(_ context.Context, c protocol.Challenge) error {
	challenges.Store(strings.ToLower(c.Identifier.Value), c)
	return nil
}

func (solver) CleanUp(_ context.Context, c protocol.Challenge) error {
	challenges.Delete(strings.ToLower(c.Identifier.Value))
	return nil
}

func findChallenge(host string) (protocol.Challenge, bool) {
	value, _ := challenges.Load(strings.ToLower(host))
	challenge, found := value.(protocol.Challenge)
	return challenge, found
}

// AnswerHTTP returns the response to the HTTP-01 challenge under way for host, if path is its path.
func AnswerHTTP(host, path string) (response string, found bool) {
	name, _ := netaddr.CutPort(host)
	challenge, found := findChallenge(name)
	if !found || challenge.Type != protocol.ChallengeTypeHTTP01 || path != challenge.HTTP01ResourcePath() {
		return "", false
	}
	return challenge.KeyAuthorization, true
}

// ChallengeTLSConfig is tls.Config's GetConfigForClient. It returns nil unless hello is for a TLS-ALPN-01
// challenge under way (RFC 8737). That handshake asks for no client certificate, so
// nothing may be served after it, and it leaves no session to resume.
func ChallengeTLSConfig(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	protocols := []string{acmez.ACMETLS1Protocol}
	if !slices.Equal(hello.SupportedProtos, protocols) {
		return nil, nil
	}
	challenge, found := findChallenge(hello.ServerName)
	if !found || challenge.Type != protocol.ChallengeTypeTLSALPN01 {
		return nil, nil
	}
	cert, err := acmez.TLSALPN01ChallengeCert(challenge)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{*cert}, NextProtos: slices.Clone(protocols),
		MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true,
	}, nil
}
