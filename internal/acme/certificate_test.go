package acme

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	protocol "github.com/mholt/acmez/v3/acme"
	"github.com/rs/zerolog"
)

func TestRenewalIsDueInTheLastThird(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		age, left time.Duration
		want      bool
	}{{59 * day, 31 * day, false}, {61 * day, 29 * day, true}, {3 * day, 3 * day, false}, {5 * day, day, true}, {day, -time.Hour, true}} {
		leaf := &x509.Certificate{NotBefore: time.Now().Add(-c.age), NotAfter: time.Now().Add(c.left)}
		if got := (&renewal{leaf: leaf}).due(); got != c.want {
			t.Errorf("%+v: due is %v", c, got)
		}
	}
}

func TestRetriesSlowDownToOneAnHour(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: 5 * time.Second, 3: 40 * time.Second, 10: time.Hour, 1000: time.Hour} {
		if got := retryWait(failures); got != want {
			t.Errorf("after %d failures: %v, want %v", failures, got, want)
		}
	}
}

// fakeAuthority gives certificates for 90 days, and notes when it was asked for one.
type fakeAuthority struct {
	refuse  func() error
	pause   time.Time
	revoked *x509.Certificate
	behind  atomic.Int64 // its clock, in days
	began   time.Time
	orders  []string
}

