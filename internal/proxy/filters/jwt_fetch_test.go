package filters

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
)

// fakeIssuer responds with its keys after 100 ms. With none it does not respond.
type fakeIssuer struct {
	mu      sync.Mutex
	keys    string
	fetches int
}

func (i *fakeIssuer) publish(keys string) (fetches int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = keys
	fetches, i.fetches = i.fetches, 0
	return fetches
}

func (i *fakeIssuer) RoundTrip(req *http.Request) (*http.Response, error) {
	i.mu.Lock()
	keys := i.keys
	i.fetches++
	i.mu.Unlock()
	if keys == "" {
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	time.Sleep(100 * time.Millisecond)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(keys))}, nil
}

func TestKeysFollowTheIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := new(fakeIssuer)
		fetcher := must(startKeyFetcher("https://id.test/keys?secret=1", issuer, zerolog.Nop()))
		defer fetcher.close()
		f := &jwtFilter{cfg: config.JWT{Issuer: "id", Audience: "shop"}, urlKeys: fetcher, cache: new(verifiedCache)}
		want := func(when, key string, status int) {
			v := f.Request(newRequest("", bearerOf(jose.EdDSA, namedKey(key), lasting)))
			if v.Status != status || status == 0 && v.Kind != filter.Admitted {
				t.Errorf("%s: key %s gets %+v, want %d", when, key, v, status)
			}
		}
		want("with the issuer away from the start", "one", 503)
		if s := fetcher.status(); s.Error == "" || s.Keys != 0 || strings.Contains(s.URL+s.Error, "secret") {
			t.Errorf("status is %+v", s)
		}
		issuer.publish(keySet(namedKey("one")))
		time.Sleep(minFetchInterval + time.Second)
		want("once it is back", "one", 0)

		time.Sleep(minFetchInterval)
		issuer.publish(keySet(namedKey("one"), namedKey("two")))
		var clients sync.WaitGroup
		for range 20 {
			clients.Go(func() { want("at a rotation", "two", 0) })
		}
		clients.Wait()
		for range 110 {
			want("in a run of unknown keys", "unknown", 401)
			time.Sleep(100 * time.Millisecond)
		}
		if fetches := issuer.publish("<html>"); fetches != 3 {
			t.Errorf("%d fetches for a rotation and 11 s of unknown keys, want 3", fetches)
		}

		time.Sleep(time.Hour)
		want("while it responds nonsense", "two", 0)
		want("while it cannot say whether a key is its own", "three", 503)
		if s := fetcher.status(); s.Error == "" || s.Keys != 2 {
			t.Errorf("status is %+v", s)
		}
		issuer.publish(keySet(namedKey("one"), namedKey("two")))
		time.Sleep(time.Minute)
		issuer.publish(keySet(namedKey("two")))
		time.Sleep(maxKeyAge)
		want("after its key was withdrawn", "one", 401)
		want("at the end", "two", 0)

		replaced := jose.JSONWebKey{Key: namedKey("three").Key, KeyID: "two"}
		issuer.publish(keySet(replaced))
		time.Sleep(minFetchInterval)
		if v := f.Request(newRequest("", bearerOf(jose.EdDSA, replaced, lasting))); v.Kind != filter.Admitted {
			t.Errorf("a new key with an old id gets %+v", v)
		}
	})
}
