package acme

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/mholt/acmez/v3"
	protocol "github.com/mholt/acmez/v3/acme"

	"github.com/gw/gw/internal/upstream/retry"
)

const (
	requestTimeout = 30 * time.Second
	orderTimeout   = 5 * time.Minute
	// longestPause bounds a Retry-After, so that one wrong value cannot end all renewals.
	longestPause = 24 * time.Hour
)

// registering keeps hosts that begin together from making an account each.
var registering = make(chan struct{}, 1)

// Settings say where certificates come from and where they are kept.
type Settings struct {
	Directory, Email string
	// Roots verify the directory. nil stands for the system's.
	Roots *x509.CertPool
	// Folder holds the account, the certificates and their keys.
	Folder string
	// PlainHTTP is set if a listener without TLS can respond to HTTP-01.
	PlainHTTP bool
}

// authority is an ACME server, as a Certificate uses it.
type authority interface {
	// order gets a new certificate. replaces may be nil.
	order(ctx context.Context, host string, replaces *x509.Certificate) (*tls.Certificate, error)
	renewalInfo(ctx context.Context, leaf *x509.Certificate) (protocol.RenewalInfo, error)
	// pausedUntil is the time that a Retry-After has named, if one has.
	pausedUntil() time.Time
	close()
}

// client is the authority at a directory, for one goroutine.
type client struct {
	acme      acmez.Client
	email     string
	folder    folder
	transport *http.Transport
	pause     time.Time
}

func newClient(s *Settings, directory string) authority {
	c := &client{email: s.Email, folder: folderOf(s.Folder, directory)}
	c.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: s.Roots}, ForceAttemptHTTP2: true}
	c.acme.Client = &protocol.Client{
		Directory: directory, UserAgent: "gw", Logger: slog.New(slog.DiscardHandler),
		HTTPClient: &http.Client{Transport: c, Timeout: requestTimeout},
	}
	c.acme.ChallengeSolvers = map[string]acmez.Solver{protocol.ChallengeTypeTLSALPN01: solver{}}
	if s.PlainHTTP {
		c.acme.ChallengeSolvers[protocol.ChallengeTypeHTTP01] = solver{}
	}
	return c
}

func (c *client) close()                 { c.transport.CloseIdleConnections() }
func (c *client) pausedUntil() time.Time { return c.pause }

// RoundTrip notes the Retry-After of a refusal (RFC 8555, section 6.6), which acmez neither heeds nor reports.
func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	if time.Now().Before(c.pause) {
		return nil, errors.New("the authority is busy, and has asked for a pause")
	}
	resp, err := c.transport.RoundTrip(req)
	// Trouble with renewal information, which acmez also fetches during an order, must not stop that.
	forAdvice := req.Method == http.MethodGet && req.URL.String() != c.acme.Directory
	if err == nil && !forAdvice && (resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusServiceUnavailable) {
		c.pause = time.Now().Add(min(retry.ParseAfter(resp.Header.Get("Retry-After"), time.Now()), longestPause))
	}
	return resp, err
}

// account asks the authority for the account of the stored key, which makes one if need be
// (RFC 8555, section 7.3.1). So no order depends on a stored record of it.
func (c *client) account(ctx context.Context) (protocol.Account, error) {
	select {
	case registering <- struct{}{}:
		defer func() { <-registering }()
	case <-ctx.Done():
		return protocol.Account{}, ctx.Err()
	}
	base := c.folder.accountFiles(c.email)
	key, err := accountKey(base)
	if err != nil {
		return protocol.Account{}, fmt.Errorf("the account's key: %w", err)
	}
	account := protocol.Account{PrivateKey: key, TermsOfServiceAgreed: true}
	if c.email != "" {
		account.Contact = []string{"mailto:" + c.email}
	}
	account, err = c.acme.NewAccount(ctx, account)
	if err != nil {
		return account, fmt.Errorf("the account: %w", err)
	}
	record, _ := json.Marshal(account)                         // which cannot fail
	_ = replaceFiles(base, map[string][]byte{".json": record}) // gw does not need it
	return account, nil
}

func (c *client) order(ctx context.Context, host string, replaces *x509.Certificate) (*tls.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	account, err := c.account(ctx)
	if err != nil {
		return nil, err
	}
	key := newKey()
	request, err := acmez.NewCSR(key, []string{host})
	if err != nil {
		return nil, err
	}
	order, err := acmez.OrderParametersFromCSR(account, request)
	if err != nil {
		return nil, err
	}
	order.Replaces = replaces
	chains, err := c.acme.ObtainCertificate(ctx, order)
	if err != nil {
		return nil, err
	}
	keyText, err := encodeKey(key)
	if err != nil || len(chains) == 0 {
		return nil, errors.Join(errors.New("the authority gave no certificate"), err)
	}
	pair, err := tls.X509KeyPair(chains[0].ChainPEM, keyText)
	return &pair, err
}

func (c *client) renewalInfo(ctx context.Context, leaf *x509.Certificate) (protocol.RenewalInfo, error) {
	return c.acme.GetRenewalInfo(ctx, leaf)
}

// failedChallenge reports whether an order failed because the authority could not verify the host.
func failedChallenge(err error) bool {
	problem, _ := errors.AsType[protocol.Problem](err)
	_, aboutHost := problem.Resource.(protocol.Authorization)
	return aboutHost
}
