// Package acme gets certificates from an ACME authority (RFC 8555) and renews
// them. acmez speaks the protocol. This package decides when, stores the results,
// and leaves it to gw's own listeners to respond to the challenges.
package acme

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const (
	firstRetry = 5 * time.Second
	// longestWait also bounds the wait for a renewal, since timers stand still while a machine sleeps.
	longestWait = time.Hour

	letsEncrypt        = "https://acme-v02.api.letsencrypt.org/directory"
	letsEncryptStaging = "https://acme-staging-v02.api.letsencrypt.org/directory"
)

// places bounds the hosts of the whole process that talk to an authority at a time.
var places = make(chan struct{}, 8)

var errDueAtOnce = errors.New("the new certificate is already due for renewal; check this machine's clock")

// Certificate is the certificate of one host, kept current by a goroutine that runs from Start to Stop.
type Certificate struct {
	host     string
	log      zerolog.Logger
	settings atomic.Pointer[Settings]
	current  atomic.Pointer[tls.Certificate]
	failure  atomic.Pointer[string]

	// Only that goroutine uses these.
	folder        folder
	connect       func(s *Settings, directory string) authority
	renewal       renewal
	unstored      bool // current is not in the folder
	rehearseUntil time.Time
	dueAtOnce     int // the orders in a row whose certificate was already due
	orderAfter    time.Time

	wake    chan struct{}
	stopped context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open loads the certificate that is stored for host, if there is one. It does not reach the authority.
func Open(host string, settings Settings, log zerolog.Logger) *Certificate {
	c := &Certificate{host: host, log: log.With().Str("host", host).Logger(), wake: make(chan struct{}, 1)}
	c.stopped, c.stop = context.WithCancel(context.Background())
	c.folder, c.connect = folderOf(settings.Folder, settings.Directory), newClient
	stored, err := c.folder.loadCertificate(host)
	if err == nil {
		c.use(stored)
	} else if !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn().Err(err).Msg("the stored certificate cannot be used")
	}
	return c
}

// Start begins to order and renew. A later call changes the settings, and has a failed order tried again at once.
func (c *Certificate) Start(settings Settings) {
	if c.settings.Swap(&settings) == nil {
		c.running.Go(c.keepCurrent)
		return
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Stop ends the order under way, and does not wait.
func (c *Certificate) Stop() { c.stop() }

// Close is Stop, and waits.
func (c *Certificate) Close() {
	c.stop()
	c.running.Wait()
}

// Current returns nil until there is a certificate.
func (c *Certificate) Current() *tls.Certificate { return c.current.Load() }

// Failure says why the last order failed. It is empty if that succeeded.
func (c *Certificate) Failure() string {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return ""
}

func (c *Certificate) keepCurrent() {
	for failures := 0; ; {
		pause, err := c.refresh(failures)
		if c.stopped.Err() != nil {
			return
		}
		var wait time.Duration
		if err == nil {
			failures = 0
			c.failure.Store(nil)
			wait = min(max(min(time.Until(c.renewal.time()), time.Until(c.renewal.askAt)), firstRetry), longestWait)
		} else {
			wait = max(retryWait(failures), time.Until(pause))
			failures++
			c.failure.Store(new(err.Error()))
			c.log.Error().Err(err).Stringer("retry_in", wait.Round(time.Second)).Msg("cannot get a certificate")
		}
		next := time.After(wait)
		if err != nil && !c.sleep(time.After(time.Until(pause)), nil) { // which no reload shortens
			return
		}
		if !c.sleep(next, c.wake) {
			return
		}
	}
}

// sleep returns false if the certificate is stopped.
func (c *Certificate) sleep(end <-chan time.Time, wake chan struct{}) bool {
	select {
	case <-end:
	case <-wake:
	case <-c.stopped.Done():
	}
	return c.stopped.Err() == nil
}

// refresh orders and stores a certificate if one is due. failures counts the calls that failed
// before it. It returns the time before which the authority wants no further request.
func (c *Certificate) refresh(failures int) (pause time.Time, err error) {
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
	case <-c.stopped.Done():
		return pause, c.stopped.Err()
	}
	settings := c.settings.Load()
	from := c.connect(settings, settings.Directory)
	defer from.close()
	c.renewal.ask(c.stopped, from)
	if c.renewal.due() {
		err = c.renew(from, failures)
	}
	if c.unstored { // it serves meanwhile, and no further order is spent on a full disk
		storeErr := c.folder.storeCertificate(c.host, c.Current())
		c.unstored = storeErr != nil
		if err == nil && c.unstored {
			err = fmt.Errorf("the new certificate serves, but a restart would lose it: %w", storeErr)
		}
	}
	return from.pausedUntil(), err
}

func (c *Certificate) renew(from authority, failures int) error {
	// During an upgrade, the other process may have stored one.
	cert, err := c.folder.loadCertificate(c.host)
	former := c.renewal.leaf
	needsOrder := err != nil || former != nil && !cert.Leaf.NotAfter.After(former.NotAfter) || (&renewal{leaf: cert.Leaf}).due()
	if needsOrder {
		cert, err = c.order(from, failures)
		if err != nil {
			return err
		}
		c.unstored = true
	}
	c.use(cert)
	c.log.Info().Time("expires", cert.Leaf.NotAfter).Msg("serving a new certificate")
	c.renewal.ask(c.stopped, from)
	if !c.renewal.due() {
		c.dueAtOnce = 0
		return nil
	}
	if needsOrder {
		c.dueAtOnce++
	}
	// One may be about to be revoked. After two, the next would be no better, and a name gets only a few in a week.
	if c.dueAtOnce > 1 {
		c.orderAfter = time.Now().Add(min(cert.Leaf.NotAfter.Sub(cert.Leaf.NotBefore)/6, longestPause))
	}
	return errDueAtOnce
}

func (c *Certificate) use(cert *tls.Certificate) {
	c.current.Store(cert)
	c.renewal = renewal{leaf: cert.Leaf}
}

func (c *Certificate) order(from authority, failures int) (*tls.Certificate, error) {
	if err := checkName(c.host, c.settings.Load().Directory); err != nil {
		return nil, err
	}
	if time.Now().Before(c.orderAfter) {
		return nil, errDueAtOnce
	}
	if !c.sleep(time.After(orders.reserve()), nil) {
		return nil, c.stopped.Err()
	}
	if err := c.rehearse(); err != nil {
		return nil, err
	}
	var replaces *x509.Certificate
	if c.renewal.advice.HasWindow() && failures%2 == 0 { // it is refused if another account had the former one
		replaces = c.renewal.leaf
	}
	cert, err := from.order(c.stopped, c.host, replaces)
	c.rehearseUntil = time.Time{}
	if failedChallenge(err) {
		c.rehearseUntil = time.Now().Add(longestWait)
	}
	return cert, err
}

// rehearse spares Let's Encrypt's limit on failed challenges: for an hour after one, its staging
// service goes first. Only a challenge that fails there too holds an order back, never an outage.
func (c *Certificate) rehearse() error {
	settings := c.settings.Load()
	if settings.Directory != letsEncrypt || !time.Now().Before(c.rehearseUntil) {
		return nil
	}
	staging := c.connect(settings, letsEncryptStaging)
	defer staging.close()
	if _, err := staging.order(c.stopped, c.host, nil); failedChallenge(err) {
		return err
	}
	return nil
}

func retryWait(failures int) time.Duration { return min(firstRetry<<min(failures, 16), longestWait) }