func (a *fakeAuthority) order(_ context.Context, host string, replaces *x509.Certificate) (*tls.Certificate, error) {
	a.orders = append(a.orders, fmt.Sprint(time.Since(a.began), map[bool]string{true: " replaces"}[replaces != nil]))
	if err := a.refuse(); err != nil {
		return nil, err
	}
	now := time.Now().AddDate(0, 0, -int(a.behind.Load()))
	key, template := newKey(), &x509.Certificate{DNSNames: []string{host}, NotBefore: now, NotAfter: now.AddDate(0, 0, 90)}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func (a *fakeAuthority) renewalInfo(_ context.Context, leaf *x509.Certificate) (info protocol.RenewalInfo, err error) {
	info.SelectedTime = leaf.NotBefore.AddDate(0, 0, 70)
	if leaf.Equal(a.revoked) {
		info.SelectedTime = leaf.NotBefore
	}
	info.SuggestedWindow.Start, info.SuggestedWindow.End = info.SelectedTime, info.SelectedTime.Add(time.Hour)
	return info, nil
}

func (a *fakeAuthority) pausedUntil() time.Time { return a.pause }
func (*fakeAuthority) close()                   {}

func (a *fakeAuthority) want(t *testing.T, orders ...string) {
	t.Helper()
	if !slices.Equal(a.orders, orders) {
		t.Errorf("got the orders %q, want %q", a.orders, orders)
	}
}

// withAuthorities runs a test on a fake clock. Its certificate is not yet started.
func withAuthorities(t *testing.T, test func(t *testing.T, c *Certificate, s Settings, production, staging *fakeAuthority)) {
	synctest.Test(t, func(t *testing.T) {
		defer func(outer chan struct{}) { places, orders = outer, new(throttle) }(places)
		places, orders = make(chan struct{}, 1), new(throttle)
		s := Settings{Directory: letsEncrypt, Folder: filepath.Join(t.TempDir(), "acme")}
		authorities := map[string]*fakeAuthority{}
		for _, directory := range []string{letsEncrypt, letsEncryptStaging} {
			authorities[directory] = &fakeAuthority{began: time.Now(), refuse: func() error { return nil }}
		}
		c := Open("shop.test", s, zerolog.Nop())
		defer c.Close()
		c.connect = func(_ *Settings, directory string) authority { return authorities[directory] }
		test(t, c, s, authorities[letsEncrypt], authorities[letsEncryptStaging])
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

var errChallenge = protocol.Problem{Resource: protocol.Authorization{}}

func TestOutageOfStagingHoldsNoOrderBack(t *testing.T) {
	withAuthorities(t, func(t *testing.T, c *Certificate, s Settings, production, staging *fakeAuthority) {
		failures := []error{errors.New("down"), errChallenge, nil}
		production.refuse = func() error { return failures[len(production.orders)-1] }
		staging.refuse = func() error { return errors.New("down") }
		c.Start(s)
		pass(time.Hour)
		production.want(t, "0s", "5s", "15s")
		staging.want(t, "15s")
	})
}

func TestStagingSparesTheLimitOnFailedChallengesForAnHour(t *testing.T) {
	withAuthorities(t, func(t *testing.T, c *Certificate, s Settings, production, staging *fakeAuthority) {
		production.refuse = func() error { return errChallenge }
		staging.refuse = production.refuse
		c.Start(s)
		pass(2 * time.Hour)
		production.want(t, "0s", "1h25m15s")
	})
}

func TestRetryAfterOutlastsAReload(t *testing.T) {
	withAuthorities(t, func(t *testing.T, c *Certificate, s Settings, production, _ *fakeAuthority) {
		production.pause = time.Now().Add(3 * time.Hour)
		failures := []error{errors.New("too many"), nil}
		production.refuse = func() error { return failures[len(production.orders)-1] }
		c.Start(s)
		pass(time.Minute)
		c.Start(s)
		pass(4 * time.Hour)
		production.want(t, "0s", "3h0m0s")
	})
}

func TestRenewalFollowsTheAuthoritysAdvice(t *testing.T) {
	withAuthorities(t, func(t *testing.T, c *Certificate, s Settings, production, _ *fakeAuthority) {
		c.Start(s)
		pass(time.Minute)
		production.revoked = c.Current().Leaf
		c.Start(s)
		pass(71 * 24 * time.Hour)
		production.want(t, "0s", "6h0m0s replaces", "1686h0m0s replaces")
	})
}

func TestCertificateThatCannotBeStoredServesAndIsStoredLater(t *testing.T) {
	withAuthorities(t, func(t *testing.T, c *Certificate, s Settings, production, _ *fakeAuthority) {
		if err := os.WriteFile(s.Folder, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		c.Start(s)
		pass(time.Minute)
		if c.Current() == nil || c.Failure() == "" {
			t.Fatalf("serves %v, with the failure %q", c.Current(), c.Failure())
		}
		if err := os.Remove(s.Folder); err != nil {
			t.Fatal(err)
		}
		pass(time.Hour)
		production.want(t, "0s")
		stored := filepath.Join(s.Folder, "certificates/acme-v02.api.letsencrypt.org-directory/shop.test/shop.test")
		if _, err := tls.LoadX509KeyPair(stored+".crt", stored+".key"); err != nil || c.Failure() != "" {
			t.Errorf("loading gives %v, and the failure is %q", err, c.Failure())
		}
	})
}

func TestRetryAfterIsBounded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "99999999999999")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	from := newClient(&Settings{Folder: t.TempDir()}, server.URL)
	defer from.close()
	_, err := from.order(t.Context(), "shop.test", nil)
	if pause := time.Until(from.pausedUntil()).Round(time.Hour); err == nil || pause != longestPause {
		t.Errorf("got %v, and a pause of %v", err, pause)
	}
}

func TestWrongClockSpendsOneOrderADay(t *testing.T) {
	withAuthorities(t, func(t *testing.T, c *Certificate, s Settings, production, _ *fakeAuthority) {
		production.behind.Store(80)
		c.Start(s)
		pass(time.Minute)
		c.Start(s)
		pass(23 * time.Hour)
		production.want(t, "0s", "5s")
		production.behind.Store(0)
		c.Start(s)
		pass(3 * time.Hour)
		if len(production.orders) != 3 || c.Failure() != "" {
			t.Errorf("got the orders %q, and the failure %q", production.orders, c.Failure())
		}
	})
}

func TestManyHostsAreOrderedOneASecond(t *testing.T) {
	withAuthorities(t, func(t *testing.T, first *Certificate, s Settings, production, _ *fakeAuthority) {
		production.refuse = func() error { return errors.New("down") }
		for i := range 100 {
			c := Open(fmt.Sprintf("h%d.test", i), s, zerolog.Nop())
			defer c.Close()
			c.connect = first.connect
			c.Start(s)
		}
		pass(time.Minute)
		if got, want := len(production.orders), orderBurst+60; got != want {
			t.Errorf("got %d orders in a minute, want %d", got, want)
		}
	})
}

func TestPublicAuthorityHearsOfNoInternalName(t *testing.T) {
	for _, host := range []string{"localhost", "wiki", "a.localhost", "nas.local", "db.corp.internal", "tv.home.arpa"} {
		withAuthorities(t, func(t *testing.T, c *Certificate, s Settings, production, _ *fakeAuthority) {
			c.host = host
			c.Start(s)
			pass(time.Minute)
			if len(production.orders) > 0 || !strings.Contains(c.Failure(), "acme.directory") {
				t.Errorf("%s: got the orders %q, and the failure %q", host, production.orders, c.Failure())
			}
		})
		if err := checkName(host, "https://ca.example.com/directory"); err != nil {
			t.Errorf("%s at a private authority: %v", host, err)
		}
	}
}

func TestAccountIsWhereEarlierReleasesKeptIt(t *testing.T) {
	f := folderOf(t.TempDir(), "https://localhost:14000/dir")
	users := filepath.Join(f.root, "acme/localhost-14000-dir/users")
	if got, want := f.accountFiles(""), users+"/default/default"; got != want {
		t.Errorf("with no email: got %s, want %s", got, want)
	}
	base := f.accountFiles("Ops+x@shop.test")
	if want := users + "/ops_plus_x@shop.test/ops_plus_x"; base != want {
		t.Errorf("got %s, want %s", base, want)
	}
	if _, err := accountKey(base); err != nil || f.accountFiles("") != base {
		t.Errorf("once the email is taken out: got %s and %v, want %s", f.accountFiles(""), err, base)
	}
}
