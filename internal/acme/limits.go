package acme

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// After a burst, the process begins one order each interval, however many hosts are due or fail.
const (
	orderBurst    = 10
	orderInterval = time.Second
)

var orders = new(throttle)

type throttle struct {
	mu   sync.Mutex
	last time.Time // the turn that was given last
}

// reserve returns how long to wait for the next turn.
func (t *throttle) reserve() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if earliest := time.Now().Add(-orderBurst * orderInterval); t.last.Before(earliest) {
		t.last = earliest
	}
	t.last = t.last.Add(orderInterval)
	return time.Until(t.last)
}

var (
	publicAuthorities = []string{"letsencrypt.org", "zerossl.com", "pki.goog", "ssl.com", "buypass.com"}
	internalDomains   = []string{"localhost", "local", "internal", "home.arpa"}

	errInternalName = errors.New("a public authority gives no certificate for an internal name; give the host a certificate file, or set acme.directory")
)

// checkName keeps a name that no public authority can verify from being told to one, hour after hour.
func checkName(host, directory string) error {
	u, _ := url.Parse(directory) // the config is valid
	if isUnder(u.Hostname(), publicAuthorities) && (!strings.Contains(host, ".") || isUnder(host, internalDomains)) {
		return errInternalName
	}
	return nil
}

func isUnder(name string, domains []string) bool {
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix("."+strings.ToLower(name), "."+domain) })
}
